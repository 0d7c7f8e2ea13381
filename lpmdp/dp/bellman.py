"""The Bellman operator, in a fast form for iterating and a careful form for checking."""

from typing import NamedTuple

import numpy as np
from numba import njit

from lpmdp.core.arrays import EPS, Floats, Ints
from lpmdp.dp.system import STOP, System, Table
from lpmdp.dp.threads import in_ranges

# Q-values this close, relative to their terms, count as tied.
TIE = 8 * EPS


class Change(NamedTuple):
    """The least and greatest entry of Tv - v, the largest |Tv|, and how many choices changed."""

    low: float
    high: float
    size: float
    switches: int


@njit(cache=True, nogil=True)
def sweep_states(
    first: int,
    last: int,
    table: Table,
    reward: Floats,
    terminal: Floats,
    discount: float,
    values: Floats,
    updated: Floats,
    choice: Ints,
) -> tuple[float, float, float, int]:
    """The kernel of `sweep`, for a range of states."""
    start, pair, row, column, probability = table
    low, high, size, switches = np.inf, -np.inf, 0.0, 0
    for s in range(np.uint64(first), np.uint64(last)):
        best, to_beat, chosen = -np.inf, -np.inf, STOP
        for k in range(start[s], start[s + np.uint64(1)]):
            i = pair[k]
            future = 0.0
            for j in range(row[i], row[i + np.uint32(1)]):
                future += probability[j] * values[column[j]]
            q = reward[i] + discount * future
            best = max(best, q)
            if q > to_beat:
                to_beat, chosen = q + TIE * (abs(q) + abs(future)), i
        if chosen == STOP:
            best = terminal[s]
        low, high = min(low, best - values[s]), max(high, best - values[s])
        size = max(size, abs(best))
        switches += choice[s] != chosen
        updated[s], choice[s] = best, chosen
    return low, high, size, switches


def sweep(system: System, values: Floats, updated: Floats, choice: Ints) -> Change:
    """Write Tv into `updated`, and the greedy pairs into `choice`."""
    arguments = system.table, system.reward, system.terminal, system.discount
    parts = in_ranges(
        sweep_states, system.n_states, system.P.nnz, *arguments, values, updated, choice
    )
    low, high, size, switches = zip(*parts, strict=True)
    return Change(min(low), max(high), max(size), sum(switches))


def sweep_rounding(system: System, size: float) -> float:
    """Bounds the rounding and tie-breaking in one sweep, where |v| and |Tv| are at most size."""
    inherited = system.reward_error
    inherited = inherited if isinstance(inherited, float) else float(inherited.max(initial=0))
    return ((2 * system.longest_row + 8) * EPS + 2 * TIE) * size + inherited


def greedy(system: System, values: Floats) -> Ints:
    """The best pair in each state for these values."""
    choice = np.full(system.n_states, STOP, dtype=np.int32)
    sweep(system, np.array(values, dtype=float), np.empty(system.n_states), choice)
    return choice


class Advantages(NamedTuple):
    """Q - v for each pair, and two reasons to doubt it.

    `rounding` bounds the error of the arithmetic and of the data's last digit, for this very v.
    `exposure` is the size of the values that the pair compares, through which errors in v act.
    """

    value: Floats
    rounding: Floats
    exposure: Floats

    def noise(self, accuracy: float) -> Floats:
        """What cannot be told from 0, if v has this relative accuracy."""
        return self.rounding + accuracy * self.exposure


@njit(cache=True, nogil=True)
def _advantages(
    first: int, last: int, table: Table, reward: Floats, discount: float, v: Floats, out: Floats
) -> None:
    start, pair, row, column, probability = table
    for s in range(first, last):
        for k in range(start[s], start[s + 1]):
            i = pair[k]
            drift, spread, moving = 0.0, 0.0, 0.0
            for j in range(row[i], row[i + 1]):
                step = probability[j] * (v[column[j]] - v[s])
                drift += step
                spread += abs(step)
                moving += probability[j] if column[j] != s else 0.0
            leak = (1 - discount) * v[s]
            value = reward[i] + discount * drift - leak
            terms = abs(reward[i]) + spread + abs(leak)
            # A discount typed in decimal is off by up to a quarter of EPS.
            typed = 0.25 * abs(v[s] + drift) if discount < 1 else 0.0
            out[0, i] = value
            out[1, i] = EPS * ((row[i + 1] - row[i] + 4) * terms + 32 * abs(value) + typed)
            out[2, i] = 2 * moving * abs(v[s]) + terms


def advantages(system: System, values: Floats) -> Advantages:
    """Q - v as r + discount * sum of p * (v' - v) - (1 - discount) * v.

    Written in differences, a self-loop drops out exactly. A rare exit is therefore never lost
    beside a probability near 1, and rows count as summing to exactly 1.
    """
    out = np.empty((3, system.n_pairs))
    arguments = system.table, system.reward, system.discount, np.array(values, dtype=float), out
    in_ranges(_advantages, system.n_states, system.P.nnz, *arguments)
    return Advantages(out[0], out[1] + system.reward_error, out[2])
