"""Many independent tasks, on one machine or on a cluster."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any, TypeVar

from tqdm import tqdm

Result = TypeVar("Result")

# Work that ends sooner than this never shows a bar.
QUIET_SECONDS = 1.0

_share: ContextVar[int | None] = ContextVar("share", default=None)


def progress(items: Iterable[Any] | None, description: str, total: int | None = None) -> Any:
    """A progress bar that appears only on a terminal, and only once the work has taken a while."""
    return tqdm(items, description, total, leave=False, delay=QUIET_SECONDS, disable=None)


def thread_limit() -> int | None:
    """The most threads that a solve may use here, or None if it has the machine to itself.

    A task that runs beside others has its share of the cores. NUMBA_NUM_THREADS, which joblib's
    own workers set, can lower that.
    """
    asked = os.environ.get("NUMBA_NUM_THREADS", "")
    limits = (_share.get(), int(asked) if asked.isdigit() else None)
    return min(filter(None, limits), default=None)


class _Task:
    """One call. Dask sends an object with slots inside the task, where the scheduler keeps a copy.
    joblib would put a large argument on a single worker, to be lost if that worker dies."""

    __slots__ = ("arguments", "function", "threads")

    def __init__(
        self, function: Callable[..., Any], arguments: tuple[Any, ...], threads: int | None
    ) -> None:
        self.function, self.arguments, self.threads = function, arguments, threads


def _run(task: _Task) -> Any:
    token = _share.set(task.threads)
    try:
        return task.function(*task.arguments)
    finally:
        _share.reset(token)


def _report_lost_tasks(backend: Any) -> None:
    """Dask gives up on a task that keeps killing workers, as by running out of memory. joblib's
    backend then never calls back, and would wait for ever. This passes the error on."""

    def submit(batch: Any, callback: Any = None) -> Any:
        future = type(backend).submit(backend, batch, callback)
        future.add_done_callback(lambda done: done.exception() and callback(done.exception()))
        return future

    backend.submit = submit


def _threads_for_each(n_jobs: int | None) -> int | None:
    from joblib import cpu_count, effective_n_jobs

    jobs = effective_n_jobs(n_jobs)
    return _share.get() if jobs == 1 else max(1, (_share.get() or cpu_count()) // jobs)


def run_tasks(
    function: Callable[..., Result],
    tasks: Sequence[tuple[Any, ...]],
    *,
    n_jobs: int | None = None,
    description: str = "",
    ordered: bool = True,
) -> Iterator[Result]:
    """Yield `function(*task)` for each task: in order, or else as they finish.

    joblib runs them, so `joblib.parallel_config(backend="dask")` sends them to a cluster. For
    results that do not depend on `n_jobs`, put a generator from `rng.spawn` in each task.
    """
    from joblib import Parallel, delayed
    from joblib.parallel import get_active_backend

    if hasattr(backend := get_active_backend()[0], "client") and n_jobs != 1:
        threads: int | None = 1  # A Dask worker runs as many tasks as it has threads.
        _report_lost_tasks(backend)
    else:
        threads = _threads_for_each(n_jobs)
    parallel = Parallel(n_jobs, return_as="generator" if ordered else "generator_unordered")
    results = parallel(delayed(_run)(_Task(function, task, threads)) for task in tasks)
    yield from progress(results, description, len(tasks))
