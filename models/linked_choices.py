"""A model whose possibly optimal policies cannot be listed state by state."""

import numpy as np
from lpmdp_models.building import check_numbers
from lpmdp_models.groups import Groups

from lpmdp.core.disturbance import DisturbanceModel
from lpmdp.core.mdp import MDP


def linked_choices_groups(*chances: float) -> Groups:
    """The model of `linked_choices`, with a group for each chance of z = 1, named by that chance.

    The default chances, 0.1, 0.5 and 0.9, give the three policies that can be optimal.
    """
    model = DisturbanceModel(
        [[[1, 1], [2, 2]], [[1, 1], [1, 1]], [[2, 2], [2, 2]]],
        [[[0, 0], [0, 0]], [[1, 3], [2, 0]], [[2.5, 2.5], [2.5, 2.5]]],
        support=[[True, False], [True, True], [True, False]],
        allowed=[[True, True], [True, True], [True, False]],
        states=["s1", "s2", "s3"],
        actions=["a1", "a2"],
        initial={"s1": 1.0},
    )
    groups = Groups(model, {})
    for chance in chances or (0.1, 0.5, 0.9):
        check_numbers(0, 1, chance=chance)
        groups.probabilities[chance] = np.array([[1, 0], [1 - chance, chance], [1, 0]], float)
    return groups


def linked_choices(chance: float = 0.5) -> MDP:
    """Take a sure 2.5, or go on to choose between two gambles. Use `FiniteHorizon(2)`.

    From "s1", action "a1" leads to "s2" and "a2" to "s3", which pays 2.5. In "s2", z is 1 with
    probability `chance`: then "a1" pays 3 and "a2" 0, and otherwise they pay 1 and 2. The optimal
    actions in ("s1", "s2") are (a2, a2) up to a chance of 0.25, (a2, a1) up to 0.75, and (a1, a1)
    beyond. Each action is optimal for some chance, yet (a1, a2) never is. This is Theorem EC.2 of
    Lee, "Is Separately Modeling Subpopulations Beneficial for Sequential Decision-Making?".
    """
    return linked_choices_groups(chance).mdp()
