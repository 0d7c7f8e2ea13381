"""A model from a Gymnasium environment that publishes its transition table."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from lpmdp.core.errors import ModelError

if TYPE_CHECKING:
    from lpmdp.core.mdp import MDP

END = "terminated"


def from_gymnasium(cls: type[MDP], env: Any) -> MDP:
    """Make a model, with its start distribution, from a tabular environment such as FrozenLake.

    States and actions keep Gymnasium's numbers. A transition marked `terminated` ends the episode
    whatever its next state says. It keeps that next state if the episode can only end there;
    otherwise it leads to one added terminal state, "terminated". Time limits are not modelled.
    """
    inner = getattr(env, "unwrapped", env)
    table = getattr(inner, "P", None)
    if not isinstance(table, dict):
        raise ModelError(
            f"{type(inner).__name__} has no transition table `P`. "
            "Use a tabular environment, or describe this one with MDP.from_functions."
        )
    rows = [
        (state, action, *outcome)
        for state, by_action in table.items()
        for action, outcomes in by_action.items()
        for outcome in outcomes
    ]
    s, a, p, successor, r, ends = (np.array(column) for column in zip(*rows, strict=True))
    ends = ends.astype(bool)
    n_states = int(max(s.max(), successor.max())) + 1
    # A state whose every transition ends the episode for nothing is already worth 0 for ever.
    is_live = np.bincount(s, ~ends | (r != 0), n_states) > 0
    redirected = ends & is_live[successor]
    successor = np.where(redirected, n_states, successor)
    states = [*range(n_states), END] if redirected.any() else range(n_states)
    start = getattr(inner, "initial_state_distrib", None)
    keep = is_live[s]
    return cls.from_transitions(
        *(s[keep], a[keep], successor[keep], p[keep], r[keep]),
        states=states,
        actions=range(int(a.max()) + 1),
        initial=None if start is None else np.pad(start, (0, len(states) - len(start))),
        sort_actions=True,
    )
