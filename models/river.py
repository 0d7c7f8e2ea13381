"""A small river in which every move is possible: a test bed for intervals."""

import numpy as np
from lpmdp_models.building import check_counts, check_numbers, check_size

from lpmdp.core.mdp import MDP


def river(n_states: int = 5, *, scatter: float = 0.1) -> MDP:
    """Drift down to a small reward, or row up to a large one.

    Action 0 goes left with chance 0.7 and otherwise stays. Action 1 goes right with chance 0.5,
    left with 0.2, and otherwise stays. With chance `scatter` the next state is uniform instead.
    Action 0 pays 0.3 in the first state, and action 1 pays 1 in the last.
    """
    check_counts(2, n_states=n_states)
    check_numbers(0, 1, scatter=scatter)
    check_size(n_states, 2, n_states)
    stay, place = np.eye(n_states), np.arange(n_states)
    left, right = (stay[np.clip(place + step, 0, n_states - 1)] for step in (-1, 1))
    moves = np.array([0.7 * left + 0.3 * stay, 0.2 * left + 0.3 * stay + 0.5 * right])
    reward = np.zeros((n_states, 2))
    reward[0, 0], reward[-1, 1] = 0.3, 1.0
    return MDP.from_arrays(scatter / n_states + (1 - scatter) * moves, reward, layout="toolbox")
