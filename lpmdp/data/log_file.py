"""A log from a CSV file."""

from __future__ import annotations

from itertools import chain
from typing import TYPE_CHECKING, Any

import pandas as pd

from lpmdp.core.errors import DataError
from lpmdp.data.log_table import listed
from lpmdp.io import cells
from lpmdp.io.reading import FilePath
from lpmdp.io.table import read_table

if TYPE_CHECKING:
    from lpmdp.data.trajectories import Trajectories

SAMPLE_ROWS = 200


def from_csv(
    cls: type[Trajectories],
    path: FilePath,
    *,
    decimal: str | None = None,
    encoding: str = "utf-8-sig",
    **options: Any,
) -> Trajectories:
    """Read a log from a file with any usual delimiter. The options are those of `from_frame`.

    `decimal`, "." or ",", is needed only if the file leaves it open.
    """

    def named(*roles: str) -> list[str]:
        return [name for role in roles for name in listed(options.get(role, role))]

    now = named("state")
    # The two ends of one coordinate share their labels.
    then = named("next_state")
    coordinates = [(name, f"next_{name}", *then[i : i + 1]) for i, name in enumerate(now)]
    states = list(dict.fromkeys(chain(*coordinates)))
    amounts = [*named("reward", "propensity", "terminal_value")]
    required = [*now, *named("action")]

    def read(states_are_numbers: bool) -> pd.DataFrame:
        return read_table(
            path,
            required,
            labels=[
                *named("episode", "action", "group"),
                *([] if states_are_numbers else (tuple(dict.fromkeys(c)) for c in coordinates)),
            ],
            numbers=[*amounts, *(states if states_are_numbers else ())],
            may_be_empty=named("action"),
            decimal=decimal,
            encoding=encoding,
        )

    continuous = options.get("continuous")
    frame = read(bool(continuous))
    if continuous is None and options.get("states") is None:
        sample = pd.unique(frame.filter(states).head(SAMPLE_ROWS).to_numpy(dtype=object).ravel())
        if _are_decimals([str(cell) for cell in sample if not pd.isna(cell)]):
            frame = read(True)
    try:
        return cls.from_frame(frame, **options)
    except DataError as error:
        raise DataError(f"{path}: {error}") from None


def _are_decimals(texts: list[str]) -> bool:
    """Whether nearly all are numbers, some with a decimal mark. The others are then mistakes."""
    return any(
        any(mark in text for text in texts)
        and sum(cells.number(text, mark) is not None for text in texts) > 0.8 * len(texts)
        for mark in ".,"
    )
