"""Models on which floats run out of digits, or policy iteration would creep."""

from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse as sp

import lpmdp as lp
from tests.exact import solve_linear


def model(rows, **options):
    """From (state, action, {next_state: probability}, reward), with integer states."""
    flat = [(s, a, t, p, r) for s, a, moves, r in rows for t, p in moves.items()]
    s, a, t, p, r = map(np.array, zip(*flat, strict=True))
    labels = {"states": range(max(s.max(), t.max()) + 1), "actions": range(a.max() + 1)}
    return lp.MDP.from_transitions(s, a, t, p, r, **labels, **options)


@pytest.mark.parametrize("length", [60, 140, 300])
def test_a_long_streak_with_choices_matches_its_recursion(length):
    offers = [(0.5, 1.0), (0.6, 1.5)]
    rows = [
        (s, a, {s + 1: p, 0: 1 - p}, c) for s in range(length) for a, (p, c) in enumerate(offers)
    ]
    # The cost of first reaching s + 1 is (cost of reaching s + c) / p, at its best.
    exact, actions = Fraction(0), []
    for _ in range(length):
        costs = [(exact + Fraction(c)) / Fraction(p) for p, c in offers]
        exact = min(costs)
        actions.append(costs.index(exact))
    solution = lp.solve(model(rows, sense="min"), lp.Total())
    assert abs(Fraction(solution.values[0]) - exact) <= solution.certificate.error <= 1e-9 * exact
    assert solution.policy.actions.tolist() == actions


@pytest.mark.parametrize("depth", [25, 60])
def test_two_deep_wells_with_choices_admit_no_better_single_switch(depth):
    rng, n = np.random.default_rng(depth), 2 * depth
    inward, reward = rng.choice([0.1, 0.12, 0.15], (n, 2)), rng.random((n, 2))
    up = np.where(np.arange(n)[:, None] < depth, inward, 1 - inward)

    def gain(actions):
        p = up[np.arange(n), actions]
        share = np.cumprod(np.r_[1, p[:-1] / (1 - p[1:])])  # detailed balance
        return share @ reward[np.arange(n), actions] / share.sum()

    rows = [
        (s, a, {min(s + 1, n - 1): up[s, a], max(s - 1, 0): 1 - up[s, a]}, reward[s, a])
        for s in range(n)
        for a in range(2)
    ]
    solution = lp.solve(model(rows), lp.Average())
    actions = solution.policy.actions.to_numpy()
    assert solution.objective == pytest.approx(gain(actions), abs=1e-12)
    assert max(gain(actions ^ (np.arange(n) == s)) for s in range(n)) <= solution.objective + 1e-12
    assert solution.certificate.error < 1e-9


@pytest.mark.parametrize("exit_chance", [1e-9, 1e-15])
def test_a_rare_exit_from_a_large_random_model_is_not_lost(exit_chance):
    P = sp.hstack([lp.models.random_mdp(1200, 1, 10).P, sp.csr_array((1200, 1))], format="lil")
    P[0, 1200] = exit_chance
    mdp = lp.MDP.from_pairs(range(1200), [0] * 1200, P, np.zeros(1200), terminal={1200: 1})
    assert lp.solve(mdp, lp.Total()).values.to_numpy() == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize("seed", range(3))
def test_on_a_frozen_lake_the_policy_earns_the_value_without_loitering(seed):
    lake = lp.models.grid_world(50, slip=0.2).with_reward(0, sense="max")
    holes = np.flatnonzero(np.random.default_rng(seed).random(2499) < 0.1)
    mdp = lake.stop_at({lake.states[s]: 0 for s in holes[holes > 0]} | {lake.states[-1]: 1})
    solution = lp.solve(mdp, lp.Total())
    earned = lp.evaluate(mdp, lp.Total(), solution.policy)
    assert np.abs(earned.values - solution.values).max() <= 1e-9
    assert solution.certificate.error <= 1e-9
    assert solution.occupancy[np.isfinite].sum() < 1e13


def test_a_paying_cycle_is_found_beside_huge_values():
    rows = [(0, 0, {2: 1}, 1e16), (0, 1, {1: 1}, 1), (1, 0, {0: 1}, 0)]
    with pytest.raises(lp.UnboundedError, match="infinite"):
        lp.solve(model(rows), lp.Total())


@pytest.mark.parametrize("criterion", [lp.Total(), lp.Average(), lp.Discounted(0.9999)])
@pytest.mark.parametrize("solver", [None, "policy-iteration"])
def test_a_distant_reward_is_reached_in_few_rounds(criterion, solver):
    n = 3000
    rows = [(s, a, {s + a: 1}, 0) for s in range(n) for a in range(2)]
    rows.append((n, 0, {n + isinstance(criterion, lp.Total): 1}, 1))
    solution = lp.solve(model(rows), criterion, solver=solver)
    assert (solution.policy.actions[:n] == 1).all()
    assert solution.solver.iterations < 100


def test_a_discount_within_1e_13_of_1_keeps_its_digits():
    discount, forest = 1 - 2.0**-44, lp.models.forest()
    with pytest.warns(lp.NumericalWarning):
        solution = lp.solve(forest, lp.Discounted(discount))
    waiting = [[Fraction(round(10 * p), 10) for p in row] for row in forest.P.toarray()[::2]]
    system = [
        [(s == t) - Fraction(discount) * p for t, p in enumerate(row)] + [forest.reward[2 * s]]
        for s, row in enumerate(waiting)
    ]
    assert solution.values.tolist() == pytest.approx(solve_linear(system), rel=1e-13)


def test_screened_backward_induction_equals_the_plain_recursion():
    mdp = lp.models.random_mdp(3000, 8, 10)
    values = np.zeros(3000)
    for _ in range(20):
        q = (mdp.reward + mdp.P @ values).reshape(3000, 8)
        values = q.max(axis=1)
    solution = lp.solve(mdp, lp.FiniteHorizon(20))
    assert np.abs(solution.values - values).max() <= solution.certificate.error < 1e-10
    assert np.array_equal(solution.policy.actions, q.argmax(axis=1))


@pytest.mark.parametrize("chance", [1e-12, 1e-19])
def test_a_rare_move_to_a_better_class_is_taken(chance):
    rows = [(0, 0, {2: 1}, 0), (1, 0, {1: 1}, 2), (2, 0, {2: 1}, 1)]
    rows += [(2, 1, {0: 1 - chance, 1: chance}, 0), (3, 0, {3: 1}, 0)]
    solution = lp.solve(model(rows), lp.Average())
    assert solution.gain.tolist() == pytest.approx([2, 2, 2, 0], abs=1e-12)
    assert solution.policy.actions[2] == 1


@pytest.mark.parametrize("is_mirrored", [False, True])
def test_a_shallow_trap_does_not_hide_where_a_long_chain_settles(is_mirrored):
    n, s = 2001, np.arange(2001)
    up = np.where(s < 1500, 0.7, 0.3)
    up[:5], up[5:10] = 0.99, 0.01
    up = 1 - up[::-1] if is_mirrored else up
    P = np.diag(up[:-1], 1) + np.diag(1 - up[1:], -1)
    mdp = lp.MDP.from_pairs(s, 0 * s, P + np.diag(1 - P.sum(axis=1)).round(12), s / n)
    height = np.append(0, np.cumsum(np.log(up[:-1] / (1 - up[1:]))))  # by detailed balance
    expected = np.average(s / n, weights=np.exp(height - height.max()))
    assert lp.solve(mdp, lp.Average()).objective == pytest.approx(expected, rel=1e-9)
