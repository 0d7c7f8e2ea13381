"""Two groups for which pooling costs nearly as much as Lee's bound allows."""

import numpy as np
from lpmdp_models.building import check_numbers
from lpmdp_models.groups import Groups

from lpmdp.core.disturbance import DisturbanceModel


def misleading_pool(slip: float = 0.1) -> Groups:
    """Groups "x" and "y" for which opposite roads lead to the prize. Use `FiniteHorizon(3)`.

    From "s0", action "a1" leads to "s1" and "a2" to "s2". From there z = 1 leads to "s3", which
    pays 1 a period, and z = 0 to "s4", which pays -1. The chance of z = 1 in ("s1", "s2") is
    (slip, 1 - slip) for "x" and (1, 0) for "y". With equal and unlimited data, "x" gains
    2 - 4 slip from its own model, and the bound over reachable states is 2 - 2 slip. This is the
    example behind Theorem 2 of Lee, "Is Separately Modeling Subpopulations Beneficial for
    Sequential Decision-Making?" (section EC.4).
    """
    check_numbers(0, 0.5, slip=slip)
    gamble = [[4, 3], [4, 3]]
    model = DisturbanceModel(
        [[[1, 1], [2, 2]], gamble, gamble, [[3, 3], [3, 3]], [[4, 4], [4, 4]]],
        [[0], [0], [0], [1], [-1]],
        states=["s0", "s1", "s2", "s3", "s4"],
        actions=["a1", "a2"],
        initial={"s0": 1.0},
    )
    chances = {"x": np.array([0, slip, 1 - slip, 0, 0]), "y": np.array([0.0, 1, 0, 0, 0])}
    return Groups(model, {name: np.column_stack([1 - p, p]) for name, p in chances.items()})
