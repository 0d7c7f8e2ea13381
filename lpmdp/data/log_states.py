"""The states of a user's log: labels or points, which must form a chain."""

from typing import Any

import numpy as np
import pandas as pd

from lpmdp.core.arrays import Bools, Floats, Ints
from lpmdp.core.errors import DataError
from lpmdp.core.labels import as_index, show
from lpmdp.data import log_columns as read

# The state entered by a terminated row whose next state is left empty.
END = "(end)"
# Continuous states may be rounded differently in the two columns, say to single precision.
CHAIN_TOLERANCE = 1e-6
# Endings are inferred only if episodes that merely break off would show them at most this often.
COINCIDENCE = 0.01


def from_sequence(
    now: list[pd.Series], rows: Ints, following: Ints, continuous: bool, declared: Any
) -> dict[str, Any]:
    """The state fields of a log in which the following row gives the next state."""
    values, labels = (
        (_points(now), None) if continuous else read.labels(read.joined(now), "state", declared)
    )
    return {"state": values[rows], "next_state": values[following], "states": labels}


def _points(parts: list[pd.Series]) -> Floats:
    return np.column_stack([read.numbers(part) for part in parts])


def from_pairs(
    now: list[pd.Series],
    then: list[pd.Series],
    rows: Any,
    terminated: Bools,
    continuous: bool,
    declared: Any,
) -> dict[str, Any]:
    """The state fields of a log whose rows give both ends of their transition."""
    n = len(terminated)
    ended = np.zeros(n, dtype=bool)
    ended[rows] = terminated
    ended &= np.all([part.isna() for part in then], axis=0)
    if continuous:
        state = _points(now)
        following = state.copy()
        following[~ended] = _points([part[~ended] for part in then])
        return {"state": state[rows], "next_state": following[rows], "states": None}
    then = [part[~ended] for part in then] if ended.any() else then
    for part in now + then:
        read.refuse(part, part.isna().to_numpy(), "Fill in the state.")
    both = read.joined([_stacked(*parts) for parts in zip(now, then, strict=True)])
    codes, labels = read.labels(both, "state", declared)
    following = np.empty(n, dtype=np.int32)
    following[~ended] = codes[n:]
    if ended.any():
        labels = labels if END in labels else as_index([*labels, END], "state")
        following[ended] = labels.get_loc(END)
    return {"state": codes[:n][rows], "next_state": following[rows], "states": labels}


def _stacked(now: pd.Series, then: pd.Series) -> pd.Series:
    if (now.dtype.kind in "iuf") != (then.dtype.kind in "iuf"):
        # A label such as "dead" among numbers makes its whole column text; 1 and "1" are one state.
        def renumbered(column: pd.Series) -> pd.Series:
            codes, distinct = pd.factorize(column)
            values = read.as_numbers(pd.Series(np.asarray(distinct, dtype=object)))
            cells = [
                label if not np.isfinite(v) else int(v) if v % 1 == 0 else float(v)
                for label, v in zip(distinct, values, strict=True)
            ]
            return pd.Series(as_index(cells)[codes], index=column.index, dtype=object)

        return pd.concat([renumbered(now), renumbered(then)]).rename(now.name)
    return pd.concat([now, then]).rename(now.name)


def evident_endings(fields: dict[str, Any], start: Ints) -> Bools:
    """The rows that enter a terminal state, in a finite log that does not mark them.

    As in a model, a terminal state has no actions. But a log may also break off in a rare state.
    So all episodes, or all that stop before the longest, must end where nobody acts, and chance
    must not explain that.
    """
    visits = np.bincount(fields["state"], minlength=len(fields["states"]))
    final, lengths = fields["next_state"][start[1:] - 1], np.diff(start)
    idle = visits[final] == 0
    witnesses = idle if idle.all() else lengths < lengths.max()
    # Good and Turing's estimate of the chance that a step leads to a state not seen before.
    novelty = (np.count_nonzero(visits == 1) + 1) / (start[-1] + 1)
    terminated = np.zeros(start[-1], dtype=bool)
    count = int(witnesses.sum())
    if count > 1 and idle[witnesses].all() and float(novelty) ** count <= COINCIDENCE:
        terminated[start[1:] - 1] = np.isin(final, final[witnesses])
    return terminated


def check_chain(fields: dict[str, Any], last: Bools, ordered: pd.Series) -> None:
    """Refuse a row that does not start where the one before it in its episode ended."""
    ends, begins, labels = fields["next_state"][:-1], fields["state"][1:], fields["states"]
    if labels is None:
        slack = CHAIN_TOLERANCE * np.maximum(np.abs(ends), np.abs(begins))
        broken = (np.abs(ends - begins) > slack).any(axis=1) & ~last[:-1]
    else:
        broken = (ends != begins) & ~last[:-1]
    if broken.any():
        i = int(broken.argmax())
        end, begin = (s[i].tolist() if labels is None else labels[s[i]] for s in (ends, begins))
        raise DataError(
            f"The log breaks its chain: {read.name_row(ordered, i)} ends in state {show(end)}, but "
            f"its episode goes on in {read.name_row(ordered, i + 1)} from state {show(begin)}. "
            "Name the episode and time columns, or start a new episode where rows are missing."
        )
