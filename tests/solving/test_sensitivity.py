"""Every sensitivity figure against solving the changed model."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp

import lpmdp as lp
from tests.known import load

CRITERIA = [lp.Discounted(0.9), lp.FiniteHorizon(3, 0.9, {0: 2.0}), lp.Average(), lp.Total()]


def problem(criterion, sense, is_constrained):
    """Shuffled pairs, rewards on transitions, and except under Average a terminal state."""
    rng = np.random.default_rng(3)
    n = 3 if criterion == lp.Average() else 4
    order, P = rng.permutation(6), sp.csr_array(rng.dirichlet(np.ones(n), 6))
    terminal = {3: 1.5} if n == 4 else None
    mdp = lp.MDP.from_pairs(order // 2, order % 2, P, np.zeros(6), sense=sense, terminal=terminal)
    mdp, cost = replace(mdp, transition_reward=rng.normal(size=P.nnz)), rng.random(6)
    if not is_constrained:
        return mdp, {}
    caps = lp.frontier(mdp, criterion, cost).points.bound
    return mdp, {"constraints": {"cap": lp.Expected(cost) <= 0.3 * caps.min() + 0.7 * caps.max()}}


def every(test):
    test = pytest.mark.parametrize("criterion", CRITERIA)(test)
    kinds = [("max", False), ("min", False), ("max", True), ("min", True)]
    return pytest.mark.parametrize(("sense", "is_constrained"), kinds)(test)


@every
def test_the_policy_is_optimal_inside_each_reward_range_and_not_outside(
    criterion, sense, is_constrained
):
    mdp, options = problem(criterion, sense, is_constrained)
    solution = lp.solve(mdp, criterion, **options)

    def regret(pair, reward):
        best = lp.resolve(solution, reward={pair: reward})
        own = lp.evaluate(best.mdp, criterion, solution.policy)
        if criterion == lp.Average() or is_constrained:
            return abs(best.objective - own.objective)
        return np.abs(best.value_array - own.value_array).max()

    for pair, (now, *ends) in lp.sensitivity(solution).reward_ranges().iterrows():
        assert ends[0] <= now <= ends[1]
        for side, end in zip((-1, 1), ends, strict=True):
            assert regret(pair, np.clip(end, -1e3, 1e3)) < 1e-6
            assert np.isinf(end) or regret(pair, end + side * 0.01) > 1e-6


def assert_derivatives_match(mdp, criterion, options):
    def objective(entry, step):
        P = mdp.P.copy()
        P.data[entry] += step
        P = sp.csr_array(P / P.sum(axis=1)[:, None])
        return lp.solve(replace(mdp, P=P), criterion, **options).objective

    found = lp.sensitivity(lp.solve(mdp, criterion, **options)).transition_derivatives
    slopes = [(objective(k, 1e-5) - objective(k, -1e-5)) / 2e-5 for k in range(0, len(found), 2)]
    assert found.iloc[::2].tolist() == pytest.approx(slopes, abs=1e-5)
    assert np.abs(slopes).max() > 0.01


@every
def test_transition_derivatives_are_difference_quotients(criterion, sense, is_constrained):
    mdp, options = problem(criterion, sense, is_constrained)
    assert_derivatives_match(mdp, criterion, options)


def test_derivatives_see_which_recurrent_class_is_entered():
    P = np.array([[0.5, 0.2, 0.3], [0, 1, 0], [0, 0, 1]])
    mdp = lp.MDP.from_pairs([0, 1, 2], [0, 0, 0], P, [9, 1, 4])
    assert_derivatives_match(mdp, lp.Average(), {})


@every
def test_an_advantage_prices_forcing_its_action(criterion, sense, is_constrained):
    mdp, options = problem(criterion, sense, is_constrained)
    solution = lp.solve(mdp, criterion, **options)
    advantages = lp.sensitivity(solution).advantages.to_numpy()
    played = solution.occupancy_array.ravel() > 0
    assert np.abs(advantages[played]).max() < 1e-9
    for i in np.flatnonzero(~played)[:3]:
        unit = np.eye(len(played))[i].reshape(solution.occupancy_array.shape)
        forced = {**options.get("constraints", {}), "force": lp.Expected(unit) >= 1e-4}
        change = lp.solve(mdp, criterion, constraints=forced).objective - solution.objective
        assert advantages[i] == pytest.approx(change / 1e-4, abs=1e-5)


def test_staying_for_ever_limits_a_range_under_total_reward():
    P = np.array([[1.0, 0], [0, 1]])
    mdp = lp.MDP.from_pairs([0, 0], ["stay", "leave"], P, [0, 2])
    ranges = lp.sensitivity(lp.solve(mdp, lp.Total())).reward_ranges()
    assert ranges.to_numpy().tolist() == [[0, -np.inf, 0], [2, 0, np.inf]]


def test_what_has_no_sensitivity_says_so():
    mdp, criterion, _ = load("hillier_maintenance_constrained")
    solution = lp.solve(mdp, criterion)
    with pytest.raises(lp.ModelError, match="optimal solution"):
        lp.sensitivity(lp.evaluate(mdp, criterion, solution.policy))
    with pytest.raises(lp.ModelError, match="no constraint 'cap'"):
        lp.resolve(solution, bounds={"cap": 1})
    limits = {"cap": lp.Expected({("3", "replace"): 1}) <= 0.08}
    with pytest.raises(lp.UnsupportedError, match="integers"):
        lp.sensitivity(lp.solve(mdp, criterion, constraints=limits, deterministic=True))
