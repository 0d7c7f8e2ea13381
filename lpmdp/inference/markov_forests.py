"""Forward and backward residuals for continuous states, from cross-fitted forests."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from lpmdp.core.arrays import Bools, Floats, Ints
from lpmdp.core.errors import optional_import
from lpmdp.core.parallel import run_tasks
from lpmdp.data.trajectories import Trajectories
from lpmdp.inference.checks import TooLittleData
from lpmdp.inference.multiplier import CHUNK_ROWS

FREQUENCIES = 100
FOLDS = 3
DEPTH, LEAF_ROWS = 6, 20
GRID = {"max_depth": [2, 4, 6, 8], "min_samples_leaf": [5, 10, 20]}
# With fewer, a tree can hardly split, and any dependence at all looks like memory.
FEWEST_TRAINING_ROWS = 5 * LEAF_ROWS
# Keeps the rounding errors of a coordinate that the window determines from being magnified.
SMALLEST_SPREAD = 1e-3


class ForestResiduals:
    """Products of residuals of random waves exp(i w'x), with the interface of `CountResiduals`."""

    unique_share = None

    def __init__(
        self,
        log: Trajectories,
        order: int,
        lags: int,
        rng: np.random.Generator,
        *,
        trees: int,
        tune: bool,
        n_jobs: int | None,
    ) -> None:
        self.log, self.order = log, order
        self.rows = np.flatnonzero(log.step >= order)
        self.lag_rows = [np.count_nonzero(log.step >= order + lag) for lag in range(lags)]
        self.sums = np.zeros((lags, 2 * FREQUENCIES))
        self.shape = len(self.rows), self.sums.size

        center, spread = log.state.mean(axis=0), log.state.std(axis=0)
        now, then = ((s - center) / np.where(spread > 0, spread, 1) for s in log.points())
        played = np.unique(log.action)
        pairs = np.column_stack([now, log.action[:, None] == played[int(len(played) == 2) :]])
        windows = np.hstack([pairs[self.rows - back] for back in range(order)])
        fold = log.folds(FOLDS, rng=rng)[self.rows]
        if (fewest := len(fold) - np.bincount(fold).max()) < FEWEST_TRAINING_ROWS:
            raise TooLittleData(
                f"At order {order}, a fold leaves {fewest} transitions to learn from, and the "
                f"forests need {FEWEST_TRAINING_ROWS}. Give more data, or put the states in bins."
            )
        # The same window predicts the state after it and the pair before it.
        self.targets = then[self.rows], pairs[self.rows - order]
        tasks = [
            (windows, target, frequencies, fold == held_out, trees, tune, rng.integers(2**32))
            for target in self.targets
            for frequencies in [rng.standard_normal((target.shape[1], FREQUENCIES))]
            for held_out in np.unique(fold)
        ]
        self.residuals = np.empty((2, len(fold), FREQUENCIES), dtype=np.complex64)
        results = run_tasks(_residuals, tasks, n_jobs=n_jobs, description="Forests")
        for i, result in enumerate(results):
            self.residuals[2 * i // len(tasks), tasks[i][3]] = result

    def chunks(self) -> Iterator[Any]:
        forward, backward = self.residuals
        for first in range(0, len(self.rows), CHUNK_ROWS):
            places = np.arange(first, min(first + CHUNK_ROWS, len(self.rows)))
            steps = self.log.step[self.rows[places]]
            z = np.empty((len(places), *self.sums.shape), dtype=np.float32)
            for lag, n in enumerate(self.lag_rows):
                weight = (steps >= self.order + lag) / np.float32(np.sqrt(n))
                product = forward[places] * backward[(places - lag).clip(0)] * weight[:, None]
                z[:, lag] = product.view(np.float32)
            self.sums += z.sum(axis=0)
            yield z.reshape(len(places), -1)

    def evidence(self, lag: int) -> pd.DataFrame:
        """Correlations of earlier and later coordinates, once the window is regressed out."""
        log = self.log
        rows = np.flatnonzero(log.step >= self.order + lag)
        played = log.action[:, None] == np.arange(1, len(log.actions))
        pairs = np.column_stack([log.state - log.state.mean(axis=0), played])
        known = np.column_stack([np.ones(len(rows)), *(pairs[rows - k] for k in range(self.order))])
        both = np.column_stack([pairs[rows - self.order - lag], log.next_state[rows]])
        left = both - known @ np.linalg.lstsq(known, both)[0]
        size = np.linalg.norm(left, axis=0)
        left /= np.where(size > 1e-9 * np.linalg.norm(both, axis=0), size, np.inf)
        earlier = [*log.coordinates, *(f"action {action}" for action in log.actions[1:])]
        table = pd.MultiIndex.from_product([earlier, log.coordinates]).to_frame(
            index=False, name=["earlier", "later"]
        )
        table["partial_correlation"] = (left[:, : len(earlier)].T @ left[:, len(earlier) :]).ravel()
        ranked = table.sort_values("partial_correlation", key=abs, ascending=False)
        return ranked.head().reset_index(drop=True)


def _residuals(
    windows: Floats,
    target: Floats,
    frequencies: Floats,
    held_out: Bools,
    trees: int,
    tune: bool,
    seed: int,
) -> Any:
    """Held-out waves less their mean over the training rows that share a leaf."""
    target = _detrended(windows, target, ~held_out)
    known, unknown = (windows[rows].astype(np.float32) for rows in (~held_out, held_out))
    response = target[~held_out] if target.shape[1] > 1 else target[~held_out, 0]
    forest = optional_import("sklearn.ensemble", "learn").RandomForestRegressor(
        trees, max_depth=DEPTH, min_samples_leaf=LEAF_ROWS, random_state=seed
    )
    if tune:
        search = optional_import("sklearn.model_selection", "learn").GridSearchCV
        best = search(forest, GRID, scoring="neg_mean_squared_error", refit=False)
        forest.set_params(**best.fit(known, response).best_params_)
    waves = np.exp(1j * (target @ frequencies)).astype(np.complex64).view(np.float32)
    training, residuals = waves[~held_out], waves[held_out]
    for tree in forest.fit(known, response).estimators_:
        means = _leaf_means(tree.apply(known, check_input=False), training) / np.float32(trees)
        residuals -= means[tree.apply(unknown, check_input=False)]
    return residuals.view(np.complex64)


def _detrended(windows: Floats, target: Floats, training: Bools) -> Floats:
    """The target less its linear prediction from the window, standardised.

    Given the window this only shifts the target, so the hypothesis is the same. But trees follow a
    slope in coarse steps, and on a slowly moving series their errors would pass for memory.
    """
    known = np.column_stack([np.ones(len(windows)), windows])
    left = target - known @ np.linalg.lstsq(known[training], target[training], rcond=1e-8)[0]
    return left / left[training].std(axis=0).clip(SMALLEST_SPREAD)


def _leaf_means(leaf: Ints, values: Floats) -> Floats:
    shares = (1 / np.bincount(leaf)[leaf]).astype(np.float32)
    return sp.csc_array((shares, leaf, np.arange(len(leaf) + 1))) @ values
