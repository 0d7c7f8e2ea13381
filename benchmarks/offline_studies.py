"""Simulations of what the offline methods promise."""

import warnings

import numpy as np
import pandas as pd

import lpmdp as lp
from benchmarks import offline_designs as designs
from benchmarks.offline_designs import RIVER, RIVER_CRITERION, ROWING, logged
from lpmdp import data, offline


def _summary(tables, truth, key):
    runs = pd.concat(tables)
    runs["coverage"] = (runs["low"] <= truth) & (truth <= runs["high"])
    runs["rmse"], runs["width"] = (runs["estimate"] - truth) ** 2, runs["high"] - runs["low"]
    table = runs.groupby(key, sort=False)[["coverage", "rmse", "width"]].mean()
    return table.assign(rmse=np.sqrt(table["rmse"]))


def circle_study(episodes, runs, scales=None, folds=None):
    """Coverage of 90% intervals of orders 1 to 3, from counts or from noisy nuisances."""
    rng, mdp, exact = np.random.default_rng(0), designs.circle(), designs.circle_nuisances()
    options = {"order": 3, "initial": designs.UNIFORM, "confidence_level": 0.9, "folds": folds}
    tables = []
    for _ in range(runs):
        log = logged(mdp, lp.Policy.uniform(mdp), episodes, 50, rng)
        given = scales and designs.noisy(exact, scales, episodes, rng)
        with warnings.catch_warnings(action="ignore", category=offline.DivergenceWarning):
            question = log, designs.CIRCLE_TARGET, designs.CIRCLE_CRITERION
            tables.append(offline.debiased(*question, nuisances=given, rng=rng, **options).by_order)
    return _summary(tables, designs.CIRCLE_VALUE, "order")


def series_study(runs, basis="polynomial"):
    """The same on one continuous series. The two start states have mean 0 and variance 0.25."""
    rng = np.random.default_rng(0)
    options = {"order": 3, "initial": [-0.5, 0.5], "confidence_level": 0.9, "basis": basis}
    logs = (designs.drifting_series(1000, rng) for _ in range(runs))
    tables = [offline.debiased(log, 1, lp.Discounted(0.6), **options).by_order for log in logs]
    return _summary(tables, 3 / 14, "order")


def interval_study(episodes, runs):
    """Every 95% interval for the river's best five-period policy, logged under a fair coin."""
    rng, criterion = np.random.default_rng(0), lp.FiniteHorizon(5)
    best = lp.solve(RIVER, criterion)
    logs = (logged(RIVER, lp.Policy.uniform(RIVER), episodes, 5, rng) for _ in range(runs))
    tables = [offline.estimates(log, best, criterion, reward_range=(0, 1)) for log in logs]
    return _summary(tables, best.objective, "method").drop("fitted Q evaluation")


def trap_study(runs):
    """How often each learner takes the better action at the rare-state problem's start."""
    rng, mdp = np.random.default_rng(0), designs.rare_state()
    learners = {"plug-in": offline.fitted_q_iteration, "support": offline.behaviour_support}
    right = dict.fromkeys(learners, 0)
    for _ in range(runs):
        fit = data.fit(logged(mdp, lp.Policy.uniform(mdp), 200, 2, rng), unseen="placeholder")
        for name, learn in learners.items():
            right[name] += learn(fit, RIVER_CRITERION).policy.actions["start"] == "safe"
    return {name: count / runs for name, count in right.items()}


def _safety(results, is_unsafe):
    unsafe = [r.candidate is not None and is_unsafe(r.candidate.policy) for r in results]
    found = np.array([r.found for r in results])
    return {
        "found": found.mean(),
        "candidate unsafe": np.mean(unsafe),
        "returned and unsafe": np.mean(found & unsafe),
    }


def river_study(draws, margin, runs):
    """Seldonian selection with at most 4 discounted periods of rowing, on fixed samples."""
    rng, limit = np.random.default_rng(0), {"rowing": lp.Expected(ROWING) <= 4}
    pairs = ([data.sample(RIVER, draws, rng=rng) for _ in range(2)] for _ in range(runs))
    results = [offline.safe_improvement(p, RIVER_CRITERION, limit, margin=margin) for p in pairs]
    effort = RIVER.with_reward(ROWING)
    row = _safety(
        results, lambda policy: lp.evaluate(effort, RIVER_CRITERION, policy).objective > 4
    )
    tested = [r.candidate.policy for r in results if r.candidate is not None]
    values = pd.Series([lp.evaluate(RIVER, RIVER_CRITERION, p).objective for p in tested])
    return {"draws": draws, "margin": margin, **row, "candidate's value": values.mean()}


def fairness_study(size, runs, gap=0.15):
    """Offer rates within `gap` of each other. Those of the best policy differ by 0.3."""
    rng, criterion = np.random.default_rng(0), lp.FiniteHorizon(1)
    logs = (designs.offers(size, rng) for _ in range(runs))
    results = [offline.safe_improvement(x, criterion, designs.parity(gap), rng=rng) for x in logs]
    return {"decisions": size, **_safety(results, lambda p: np.ptp(designs.offer_rates(p)) > gap)}
