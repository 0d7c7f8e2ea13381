"""A log from a table with a row per transition, and back."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lpmdp.core.arrays import Bools, Ints, row_starts
from lpmdp.core.errors import DataError, check_option
from lpmdp.core.labels import show_some
from lpmdp.core.simulation import label_column
from lpmdp.data import log_columns as read
from lpmdp.data import log_states

if TYPE_CHECKING:
    from lpmdp.core.mdp import Sense
    from lpmdp.data.trajectories import Trajectories

REQUIRED = ("state", "action", "reward", "next_state")


def from_frame(
    cls: type[Trajectories],
    frame: pd.DataFrame,
    *,
    episode: Hashable = "episode",
    state: Any = "state",
    action: Hashable = "action",
    reward: Hashable = "reward",
    next_state: Any = "next_state",
    time: Hashable = "step",
    propensity: Hashable = "propensity",
    group: Hashable = "group",
    terminated: Hashable = "terminated",
    terminal_value: Hashable = "terminal_value",
    sense: Sense | None = None,
    continuous: bool | None = None,
    states: Any = None,
    actions: Any = None,
) -> Trajectories:
    """Read a log. Each keyword up to `terminal_value` names a column, or is None for "no such".

    Parameters
    ----------
    episode
        Without it the table is one series. The rows of different episodes may be interleaved.
    state, next_state
        One column each, or lists. For `state=["x", "y"]` the default is `["next_x", "next_y"]`.
        With `next_state=None` the following row supplies it, so an episode's last row gives only
        its final state. A terminated row may leave it empty.
    reward
        By default "reward" or, failing that, "cost", which is minimised unless `sense` is given.
    time
        Numbers or dates that order each episode: by default "step", "time", or else row order.
    terminated
        Without this column, finite states in which nobody acts are terminal if they explain where
        the episodes stop. None says that the process never ends.
    propensity, group, terminal_value
        Optional; see `Trajectories`. All other numeric columns are kept in `columns`.
    continuous
        By default, states are continuous if a state column holds a number with a fraction.
        Finite states of several columns become tuples.
    states, actions
        All labels, in order. By default a categorical column gives its categories; otherwise
        integers are sorted, and other labels keep their order of first appearance.
    """
    if not isinstance(frame, pd.DataFrame):
        raise DataError("from_frame takes a pandas DataFrame. For a file, use from_csv.")
    if frame.empty:
        raise DataError("The log has no rows. Give at least one transition.")
    check_option("sense", sense, (None, "max", "min"))
    table = _Table(frame)
    if reward == "reward" and table.has("cost") and (sense == "min" or not table.has("reward")):
        reward = "cost"
    sense = sense or ("min" if str(reward).casefold() == "cost" else "max")
    now = [table.get("state", name) for name in listed(state)]
    if next_state == "next_state" and (len(now) > 1 or not table.has("next_state")):
        next_state = [f"next_{name}" for name in listed(state)]
    then = [table.get("next_state", name) for name in listed(next_state)]
    if not now or len(then) not in (0, len(now)):
        raise DataError("state and next_state must name as many columns as each other, from 1 up.")
    given = {
        role: table.get(role, name)
        for role, name in {
            "episode": episode,
            "action": action,
            "reward": reward,
            "propensity": propensity,
            "group": group,
            "terminated": terminated,
            "terminal_value": terminal_value,
        }.items()
        if name is not None and (name != role or role in REQUIRED or table.has(role))
    }
    if time == "step":
        time = next((name for name in ("step", "time") if table.has(name)), None)
    clock = None if time is None else table.get("time", time)

    codes: Ints
    codes, episodes = np.zeros(len(frame), dtype=np.int32), pd.Index([0], name="episode")
    if "episode" in given:
        codes, episodes = read.labels(given["episode"], "episode")
    rows = _time_order(codes, clock)
    following: Any = rows
    if not then:
        rows, following = _with_successors(codes, rows, given)
    lengths = np.diff(row_starts(codes[rows], len(episodes)))
    start = np.r_[0, np.cumsum(lengths[lengths > 0])]
    last = np.zeros(start[-1], dtype=bool)
    last[start[1:] - 1] = True

    fields = _amounts(given, rows, following, last)
    fields["action"], fields["actions"] = np.zeros(len(last), np.int32), pd.Index([0])
    if "action" in given:
        fields["action"], fields["actions"] = _labels(given["action"], rows, "action", actions)
    if "group" in given:
        fields["group"], fields["groups"] = _labels(given["group"], rows, "group")
        changes = np.r_[False, (np.diff(fields["group"]) != 0) & ~last[:-1]]
        remedy = "Its episode began in another group. Give each episode one group and its own name."
        read.refuse(given["group"].iloc[rows], changes, remedy)
    if continuous is None:
        continuous = states is None and any(map(read.has_fractions, now + then))
    if then:
        fields |= log_states.from_pairs(now, then, rows, fields["terminated"], continuous, states)
        log_states.check_chain(fields, last, now[0].iloc[rows])
    else:
        fields |= log_states.from_sequence(now, rows, following, continuous, states)
    if terminated is not None and "terminated" not in given:
        if not continuous:
            fields["terminated"] = log_states.evident_endings(fields, start)
        fields["endings"] = "inferred" if fields["terminated"].any() else "unknown"
    return cls(
        episodes=episodes[lengths > 0],
        start=start,
        sense=sense,
        coordinates=tuple(column.name for column in now),
        columns={str(c.name): read.as_numbers(c)[rows] for c in table.other_numbers()},
        **fields,
    )


class _Table:
    """Hands out columns by name, and remembers which are taken."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame = frame
        self.taken: set[Hashable] = set()

    def has(self, name: Hashable) -> bool:
        return read.find(self.frame, name) is not None

    def get(self, role: str, name: Hashable) -> pd.Series:
        if (found := read.find(self.frame, name)) is None:
            hint = ", or give None to take it from the following row" * (role == "next_state")
            raise DataError(
                f"The log has no column {name!r}; it has {show_some(list(self.frame), 12)}. "
                f"Say which one is the {role}{hint}."
            )
        self.taken.add(found)
        return self.frame[found]

    def other_numbers(self) -> list[pd.Series]:
        return [c for n, c in self.frame.items() if n not in self.taken and c.dtype.kind in "biuf"]


