"""A model from parallel arrays with an entry per transition."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from lpmdp.core.amounts import row_means
from lpmdp.core.arrays import Ints, as_floats, row_starts
from lpmdp.core.errors import ModelError
from lpmdp.core.labels import as_index, show
from lpmdp.core.validation import check_amounts, check_probabilities

if TYPE_CHECKING:
    from lpmdp.core.mdp import MDP, Sense


def from_transitions(
    cls: type[MDP],
    state: Any,
    action: Any,
    next_state: Any,
    probability: Any,
    reward: Any,
    *,
    states: Iterable[Hashable],
    actions: Iterable[Hashable],
    sense: Sense = "max",
    terminal: Any = None,
    initial: Any = None,
    columns: Mapping[str, Any] | None = None,
    sort_actions: bool = False,
) -> MDP:
    """Make a model from arrays, broadcast together, with an entry per transition.

    `state`, `action` and `next_state` are positions in the labels `states` and `actions`.
    Repeated transitions add their probabilities and average their rewards by them, and `columns`
    are averaged by pair in the same way. Pairs are ordered by state, and then by first appearance
    or, with `sort_actions`, by position. The other arguments are those of `from_pairs`.
    """
    state_index, action_index = as_index(states), as_index(actions)
    n_states, n_actions = len(state_index), len(action_index)
    extra = dict(columns or {})
    numbers = as_floats(probability, "probability"), as_floats(reward, "reward")
    given = np.broadcast_arrays(state, action, next_state, *numbers, *extra.values())
    s, a, successor, p, r, *others = (array.ravel() for array in given)
    if s.size == 0:
        raise ModelError("The model has no transitions. Give at least one.")
    for what, codes, count in (("state", s, n_states), ("action", a, n_actions)):
        _check_positions(what, codes, count)
    _check_positions("next_state", successor, n_states)

    def move(k: int) -> str:
        return (
            f"the move from state {show(state_index[s[k]])} under action "
            f"{show(action_index[a[k]])} to state {show(state_index[successor[k]])}"
        )

    # Checked before merging, which could hide a negative entry in a sum.
    check_probabilities(p, lambda k: f"The probability of {move(k)}")
    check_amounts(r, lambda k: f"The {'reward' if sense == 'max' else 'cost'} of {move(k)}")

    pair, keys = pd.factorize(s.astype(np.int64) * n_actions + a)
    pair_order = np.argsort(keys if sort_actions else keys // n_actions, kind="stable")
    pair, keys = pair_order.argsort()[pair], keys[pair_order]
    cell = pair * n_states + successor
    order = np.argsort(cell, kind="stable")
    cell, weights = cell[order], p[order]
    merged = np.flatnonzero(np.r_[True, cell[1:] != cell[:-1], True])
    first = order[merged[:-1]]
    P = sp.csr_array(
        (
            np.add.reduceat(weights, merged[:-1]),
            successor[first],
            row_starts(pair[first], len(keys)),
        ),
        shape=(len(keys), n_states),
    )
    by_pair = merged[P.indptr]
    for name, values in zip(extra, others, strict=True):
        numeric = values.dtype.kind in "biuf"
        extra[name] = (
            row_means(by_pair, weights, values[order].astype(float))[0]
            if numeric
            else pd.Series(values, dtype=object).groupby(pair).first().to_numpy()
        )
    each = row_means(merged, weights, r[order])[0]
    return cls(
        *(state_index, action_index, keys // n_actions, keys % n_actions, P, np.empty(0), each),
        *(sense, terminal, initial, extra),
    )


def _check_positions(what: str, codes: Ints, count: int) -> None:
    if codes.dtype.kind not in "iu":
        raise ModelError(f"{what} must hold integer positions. For labels, use MDP.from_frame.")
    if not 0 <= codes.min() <= codes.max() < count:
        k = int(np.argmax((codes < 0) | (codes >= count)))
        raise ModelError(f"Entry {k} of {what} is {codes[k]}. Use 0 to {count - 1}.")
