"""Robust backward induction."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lpmdp.core.arrays import Floats
from lpmdp.dp.backward import METHOD
from lpmdp.solving.robust.discounted import RobustAnswer
from lpmdp.solving.robust.game import Game


def solve_finite(games: Sequence[Game], final: Floats, given: Any = None) -> RobustAnswer:
    """Values [period, state] of the best rules, or of the `given` rule or rules by period.

    Nature may answer differently in each period.
    """
    values, rules = np.empty((len(games) + 1, len(final))), []
    values[-1], error, worst = final, 0.0, 0.0
    for t, game in reversed(list(enumerate(games))):
        if given is None:
            values[t], played = game.improve(values[t + 1])
            rules.append(played.rule)
        else:
            values[t] = game.apply(
                values[t + 1], game.played(given[t] if given.ndim > 1 else given)
            )
        error = game.discount * error + game.slack
        worst = max(worst, error)
    rule = np.array(rules[::-1]) if given is None else given
    return RobustAnswer(values, rule, worst, values, METHOD, len(games))
