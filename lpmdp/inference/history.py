"""Recent history as the state."""

from dataclasses import replace

import numpy as np
import pandas as pd

from lpmdp.core.arrays import Floats, Ints
from lpmdp.core.errors import check_count
from lpmdp.core.labels import as_index
from lpmdp.data.trajectories import Trajectories, check_log
from lpmdp.inference.checks import TooLittleData

MOST_ORDER = 100


def pair_codes(log: Trajectories) -> Ints:
    """A number from 0 up for each row's finite state and action."""
    return pd.factorize(log.state.astype(np.int64) * len(log.actions) + log.action)[0]


def window_codes(log: Trajectories, length: int) -> Ints:
    """A number for the `length` pairs that end at each row, or for as many as its episode has."""
    pair, code = pair_codes(log), np.zeros(len(log), dtype=np.int64)
    for back in range(length):
        earlier = np.where(log.step >= back, np.roll(pair, back) + 1, 0)
        code = pd.factorize(code * (len(log) + 1) + earlier)[0]
    return code


def with_history(log: Trajectories, order: int, *, keep_start: bool = True) -> Trajectories:
    """The log whose state is the last `order` states and the actions between them.

    A process of that order is first-order in the new log, so `data.fit` and `solve` apply to it.
    Finite states become tuples, oldest first: `(previous state, previous action, state)` for order
    2. Continuous states become wider points, with an indicator for each earlier action.

    An episode's first `order - 1` steps have shorter histories: shorter tuples, or points padded
    with zeros. `keep_start=False` drops those steps, which suits a few long series.
    """
    check_log(log)
    check_count("order", order, most=MOST_ORDER)
    if order == 1:
        return log
    longer = _finite(log, order) if log.is_finite else _continuous(log, order)
    if keep_start:
        return longer
    if log.lengths.max() < order:
        raise TooLittleData(
            f"No episode has {order} transitions. Keep the start, or lower the order."
        )
    longer = longer.select_rows(np.flatnonzero(log.step >= order - 1))
    if longer.states is None:
        return longer
    used, codes = np.unique(np.r_[longer.state, longer.next_state], return_inverse=True)
    now, then = np.split(codes.astype(np.int32), 2)
    return replace(longer, states=longer.states[used], state=now, next_state=then)


def _finite(log: Trajectories, order: int) -> Trajectories:
    states, actions = log.finite_states("This").tolist(), log.actions.tolist()
    after = window_codes(log, order - 1) + 1
    before = np.where(log.step > 0, np.roll(after, 1), 0)
    last = np.r_[log.state, log.next_state]
    codes = pd.factorize(np.r_[before, after] * len(states) + last)[0].astype(np.int32)

    def label(i: int) -> tuple[object, ...]:
        row, is_next = i % len(log), i // len(log)
        stop = row + is_next
        rows = range(max(stop - order + 1, row - log.step[row]), stop)
        past = (part for r in rows for part in (states[log.state[r]], actions[log.action[r]]))
        return (*past, states[last[i]])

    first = np.flatnonzero(~pd.Index(codes).duplicated())
    now, then = np.split(codes, 2)
    return replace(
        log, states=as_index(map(label, first.tolist()), "state"), state=now, next_state=then
    )


def _continuous(log: Trajectories, order: int) -> Trajectories:
    pairs = np.column_stack([log.state, log.action[:, None] == np.arange(len(log.actions))])

    def earlier(back: int) -> Floats:
        return np.roll(pairs, back, axis=0) * (log.step >= back)[:, None]

    backs = range(order - 1, 0, -1)
    parts = [*log.coordinates, *(f"action {action}" for action in log.actions)]
    return replace(
        log,
        state=np.hstack([*(earlier(back) for back in backs), log.state]),
        next_state=np.hstack([*(earlier(back - 1) for back in backs), log.next_state]),
        coordinates=(*(f"{name} (t-{back})" for back in backs for name in parts), *log.coordinates),
    )
