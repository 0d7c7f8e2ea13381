"""Many independent tasks, on one machine or on a cluster."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from tqdm import tqdm

Result = TypeVar("Result")

# Work that ends sooner than this never shows a bar.
QUIET_SECONDS = 1.0


def progress(items: Iterable[Any] | None, description: str, total: int | None = None) -> Any:
    """A progress bar that appears only on a terminal, and only once the work has taken a while."""
    return tqdm(items, description, total, leave=False, delay=QUIET_SECONDS, disable=None)


def run_tasks(
    function: Callable[..., Result],
    tasks: Sequence[tuple[Any, ...]],
    *,
    n_jobs: int | None = None,
    description: str = "",
) -> Iterator[Result]:
    """Yield `function(*task)` for each task, in order.

    joblib runs them, so `joblib.parallel_config(backend="dask")` sends them to a cluster. For
    results that do not depend on `n_jobs`, put a generator from `rng.spawn` in each task.
    """
    from joblib import Parallel, delayed

    results = Parallel(n_jobs, return_as="generator")(delayed(function)(*task) for task in tasks)
    yield from progress(results, description, len(tasks))
