"""When to replace a machine that wears out."""

import numpy as np
from lpmdp_models.building import (
    all_pairs,
    assemble,
    check_counts,
    check_numbers,
    check_size,
    side_by_side,
)

from lpmdp.core.mdp import MDP


def machine_replacement(
    n_states: int = 6,
    *,
    wear: float = 0.3,
    failure: float = 0.2,
    running_cost: float = 8.0,
    replacement_cost: float = 10.0,
    failure_cost: float = 15.0,
) -> MDP:
    """Run a wearing machine or replace it, at the least cost.

    The states are "new", "wear 1", "wear 2", ..., and "failed", which must be replaced. Replacing
    takes one period, which the column "downtime" counts. The machine starts new. The problem is
    of the kind in Derman, *Finite State Markovian Decision Processes* (1970).

    Parameters
    ----------
    wear : float
        The chance that a machine that runs and does not fail wears by one step.
    failure, running_cost : float
        The chance of sudden failure and the cost of a period, in the last working state. Both rise
        linearly from 0 for a new machine.
    replacement_cost, failure_cost : float
        The second is added if the machine has failed.
    """
    check_counts(2, n_states=n_states)
    check_numbers(0, 1, wear=wear, failure=failure)
    check_numbers(
        running_cost=running_cost, replacement_cost=replacement_cost, failure_cost=failure_cost
    )
    check_size(n_states, 2, 3)
    failed = n_states - 1
    state, action = all_pairs(n_states, 2)
    allowed = (state < failed) | (action == 1)
    state, action = state[allowed], action[allowed]
    runs, age = action == 0, state / max(failed - 1, 1)
    fails = np.where(runs, failure * age, 0)
    return assemble(
        ["new", *(f"wear {step}" for step in range(1, failed)), "failed"],
        ["run", "replace"],
        (state, action),
        side_by_side(state * runs, (state + 1) * runs, failed),
        side_by_side((1 - fails) * (1 - wear), (1 - fails) * wear, fails),
        np.where(runs, running_cost * age, replacement_cost + failure_cost * (state == failed)),
        sense="min",
        initial={"new": 1},
        columns={"downtime": ~runs},
    )
