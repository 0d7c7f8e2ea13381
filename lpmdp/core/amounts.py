"""Numbers by state or by pair, from whatever form the user has them in."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lpmdp.core.arrays import Bools, Floats, Ints, as_floats, frozen
from lpmdp.core.errors import ModelError
from lpmdp.core.labels import positions, show_some
from lpmdp.core.validation import check_amounts, check_probabilities, check_sums

if TYPE_CHECKING:
    from lpmdp.core.mdp import MDP


def over_states(mdp: MDP, given: Any, what: str = "The amount") -> Floats:
    """An array over states from a mapping or Series (0 where silent), a function, an array or a
    number. `what` names the argument in errors."""
    amounts = np.zeros(mdp.n_states)
    if given is None:
        return amounts
    if isinstance(given, Mapping | pd.Series):
        amounts[mdp.state_positions(given.keys())] = as_floats([v for _, v in given.items()], what)
    else:
        array = as_floats([given(s) for s in mdp.states] if callable(given) else given, what)
        if array.shape not in ((), amounts.shape):
            raise ModelError(
                f"{what} has shape {array.shape}, but the model has {mdp.n_states} states. "
                "Give one number per state, or a mapping from states to numbers."
            )
        amounts[:] = array
    check_amounts(amounts, lambda s: f"{what} for {mdp.name_state(s)}")
    return amounts


def distribution(mdp: MDP, given: Any = None) -> Floats:
    """A start distribution from a mapping or an array; by default the model's own, else uniform."""
    if given is None:
        return np.full(mdp.n_states, 1 / mdp.n_states) if mdp.initial is None else mdp.initial
    if not isinstance(given, Mapping) and np.ndim(given) == 0:
        raise ModelError(f"initial must be a distribution. For one state, write {{{given!r}: 1}}.")
    weights = over_states(mdp, given, "initial")
    check_probabilities(weights, lambda s: f"The start probability of {mdp.name_state(s)}")
    check_sums(weights.sum(keepdims=True), lambda _: "The start probabilities")
    return weights if abs(weights.sum() - 1) < 1e-14 else weights / weights.sum()


def over_pairs(mdp: MDP, given: Any, what: str = "The amount") -> Floats:
    """An array over pairs. `what` names the argument in errors.

    `given` is the name of a column, a function of state and action, a mapping or Series by
    (state, action) or a mapping by state and then action (0 where silent), a DataFrame or array
    [state, action], an array over pairs, or a number.
    """
    amounts = np.zeros(mdp.n_pairs)
    if isinstance(given, str):
        amounts[:] = as_floats(_named_column(mdp, given), f"Column {given!r}")
    elif isinstance(given, pd.DataFrame):
        table = np.zeros((mdp.n_states, mdp.n_actions))
        cells = np.ix_(
            mdp.state_positions(given.index), positions(mdp.actions, given.columns, "action")
        )
        table[cells] = as_floats(given, what)
        amounts = table[mdp.pair_state, mdp.pair_action]
    elif isinstance(given, Mapping) or (isinstance(given, pd.Series) and given.index.nlevels == 2):
        flat = by_pair(given)
        amounts[mdp.pair_positions(flat)] = as_floats(list(flat.values()), what)
    else:
        array = as_floats([given(s, a) for s, a in mdp.pairs] if callable(given) else given, what)
        if array.shape == (mdp.n_states, mdp.n_actions):
            array = array[mdp.pair_state, mdp.pair_action]
        if array.shape not in ((), amounts.shape):
            raise ModelError(
                f"{what} has shape {array.shape}. Give one number for each of the {mdp.n_pairs} "
                f"pairs, or an array [state, action] of shape {(mdp.n_states, mdp.n_actions)}."
            )
        amounts[:] = array
    check_amounts(amounts, lambda i: f"{what} for {mdp.name_pair(i)}")
    return amounts


def by_pair(given: Any) -> dict[Any, Any]:
    """Flatten entries of the form {state: {action: amount}} to {(state, action): amount}."""
    flat: dict[Any, Any] = {}
    for key, value in given.items():
        if isinstance(value, Mapping):
            flat.update({(key, action): amount for action, amount in value.items()})
        else:
            flat[key] = value
    return flat


def _named_column(mdp: MDP, name: str) -> Any:
    known = {"reward" if mdp.sense == "max" else "cost": mdp.reward, **mdp.columns}
    if name not in known:
        raise ModelError(f"The model has no column {name!r}. Use one of {show_some(list(known))}.")
    return known[name]


def column(mdp: MDP, name: str, given: Any) -> Any:
    """A named column as it is stored. Text and gaps are kept, and refused only when used."""
    if isinstance(given, np.ndarray) and given.shape == (mdp.n_pairs,):
        return frozen(given.astype(float if given.dtype.kind in "biuf" else object))
    return frozen(over_pairs(mdp, given, f"Column {name!r}"))


def row_means(start: Ints, weights: Floats, amounts: Floats) -> tuple[Floats, bool]:
    """Weighted means of non-empty rows, and whether any row holds different amounts.

    A row of equal amounts keeps that amount exactly, as does the first entry of a weightless row.
    """
    first = start[:-1]
    varies: Bools = np.maximum.reduceat(amounts, first) != np.minimum.reduceat(amounts, first)
    means = amounts[first]
    if varies.any():
        mass = np.add.reduceat(weights, first)
        totals = np.add.reduceat(weights * amounts, first)
        np.divide(totals, mass, out=means, where=varies & (mass > 0))
    return means, bool(varies.any())
