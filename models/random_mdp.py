"""Models without structure, for tests and timings."""

from typing import Any

import numpy as np
from lpmdp_models.building import all_pairs, assemble, check_counts, check_size, generator

from lpmdp.core.mdp import MDP


def random_mdp(
    n_states: int = 10, n_actions: int = 3, n_successors: int = 3, *, rng: Any = 0
) -> MDP:
    """Draw a sparse model at random, in the manner of the Garnet test problems.

    Each pair draws `n_successors` states uniformly, and their probabilities from Dirichlet(1).
    Repeated draws merge, so a pair may have fewer. Rewards are uniform on [0, 1). The default seed
    gives the same model each time; `rng=None` gives a fresh one.
    """
    check_counts(1, n_states=n_states, n_actions=n_actions, n_successors=n_successors)
    check_size(n_states, n_actions, n_successors)
    rng = generator(rng)
    pairs = all_pairs(n_states, n_actions)
    shape = len(pairs[0]), n_successors
    successors = rng.integers(n_states, size=shape, dtype=np.int32)
    weights = rng.standard_exponential(shape)
    weights /= weights.sum(axis=1, keepdims=True)
    return assemble(
        range(n_states), range(n_actions), pairs, successors, weights, rng.random(shape[0])
    )
