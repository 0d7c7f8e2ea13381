"""Reading and writing models, in the format that the file's suffix names."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from lpmdp.core.errors import DataError, check_option
from lpmdp.core.mdp import MDP, Sense
from lpmdp.io.model_table import read_csv, write_csv
from lpmdp.io.reading import FilePath, blaming

_WRITERS: dict[str, Callable[..., None]] = {
    ".csv": write_csv,
    ".tsv": partial(write_csv, delimiter="\t"),
    ".txt": write_csv,
}


def read(
    path: FilePath,
    *,
    sense: Sense | None = None,
    terminal: Any = None,
    initial: Any = None,
    **options: Any,
) -> MDP:
    """Read a model from a file."""
    check_option("sense", sense, ("max", "min", None))
    mdp = read_csv(path, sense=sense, **options)
    with blaming(path):
        if terminal is not None:
            mdp = replace(mdp, terminal_values=terminal)
        return mdp if initial is None else replace(mdp, initial=initial)


def write(mdp: MDP, path: FilePath) -> None:
    """Write a model to a file."""
    suffix = Path(path).suffix.lower()
    if suffix not in _WRITERS:
        raise DataError(f"Cannot tell a format from {path}. End it with {', '.join(_WRITERS)}.")
    _WRITERS[suffix](mdp, path)
