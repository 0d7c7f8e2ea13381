"""A model from the arrays of the MDP toolbox or of QuantEcon."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import scipy.sparse as sp

from lpmdp.core.arrays import as_floats
from lpmdp.core.constructors.pairs import as_csr
from lpmdp.core.errors import ModelError, check_option
from lpmdp.core.labels import as_index, holds_integers

if TYPE_CHECKING:
    from lpmdp.core.mdp import MDP, Sense

Layout = Literal["toolbox", "quantecon"]


def from_arrays(
    cls: type[MDP],
    P: Any,
    reward: Any,
    *,
    layout: Layout | None = None,
    states: Iterable[Hashable] | None = None,
    actions: Iterable[Hashable] | None = None,
    sense: Sense = "max",
    **options: Any,
) -> MDP:
    """Make a model from transition arrays with an axis for the action.

    Parameters
    ----------
    P : array, or a list of sparse matrices
        `P[action][state, next_state]` in the "toolbox" layout, and `P[state, action, next_state]`
        in the "quantecon" layout.
    reward : array [state], [state, action], or shaped like `P`
        In an array [state, action], -inf (+inf for costs) marks an action that is not allowed,
        as in QuantEcon. Every state must keep one.
    layout : "toolbox" or "quantecon"
        Needed only if `P` is a dense array with as many actions as states.
    states, actions, sense, options
        As in `from_pairs`.
    """
    check_option("layout", layout, ("toolbox", "quantecon", None))
    matrix, n_actions, layout = _stack(P, layout, "P")
    n_states = matrix.shape[1]
    state_index = as_index(range(n_states) if states is None else states)
    action_index = as_index(range(n_actions) if actions is None else actions)
    if (len(state_index), len(action_index)) != (n_states, n_actions):
        raise ModelError(
            f"P has {n_states} states and {n_actions} actions, but there are {len(state_index)} "
            f"and {len(action_index)} labels. Give one label for each."
        )
    state, action = np.divmod(np.arange(n_states * n_actions), n_actions)
    if _is_sparse_list(reward) or as_floats(reward, "reward").ndim == 3:
        rewards = _stack(reward, layout, "reward")[0]
    else:
        table = as_floats(reward, "reward")
        if table.shape not in ((n_states,), (n_states, n_actions)):
            raise ModelError(
                f"reward has shape {table.shape}. Give an array [state, action] of shape "
                f"{(n_states, n_actions)}, an array over states, or one shaped like P."
            )
        table = np.broadcast_to(table.reshape(n_states, -1), (n_states, n_actions))
        barred = table == (-np.inf if sense == "max" else np.inf)
        # A state with every action barred is kept whole, so that its reward is refused by name.
        keep = np.flatnonzero(~barred | barred.all(axis=1, keepdims=True))
        state, action, matrix, rewards = state[keep], action[keep], matrix[keep], table.flat[keep]
    labels = {"states": state_index, "actions": action_index}
    state = state_index[state] if holds_integers(state_index) else state
    action = action_index[action] if holds_integers(action_index) else action
    return cls.from_pairs(
        state, action, matrix, rewards, sense=sense, copy=False, **labels, **options
    )


def _is_sparse_list(given: Any) -> bool:
    listed = isinstance(given, list | tuple) or getattr(given, "dtype", None) == np.dtype(object)
    return listed and any(sp.issparse(item) for item in given)


def _stack(given: Any, layout: Layout | None, what: str) -> tuple[sp.csr_array, int, Layout]:
    """A matrix with a row per state and action, the number of actions, and the layout found."""
    if _is_sparse_list(given):
        blocks = [as_csr(block, what, copy=False) for block in given]
        if len({block.shape for block in blocks}) > 1:
            raise ModelError(f"The matrices in {what} differ in shape. Give them one shape.")
        shape, matrix = (len(blocks), *blocks[0].shape), sp.vstack(blocks, format="csr")
        if layout is None and shape[1] == shape[2]:
            layout = "toolbox"  # QuantEcon has no such lists
    else:
        array = given if sp.issparse(given) else as_floats(given, what)
        if array.ndim != 3:
            raise ModelError(
                f"{what} has shape {array.shape}, not three axes. "
                "For a matrix with a row per state and action, use MDP.from_pairs."
            )
        shape, matrix = array.shape, sp.csr_array(array.reshape(-1, array.shape[2]))
    fits: dict[Layout, bool] = {"toolbox": shape[1] == shape[2], "quantecon": shape[0] == shape[2]}
    possible = [name for name, fit in fits.items() if fit and layout in (None, name)]
    if not possible or (len(possible) == 2 and shape[0] > 1):
        problem = "fits both layouts" if possible else f"does not fit {layout or 'either layout'}"
        raise ModelError(
            f"The shape {shape} of {what} {problem}. Pass layout='toolbox' for "
            "[action, state, next_state], or layout='quantecon' for [state, action, next_state]."
        )
    if possible[0] == "quantecon":
        return matrix, shape[1], "quantecon"
    by_state = np.arange(matrix.shape[0]).reshape(shape[:2]).T.ravel()
    return matrix[by_state], shape[0], "toolbox"
