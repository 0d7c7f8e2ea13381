"""A model from a sparse matrix with a row per (state, action) pair."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from lpmdp.core.arrays import Floats, Ints, as_floats, row_of_entries
from lpmdp.core.errors import ModelError
from lpmdp.core.labels import as_index, encode, holds_integers, positions

if TYPE_CHECKING:
    from lpmdp.core.mdp import MDP, Sense


def from_pairs(
    cls: type[MDP],
    state: Any,
    action: Any,
    P: Any,
    reward: Any,
    *,
    states: Iterable[Hashable] | None = None,
    actions: Iterable[Hashable] | None = None,
    sense: Sense = "max",
    terminal: Any = None,
    initial: Any = None,
    columns: Mapping[str, Any] | None = None,
    copy: bool = True,
) -> MDP:
    """Make a model from one row per allowed pair. The rows keep their order.

    Parameters
    ----------
    state, action : sequences over pairs
        Labels. Integers are column numbers of `P`, or positions in `states` and `actions`,
        unless those hold integer labels themselves.
    P : sparse or dense matrix, pairs by states
    reward : array over pairs, or a matrix shaped like `P`
    states, actions : sequences of labels, optional
        `states` labels the columns of `P`.
    sense : "max" for rewards, "min" for costs
    terminal : mapping or array, optional
        The values of states that have no rows; by default 0.
    initial : mapping or array, optional
        The start distribution.
    columns : mapping from names to amounts by pair, optional
    copy : bool
        If false, the model shares the memory of a CSR `P`, which must not change afterwards.

    Examples
    --------
    >>> import lpmdp as lp
    >>> lp.MDP.from_pairs([0, 0, 1], ["stay", "go", "stay"], [[1, 0], [0, 1], [0, 1]], [1, 0, 2])
    <MDP: 2 states, 3 pairs, 3 transitions, maximise reward>
    """
    matrix = as_csr(P, "P", copy)
    if not len(state) == len(action) == matrix.shape[0]:
        raise ModelError(
            f"state has {len(state)} entries, action {len(action)} and P {matrix.shape[0]} rows. "
            "Give one of each per pair."
        )
    pair_state, state_index = locate(state, states, "state", matrix.shape[1])
    pair_action, action_index = locate(action, actions, "action")
    if len(state_index) != matrix.shape[1]:
        raise ModelError(
            f"P has {matrix.shape[1]} columns, but there are {len(state_index)} state labels. "
            "Label every column with states=[...]."
        )
    by_pair, by_transition = _rewards(reward, matrix)
    return cls(
        *(state_index, action_index, pair_state, pair_action, matrix, by_pair, by_transition),
        *(sense, terminal, initial, columns or {}),
    )


def as_csr(given: Any, what: str, copy: bool = True) -> sp.csr_array:
    """A CSR matrix of floats, with sorted columns and repeated entries added up."""
    if not sp.issparse(given):
        given = as_floats(given, what)
    if given.ndim != 2:
        raise ModelError(f"{what} has shape {given.shape}. Give a matrix.")
    matrix = sp.csr_array(given, dtype=float, copy=copy)
    if matrix.nnz and not 0 <= matrix.indices.min() <= matrix.indices.max() < matrix.shape[1]:
        raise ModelError(f"{what} names a column outside 0 to {matrix.shape[1] - 1}. Correct it.")
    if not matrix.has_canonical_format:
        matrix = matrix if copy else matrix.copy()
        matrix.sum_duplicates()
    return matrix


def locate(
    column: Any, labels: Iterable[Hashable] | None, what: str, count: int | None = None
) -> tuple[Ints, pd.Index]:
    """Each row's position among the labels, and the labels, which may be left to the rows."""
    codes, seen = encode(column)
    labels = None if labels is None else as_index(labels)
    if (codes < 0).any():
        if labels is None or not any(label is None for label in labels):
            raise ModelError(
                f"Row {int(codes.argmin())} has no {what}. "
                f"Give it one or, if None is a label, list the labels with {what}s=[...]."
            )
        codes, seen = np.where(codes < 0, len(seen), codes), as_index([*seen, None])
    numbered = seen.dtype.kind in "iu"
    if labels is None and (count is None or not numbered):
        return codes, seen
    index = as_index(range(count or 0) if labels is None else labels)
    if numbered and (labels is None or not holds_integers(index)):
        if len(seen) and not 0 <= seen[0] <= seen[-1] < len(index):
            raise ModelError(
                f"The {what} number {seen[0] if seen[0] < 0 else seen[-1]} is out of range. "
                f"Use 0 to {len(index) - 1}, or list the labels with {what}s=[...]."
            )
        return seen.to_numpy()[codes], index
    return positions(index.unique(), seen, what)[codes], index


def _rewards(given: Any, P: sp.csr_array) -> tuple[Floats, Floats | None]:
    rewards = (
        as_csr(given, "reward", copy=False) if sp.issparse(given) else as_floats(given, "reward")
    )
    if rewards.shape == P.shape:
        return np.empty(0), np.asarray(rewards[row_of_entries(P.indptr), P.indices]).ravel()
    if rewards.shape != P.shape[:1]:
        raise ModelError(
            f"reward has shape {rewards.shape}. Give one number for each of the {P.shape[0]} "
            f"pairs, or a matrix of shape {P.shape}, like P."
        )
    return rewards, None
