"""Logged decisions, held as arrays with a row per transition."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from lpmdp.core.arrays import Bools, Floats, Ints, entries_of_rows, frozen, row_of_entries
from lpmdp.core.errors import DataError
from lpmdp.core.labels import show, show_some
from lpmdp.core.mdp import Sense
from lpmdp.data import log_file, log_table

ROW_ARRAYS = (
    *("state", "action", "reward", "next_state"),
    *("terminated", "terminal_value", "propensity", "group"),
)


@dataclass(frozen=True, eq=False, repr=False)
class Trajectories:
    """An immutable log of episodes. Make one with `from_frame` or `from_csv`.

    Rows are ordered by episode and then by time. Every episode has at least one row, and each row
    starts in the state where the row before it ended.

    Attributes
    ----------
    episodes : pandas.Index
        The episodes' labels. Episode e owns rows `start[e]` to `start[e + 1]`.
    states : pandas.Index or None
        The labels of finite states, some of which may not occur. None for continuous states.
    state, next_state : arrays over rows
        Positions in `states`, or floats [row, coordinate] for continuous states.
    coordinates : tuple
        The names of the columns that make up the state.
    actions, action
        The labels, and each row's position among them.
    reward : array over rows
        Costs if `sense` is "min". It leaves out terminal values; `payoffs` includes them.
    terminated : bool array over rows
        Whether the process ended with this transition, as opposed to the log breaking off.
    endings : "stated", "inferred" or "unknown"
        Whether `terminated` was given, was read off states in which nobody acts, or is all false
        because the table does not say.
    terminal_value : array over rows, or None
        What is paid in `next_state`, one period after `reward`. Only an episode's last row has one.
    propensity : array over rows, or None
        The probability with which the logging policy chose the logged action.
    groups, group
        The labels and each row's position among them, or None. An episode has one group.
    columns : mapping from names to arrays over rows
        The table's other numeric columns. `column` reads one and refuses gaps.
    """

    episodes: pd.Index
    start: Ints
    states: pd.Index | None
    actions: pd.Index
    state: Any
    action: Ints
    reward: Floats
    next_state: Any
    terminated: Bools
    terminal_value: Floats | None = None
    propensity: Floats | None = None
    groups: pd.Index | None = None
    group: Ints | None = None
    sense: Sense = "max"
    coordinates: tuple[Hashable, ...] = ("state",)
    columns: Mapping[str, Floats] = field(default_factory=dict)
    endings: Literal["stated", "inferred", "unknown"] = "stated"

    from_frame = classmethod(log_table.from_frame)
    from_csv = classmethod(log_file.from_csv)
    to_frame = log_table.to_frame

    def __post_init__(self) -> None:
        for name in ("start", *ROW_ARRAYS):
            if (array := getattr(self, name)) is not None:
                self.__dict__[name] = frozen(array)
        self.__dict__["columns"] = {name: frozen(c) for name, c in self.columns.items()}

    def __len__(self) -> int:
        return len(self.action)

    def __repr__(self) -> str:
        states = "continuous" if self.states is None else f"{len(self.states):,}"
        return (
            f"<Trajectories: {self.n_episodes:,} episodes, {len(self):,} transitions, "
            f"{states} states, {len(self.actions):,} actions>"
        )

    @property
    def n_episodes(self) -> int:
        """The number of episodes."""
        return len(self.episodes)

    @property
    def is_finite(self) -> bool:
        """Whether states are labels rather than points."""
        return self.states is not None

    @property
    def sign(self) -> float:
        """The factor, 1 or -1, that turns `reward` into an amount to maximise."""
        return 1.0 if self.sense == "max" else -1.0

    @property
    def lengths(self) -> Ints:
        """The number of transitions in each episode."""
        return np.diff(self.start)

    @cached_property
    def episode(self) -> Ints:
        """Each row's position in `episodes`."""
        return frozen(row_of_entries(self.start))

    @cached_property
    def step(self) -> Ints:
        """Each row's period within its episode, from 0."""
        return frozen(np.arange(len(self)) - self.start[self.episode])

    @cached_property
    def is_live(self) -> Bools:
        """Which finite states occur other than as the end of a terminated episode."""
        live = np.zeros(len(self.finite_states("This")), dtype=bool)
        live[self.state] = live[self.next_state[~self.terminated]] = True
        return frozen(live)

    def finite_states(self, purpose: str) -> pd.Index:
        """`states`, or an error saying that `purpose`, such as "A fit", needs finite states."""
        if self.states is None:
            raise DataError(
                f"{purpose} needs finite states, but this log's are continuous. Put them in bins, "
                "or read the log with continuous=False if the numbers are labels."
            )
        return self.states

    def points(self) -> tuple[Floats, Floats]:
        """States and next states as floats [row, coordinate]. Labels must be numbers or tuples."""
        if self.states is None:
            return self.state, self.next_state
        try:
            table = np.array(self.states.tolist(), dtype=float).reshape(len(self.states), -1)
        except (TypeError, ValueError):
            raise DataError(
                f"The states {show_some(self.states)} are not all numbers, so they have no "
                "coordinates. Use the one-hot basis."
            ) from None
        return table[self.state], table[self.next_state]

    def name_row(self, row: int) -> str:
        """For messages: "step 3 of episode 'ann'"."""
        return f"step {self.step[row]} of episode {show(self.episodes[self.episode[row]])}"

    def column(self, name: str) -> Floats:
        """The numbers of an extra column, or of the reward or cost."""
        known = {"reward" if self.sense == "max" else "cost": self.reward, **self.columns}
        if name not in known:
            raise DataError(
                f"The log has no numeric column {name!r}. Use one of {show_some(list(known))}."
            )
        if not (finite := np.isfinite(known[name])).all():
            where = self.name_row(int(finite.argmin()))
            raise DataError(f"Column {name!r} has no finite number at {where}. Fill it in.")
        return known[name]

    def payoffs(self, discount: float) -> Floats:
        """Each row's reward plus the discounted terminal value that follows it."""
        if self.terminal_value is None:
            return self.reward
        return self.reward + discount * self.terminal_value

    def ended_payoffs(self, discount: float) -> Floats:
        """As `payoffs`, but with a terminal value only where the process ends."""
        if self.terminal_value is None:
            return self.reward
        return np.where(self.terminated, self.payoffs(discount), self.reward)

    def returns(self, discount: float = 1.0, column: str | None = None) -> pd.Series:
        """Each episode's discounted sum of rewards and terminal value, or of a named column."""
        amounts = self.payoffs(discount) if column is None else self.column(column)
        totals = np.add.reduceat(amounts * float(discount) ** self.step, self.start[:-1])
        return pd.Series(totals, index=self.episodes, name="return")

    def take(self, episodes: Any) -> Trajectories:
        """The episodes at the given positions, or under a mask. All labels keep their positions."""
        chosen = np.atleast_1d(np.arange(self.n_episodes)[episodes])
        if not chosen.size:
            raise DataError("The selection holds no episodes. Choose at least one.")
        return self._whole(chosen)

    def _whole(self, episodes: Ints) -> Trajectories:
        lengths = self.start[episodes + 1] - self.start[episodes]
        return self._subset(entries_of_rows(self.start, episodes), episodes, lengths)

    def rows(self, first: int, stop: int) -> Trajectories:
        """A block of consecutive rows. An episode that it cuts counts its steps from the cut."""
        rows = np.arange(*slice(first, stop).indices(len(self)))
        if not rows.size:
            raise DataError(f"The log has {len(self):,} rows, and none from {first} to {stop}.")
        return self.select_rows(rows)

    def select_rows(self, rows: Ints) -> Trajectories:
        """The given rows, which must be in order and unbroken within each episode."""
        return self._subset(rows, *np.unique(self.episode[rows], return_counts=True))

    def _subset(self, rows: Ints, episodes: Ints, lengths: Ints) -> Trajectories:
        arrays = {name: getattr(self, name) for name in ROW_ARRAYS}
        return replace(
            self,
            episodes=self.episodes[episodes],
            start=np.r_[0, np.cumsum(lengths)],
            columns={name: column[rows] for name, column in self.columns.items()},
            **{name: array[rows] for name, array in arrays.items() if array is not None},
        )

    def split(self, share: float = 0.5, *, rng: Any = None) -> tuple[Trajectories, Trajectories]:
        """Two logs of whole episodes drawn at random, the first with `share` of them."""
        count = round(share * self.n_episodes)
        if not 0 < count < self.n_episodes:
            raise DataError(
                f"A share of {share} of {self.n_episodes:,} episodes leaves one part empty. "
                "Give a share between 0 and 1, or more episodes."
            )
        first = np.random.default_rng(rng).permutation(self.n_episodes) < count
        return self.take(first), self.take(~first)

    def folds(self, count: int, *, rng: Any = None) -> Ints:
        """A fold for each row: whole episodes at random or, if they are too few, blocks of time."""
        if self.n_episodes < count:
            return self.step * count // self.lengths[self.episode]
        return (np.random.default_rng(rng).permutation(self.n_episodes) % count)[self.episode]

    def by_group(self) -> dict[Hashable, Trajectories]:
        """A log for each group that occurs. All share this log's state and action labels."""
        if self.groups is None or self.group is None:
            raise DataError("The log has no groups. Name their column with group=...")
        group = self.group[self.start[:-1]]
        members = pd.Series(group).groupby(group).indices
        labels = self.groups.tolist()
        return {labels[g]: self._whole(episodes) for g, episodes in members.items()}


def check_log(log: object) -> None:
    """Refuse a table in a log's place."""
    if not isinstance(log, Trajectories):
        raise DataError(
            f"A log is needed, not a {type(log).__name__}. "
            "Make one with data.Trajectories.from_frame or from_csv."
        )
