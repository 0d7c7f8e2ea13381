"""A model from a table with a row per transition, and back."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lpmdp.core.arrays import Floats, Ints, row_of_entries
from lpmdp.core.constructors.pairs import locate
from lpmdp.core.errors import ModelError
from lpmdp.core.labels import show, show_some

if TYPE_CHECKING:
    from lpmdp.core.mdp import MDP, Sense

REQUIRED_COLUMNS = ("state", "action", "next_state", "probability")


def from_frame(
    cls: type[MDP],
    frame: pd.DataFrame,
    *,
    sense: Sense | None = None,
    terminal: Any = None,
    initial: Any = None,
    states: Any = None,
) -> MDP:
    """Make a model from columns `state, action, next_state, probability` and `reward` or `cost`.

    A `cost` column means minimise. With both columns, `reward` is the objective unless `sense` is
    "min". Further columns become `MDP.columns`: numbers are averaged over each pair's successors,
    and text keeps its first entry. Integer labels are sorted. Others keep the order in which they
    first appear under `state`, and then under `next_state`; `states` sets another order.
    Errors name a row by its index label.
    """
    if not isinstance(frame, pd.DataFrame):
        raise ModelError("from_frame takes a pandas DataFrame. For a file, use lpmdp.read.")
    objective = (
        "cost" if "cost" in frame and (sense == "min" or "reward" not in frame) else "reward"
    )
    needed = (*REQUIRED_COLUMNS, objective)
    for name in needed:
        if list(frame.columns).count(name) != 1:
            raise ModelError(
                f"The table needs exactly one column {name!r}, but its columns are "
                f"{show_some(list(frame.columns), 12)}. Name them state, action, next_state, "
                "probability and reward (or cost)."
            )
    if objective == "cost" and sense == "max":
        raise ModelError("A 'cost' column is minimised. To maximise it, rename it 'reward'.")
    for name in REQUIRED_COLUMNS[:3]:
        if (missing := frame[name].isna().to_numpy()).any():
            raise ModelError(
                f"Row {show(frame.index[missing.argmax()])} has no {name}. Fill it in."
            )
    both = pd.concat([frame["state"], frame["next_state"]], ignore_index=True)
    codes, state_index = locate(both, states, "state")
    action, action_index = locate(frame["action"], None, "action")
    return cls.from_transitions(
        *(codes[: len(frame)], action, codes[len(frame) :]),
        *(_numbers(frame, "probability"), _numbers(frame, objective)),
        states=state_index,
        actions=action_index,
        sense=sense or ("min" if objective == "cost" else "max"),
        terminal=terminal,
        initial=initial,
        columns={str(name): c.to_numpy() for name, c in frame.items() if name not in needed},
        sort_actions=action_index.dtype.kind in "iu",
    )


def _numbers(frame: pd.DataFrame, name: str) -> Floats:
    numbers = pd.to_numeric(frame[name], errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    if (bad := np.isnan(numbers)).any():
        row = frame.iloc[[bad.argmax()]]
        state, action, cell = (row[column].iloc[0] for column in ("state", "action", name))
        raise ModelError(
            f"Row {show(row.index[0])}, for state {show(state)} under action {show(action)}, has "
            f"{'no' if pd.isna(cell) else show(cell) + ' as its'} {name}. Give a number."
        )
    # to_numeric rounds text less carefully than float does.
    return numbers if frame[name].dtype.kind in "biuf" else frame[name].to_numpy(dtype=float)


def to_frame(mdp: MDP) -> pd.DataFrame:
    """The table that `from_frame` reads. It has no place for terminal values or the start."""
    pair: Ints = row_of_entries(mdp.P.indptr)
    each = mdp.reward[pair] if mdp.transition_reward is None else mdp.transition_reward
    table = {
        "state": mdp.states[mdp.pair_state[pair]],
        "action": mdp.actions[mdp.pair_action[pair]],
        "next_state": mdp.states[mdp.P.indices],
        "probability": mdp.P.data,
        "reward" if mdp.sense == "max" else "cost": each,
    }
    if clash := table.keys() & mdp.columns.keys():
        raise ModelError(f"The extra column {clash.pop()!r} has a reserved name. Rename it.")
    return pd.DataFrame(table | {name: column[pair] for name, column in mdp.columns.items()})