def listed(names: Any) -> list[Any]:
    """One column name, several or None, as a list."""
    if names is None:
        return []
    return list(names) if isinstance(names, list | tuple) else [names]


def _time_order(episode: Ints, clock: pd.Series | None) -> Any:
    """The rows by episode and time: a slice if they are in order already."""
    moves = np.diff(episode)
    if clock is None:
        return slice(None) if (moves >= 0).all() else np.argsort(episode, kind="stable")
    time = read.times(clock)
    if ((moves > 0) | ((moves == 0) & (time[1:] > time[:-1]))).all():
        return slice(None)
    order = np.lexsort((time, episode))
    repeated = np.zeros(len(order), dtype=bool)
    repeated[order[1:]] = (np.diff(episode[order]) == 0) & (np.diff(time[order]) == 0)
    remedy = "Its episode has that time twice. Remove the repeat, or name the episode column."
    read.refuse(clock, repeated, remedy)
    return order


def _with_successors(episode: Ints, rows: Any, given: dict[str, pd.Series]) -> tuple[Ints, Ints]:
    """The rows that another row of their episode follows, and those followers."""
    order = np.arange(len(episode))[rows]
    goes_on = np.diff(episode[order]) == 0
    if not goes_on.any():
        raise DataError("No episode has two rows, so no next state is known. Name its column.")
    if "terminated" in given and "action" in given:
        lost = read.flags(given["terminated"]) & given["action"].notna().to_numpy()
        remedy = "Add a next_state column, or flag a last row that has a state and no action."
        read.refuse(given["terminated"], lost, remedy)
    return order[:-1][goes_on], order[1:][goes_on]


def _labels(column: pd.Series, rows: Any, what: str, declared: Any = None) -> tuple[Ints, Any]:
    """Labels are numbered in the table's own order, and then the rows are sorted."""
    if isinstance(rows, slice):
        return read.labels(column, what, declared)
    used = np.zeros(len(column), dtype=bool)
    used[rows] = True
    codes, index = read.labels(column[used], what, declared)
    return codes[np.cumsum(used)[rows] - 1], index


def _amounts(given: dict[str, pd.Series], rows: Any, arrival: Any, last: Bools) -> dict[str, Any]:
    """The numeric fields. `arrival` gives the row that describes each transition's end."""
    fields: dict[str, Any] = {"reward": np.zeros(len(last)), "terminated": np.zeros_like(last)}
    if "reward" in given:
        fields["reward"] = read.numbers(given["reward"].iloc[rows])
    if "propensity" in given:
        column = given["propensity"].iloc[rows]
        fields["propensity"] = chance = read.numbers(column)
        read.refuse(column, (chance <= 0) | (chance > 1), "Give a probability above 0, up to 1.")
    for role, parse in (("terminated", read.flags), ("terminal_value", read.numbers)):
        if role in given:
            column = given[role].iloc[arrival]
            fields[role] = parse(column if role == "terminated" else column.fillna(0))
            remedy = "Its episode goes on after that. Give the later rows an episode of their own."
            read.refuse(column, (fields[role] != 0) & ~last, remedy)
    return fields


def to_frame(log: Trajectories) -> pd.DataFrame:
    """The table that `from_frame` reads. Several continuous coordinates keep their own names."""
    table: dict[Any, Any] = {"episode": log.episodes[log.episode], "step": log.step}
    names = log.coordinates if log.states is None and len(log.coordinates) > 1 else ["state"]
    for prefix, values in (("", log.state), ("next_", log.next_state)):
        parts = values.T if log.states is None else [label_column(log.states, values)]
        table |= {f"{prefix}{name}": part for name, part in zip(names, parts, strict=True)}
        if not prefix:
            table["action"] = label_column(log.actions, log.action)
            table["reward" if log.sense == "max" else "cost"] = log.reward
    table |= {name: getattr(log, name) for name in ("propensity", "terminated", "terminal_value")}
    if log.endings == "unknown":
        del table["terminated"]
    if log.groups is not None and log.group is not None:
        table["group"] = log.groups[log.group]
    table = {name: column for name, column in table.items() if column is not None}
    return pd.DataFrame(table | {n: c for n, c in log.columns.items() if n not in table})
