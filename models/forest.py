"""When to cut a forest that may burn."""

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


def forest(
    n_states: int = 3, *, fire: float = 0.1, wait_reward: float = 4.0, cut_reward: float = 2.0
) -> MDP:
    """Cut a forest for its wood, or let it age for its wildlife and risk a fire.

    The state is the age class, from 0. Cutting, or a fire while waiting, returns it to 0. The
    oldest class earns `wait_reward` or `cut_reward`; cutting any other but the youngest earns 1.
    This is the forest example of the MDP toolbox (Chadès and others, 2014), with its defaults.
    """
    check_counts(2, n_states=n_states)
    check_numbers(0, 1, fire=fire)
    check_numbers(wait_reward=wait_reward, cut_reward=cut_reward)
    check_size(n_states, 2, 2)
    age, cuts = all_pairs(n_states, 2)
    reward = np.where(age > 0, cuts, 0.0)
    reward[-2:] = wait_reward, cut_reward
    cleared = np.where(cuts, 1.0, fire)
    return assemble(
        range(n_states),
        ["wait", "cut"],
        (age, cuts),
        side_by_side(0, np.minimum(age + 1, n_states - 1)),
        side_by_side(cleared, 1 - cleared),
        reward,
    )
