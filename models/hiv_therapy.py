"""When to start HIV therapy, for patients whose disease advances at three paces."""

import numpy as np
from lpmdp_models.groups import Groups

from lpmdp.core.disturbance import DisturbanceModel
from lpmdp.core.errors import check_option
from lpmdp.core.mdp import MDP

STATES = ["dead", "0-49", "50-199", "200-349", "350+", "on therapy"]
MONTH_OF_WAITING = [0.88, 0.91, 0.97, 0.97]
LIFE_ON_THERAPY = [46.87, 88.75, 140.55, 201.99]

# For each CD4 range, the monthly chance of falling by 1, 2, ... ranges. The last fall is death.
FALLS = {
    "slow": [[0.01], [0.006, 0.004], [0.006, 0.002, 0.002], [0.004, 0.003, 0.002, 0.001]],
    "medium": [[0.02], [0.01, 0.01], [0.015, 0.003, 0.002], [0.010, 0.006, 0.003, 0.001]],
    "fast": [[0.03], [0.014, 0.016], [0.024, 0.004, 0.002], [0.016, 0.009, 0.004, 0.001]],
}


def hiv_groups() -> Groups:
    """The therapy problem, with the probabilities of "slow", "medium" and "fast" patients.

    The state is the range of the CD4 count. "wait" earns one quality-adjusted month, after which
    the count falls by z ranges. "initiate" earns the months expected on therapy, and ends the
    process. The figures are those of section EC.9 of Lee, "Is Separately Modeling Subpopulations
    Beneficial for Sequential Decision-Making?", who takes the rewards from Shechter et al. (2008).
    They illustrate a method, and are no medical advice.
    """
    state, z = np.ogrid[:6, :5]
    next_state = np.stack([np.maximum(state - z, 0), np.full((6, 5), 5)], axis=1)
    model = DisturbanceModel(
        next_state,
        np.pad(np.column_stack([MONTH_OF_WAITING, LIFE_ON_THERAPY]), ((1, 1), (0, 0))),
        support=z <= state,
        states=STATES,
        actions=["wait", "initiate"],
        terminal={"dead": 0.0, "on therapy": 0.0},
        initial=dict.fromkeys(STATES[1:5], 0.25),
    )
    groups = Groups(model, {})
    for pace, falls in FALLS.items():
        table = np.array([[0, *row, *[0] * (4 - len(row))] for row in [[], *falls, []]], float)
        table[:, 0] = 1 - table.sum(axis=1)
        groups.probabilities[pace] = table
    return groups


def hiv_therapy(pace: str = "slow") -> MDP:
    """Wait another month or start HIV therapy, at a "slow", "medium" or "fast" pace of disease.

    See `hiv_groups` for the model and its source.
    """
    check_option("pace", pace, FALLS)
    return hiv_groups().mdp(pace)
