"""Tiny random models against exact enumeration of their policies."""

import os
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lpmdp as lp
from tests.exact import tiny_models

pytestmark = pytest.mark.filterwarnings("ignore::lpmdp.NumericalWarning")
seeded = settings(max_examples=int(os.environ.get("EXAMPLES", 60)), derandomize=True, deadline=None)
forms = st.sampled_from([None, None, "primal", "dual"])
ordinary_models = tiny_models(weights=[1, 2, 3])


def assert_within_bound(found, exact, solution):
    error = max(abs(Fraction(a) - b) for a, b in zip(found, exact, strict=True))
    assert error <= solution.certificate.error + 1e-60
    assert error <= 1e-6 * max(1, *map(abs, exact))


@seeded
@given(tiny_models(), st.sampled_from(["0", "0.5", "0.9", "0.999", "0.99999999"]), forms)
def test_discounted(model, discount, form):
    solution = lp.solve(model.mdp(), lp.Discounted(float(discount)), form=form)
    exact = model.optimum(lambda policy: model.discounted(policy, Fraction(discount)))
    assert_within_bound(solution.values, exact, solution)
    earned = model.discounted(solution.policy.choice, Fraction(discount))
    assert_within_bound(solution.values, earned, solution)


@seeded
@given(tiny_models(), st.integers(1, 5), st.sampled_from(["1", "0.9"]), forms)
def test_finite_horizon(model, horizon, discount, form):
    criterion = lp.FiniteHorizon(horizon, float(discount))
    solution = lp.solve(model.mdp(), criterion, form=form)
    exact = model.finite(horizon, Fraction(discount))
    assert_within_bound(solution.values, exact, solution)
    earned = lp.evaluate(model.mdp(), criterion, solution.policy)
    assert list(earned.values) == pytest.approx(list(solution.values), abs=1e-9)


@seeded
@given(tiny_models(), forms)
def test_average(model, form):
    solution = lp.solve(model.mdp(), lp.Average(), form=form)
    assert_within_bound(solution.gain, model.optimum(model.gain), solution)
    assert_within_bound(solution.gain, model.gain(solution.policy.choice), solution)


@seeded
@given(ordinary_models)
def test_bias_is_the_policys_own_and_the_policy_is_greedy_for_it(model):
    model.terminal = dict.fromkeys(model.terminal, 0)
    solution = lp.solve(model.mdp(), lp.Average())
    nearer = model.discounted(solution.policy.choice, 1 - Fraction(1, 10**30))
    bias = [v - g * 10**30 for v, g in zip(nearer, model.gain(solution.policy.choice), strict=True)]
    assert list(solution.values) == pytest.approx(list(map(float, bias)), abs=1e-8)
    assert solution.certificate.bellman_residual < 1e-8


@seeded
@given(tiny_models(), forms)
def test_total(model, form):
    exact = model.optimum(model.total)
    try:
        solution = lp.solve(model.mdp(), lp.Total(), form=form)
    except lp.UnboundedError:
        # Refusing is right only if some policy with endless rewards is as good as any.
        assert any(
            model.cycles_with_rewards(policy)
            and any(abs(a - b) < 2000 for a, b in zip(model.total(policy), exact, strict=True))
            for policy in model.policies()
        )
        return
    assert_within_bound(solution.values, exact, solution)
    assert_within_bound(solution.values, model.total(solution.policy.choice), solution)
    assert not model.cycles_with_rewards(solution.policy.choice)


@seeded
@given(
    ordinary_models,
    st.sampled_from([lp.Discounted(0.9), lp.FiniteHorizon(3, 0.9), lp.Average(), lp.Total()]),
    st.sampled_from(["primal", "dual"]),
    st.sampled_from([None, "simplex"]),
)
def test_the_lp_itself_has_the_optimal_objective(model, criterion, form, solver):
    try:
        solution = lp.build(model.mdp(), criterion, form).solve(solver)
    except lp.UnboundedError:
        assert criterion == lp.Total()
        return
    assert solution.solver.status == "optimal"
    assert np.isclose(solution.solver.objective, solution.objective, rtol=1e-7, atol=1e-6)
