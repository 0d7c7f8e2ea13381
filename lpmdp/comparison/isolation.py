"""Calls in a separate process, which can be killed when it hangs and replaced when it crashes.

The process is a fresh interpreter that talks through its pipes. Unlike `multiprocessing`, that
never imports the user's script again, and also works in notebooks and in a cluster's daemons.
"""

import os
import pickle
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from tempfile import mkdtemp
from threading import Lock, Thread, Timer
from time import monotonic
from typing import IO, Any

import cloudpickle

from lpmdp.core.parallel import thread_limit

# A process takes seconds to start, so it waits this long for another call.
IDLE_SECONDS = 30.0

_THREAD_VARIABLES = ("NUMBA", "OMP", "OPENBLAS", "MKL")
_START = (
    "import sys; sys.path[:] = sys.argv[2:]; "
    "from lpmdp.comparison.isolation import serve; serve(sys.argv[1])"
)


class Hung(Exception):
    """The call passed its time limit, and its process was killed."""


class Crashed(Exception):
    """The process died."""


class Supervisor:
    """What the called function holds, to tell the waiting process how it is getting on."""

    def __init__(self, pipe: IO[bytes]) -> None:
        self._pipe, self._lock = pipe, Lock()

    def send(self, kind: str, content: Any = None) -> None:
        with self._lock:
            pickle.dump((kind, content), self._pipe)
            self._pipe.flush()

    def report(self, **facts: Any) -> None:
        """Hand over results, which then survive a hang or a crash."""
        self.send("facts", facts)

    def allow(self, seconds: float) -> None:
        """Ask to be killed unless the next step ends within this time."""
        self.send("allow", seconds)


def call_isolated(
    function: Callable[..., None],
    arguments: tuple[Any, ...],
    facts: dict[str, Any],
    patience: float,
) -> None:
    """Run `function(supervisor, *arguments)` elsewhere, and collect its reports in `facts`.

    `patience` is the time allowed before its first `allow`, and in any pause of the clock.
    """
    job = cloudpickle.dumps((function, arguments))
    with _borrowed_process() as process:
        process.send(job)
        deadline, left = monotonic() + patience, patience
        while (message := process.receive(deadline))[0] != "done":
            kind, content = message
            if kind == "facts":
                facts.update(content)
            elif kind == "pause":
                deadline, left = monotonic() + patience, deadline - monotonic()
            else:
                deadline = monotonic() + (left if kind == "resume" else content)


class _Process:
    def __init__(self, setting: tuple[Any, ...]) -> None:
        self.setting, self.folder = setting, mkdtemp(prefix="lpmdp-")
        self.messages: SimpleQueue[tuple[str, Any]] = SimpleQueue()
        self.log = os.path.join(self.folder, "log")
        # With its own temporary folder, a killed solver leaves no files behind.
        environment = {**os.environ, "TMPDIR": self.folder}
        if (threads := thread_limit()) is not None:
            environment |= {f"{name}_NUM_THREADS": str(threads) for name in _THREAD_VARIABLES}
        with open(self.log, "wb") as log:
            self.child: Any = subprocess.Popen(
                [sys.executable, "-c", _START, self.folder, *map(str, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=environment,
                start_new_session=True,
            )
        Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        with self.child.stdout as pipe, suppress(EOFError, OSError, pickle.UnpicklingError):
            while True:
                self.messages.put(pickle.load(pipe))
        self.messages.put(("died", None))

    def send(self, content: bytes) -> None:
        with suppress(OSError):  # If it has died, `receive` says so.
            pickle.dump(content, self.child.stdin)
            self.child.stdin.flush()

    def receive(self, deadline: float) -> tuple[str, Any]:
        try:
            message = self.messages.get(timeout=min(max(deadline - monotonic(), 0), 4e6))
        except Empty:
            raise Hung from None
        if message[0] == "died":
            code = self.child.wait()
            cause = signal.strsignal(-code) if code < 0 else f"Exit status {code}"
            with open(self.log, errors="replace") as log:
                raise Crashed(". ".join([str(cause), *log.read().splitlines()[-1:]]))
        return message

    def close(self) -> None:
        _kill_with_descendants(self.child.pid)
        self.child.wait()
        with suppress(OSError):
            self.child.stdin.close()
        shutil.rmtree(self.folder, ignore_errors=True)


_idle: dict[_Process, Timer] = {}
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


@contextmanager
def _borrowed_process() -> Iterator[_Process]:
    setting = (list(sys.path), os.environ.get("PATH"), os.getcwd(), thread_limit())
    fitting = (p for p in list(_idle) if p.setting == setting and p.child.poll() is None)
    process = next(filter(_claim, fitting), None) or _Process(setting)
    try:
        yield process
    except BaseException:
        process.close()
        raise
    _idle[process] = timer = Timer(
        IDLE_SECONDS, lambda: process.close() if _claim(process) else None
    )
    timer.daemon = True
    timer.start()


def _claim(process: _Process) -> bool:
    """Take an idle process. Of several threads that try, one succeeds."""
    if (timer := _idle.pop(process, None)) is not None:
        timer.cancel()
    return timer is not None


def _kill_with_descendants(pid: int) -> None:
    """The process leads its own group, which holds any solver that it has started."""
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(pid)], capture_output=True)
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)


def serve(folder: str) -> None:
    """The separate process: run each call that arrives, and die when the caller does."""
    supervisor = Supervisor(os.fdopen(os.dup(1), "wb"))
    requests = os.fdopen(os.dup(0), "rb")
    # Solvers that print or read must not touch the pipes.
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    jobs: SimpleQueue[bytes] = SimpleQueue()

    def listen() -> None:
        with suppress(EOFError, OSError, pickle.UnpicklingError):
            while True:
                jobs.put(pickle.load(requests))
        shutil.rmtree(folder, ignore_errors=True)
        _kill_with_descendants(os.getpid())

    Thread(target=listen, daemon=True).start()
    while True:
        function, arguments = pickle.loads(jobs.get())
        function(supervisor, *arguments)
        del function, arguments
        supervisor.send("done")
