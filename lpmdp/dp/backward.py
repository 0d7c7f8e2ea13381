"""Backward induction over a finite horizon. `stages` has one system per period."""

from collections.abc import Sequence

import numpy as np

from lpmdp.core.arrays import EPS, Floats
from lpmdp.dp.bellman import sweep, sweep_rounding
from lpmdp.dp.system import STOP, Answer, System

METHOD = "backward-induction"


def solve_finite(stages: Sequence[System], final: Floats) -> Answer:
    """Values [period, state], ending with `final`, and the best choices [period, state]."""
    values = np.empty((len(stages) + 1, len(final)))
    choice = np.full((len(stages), len(final)), STOP, dtype=np.int32)
    values[-1] = final
    size, error, worst = float(np.abs(final).max()), 0.0, 0.0
    for t in reversed(range(len(stages))):
        later, size = size, sweep(stages[t], values[t + 1], values[t], choice[t]).size
        error = stages[t].discount * error + sweep_rounding(stages[t], max(size, later))
        worst = max(worst, error)
    return Answer(values, choice, worst, METHOD, len(stages))


def evaluate_finite(
    stages: Sequence[System], final: Floats, weights: Floats
) -> tuple[Floats, float]:
    """Values [period, state] of the policy with these weights [period, pair], and their error."""
    values = np.empty((len(stages) + 1, len(final)))
    values[-1] = final
    most_actions = np.diff(stages[0].choices.start).max()
    error, worst = 0.0, 0.0
    for t in reversed(range(len(stages))):
        stage = stages[t]
        terms = weights[t] * (stage.reward + stage.discount * (stage.P @ values[t + 1]))
        values[t] = stage.terminal + np.bincount(stage.pair_state, terms, stage.n_states)
        size = np.bincount(stage.pair_state, np.abs(terms)).max() + np.abs(values[t + 1]).max()
        error = stage.discount * error + sweep_rounding(stage, size) + most_actions * EPS * size
        worst = max(worst, float(error))
    return values, worst
