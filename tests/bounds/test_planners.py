import numpy as np
import pytest

import lpmdp as lp
from lpmdp import bounds, data
from lpmdp.bounds.planners import first_within

RIVER, CRITERION = lp.models.river(), lp.Discounted(0.9)
BEST = lp.solve(RIVER, CRITERION)


def test_the_conservative_rule_takes_the_first_action_within_the_threshold():
    assert first_within(BEST, 0.6).actions.tolist() == [0, 0, 0, 1, 1]
    costs = lp.solve(RIVER.with_reward(-RIVER.reward, sense="min"), CRITERION)
    assert first_within(costs, 0.6).actions.tolist() == [0, 0, 0, 1, 1]


def test_the_stated_sample_size_earns_the_stated_loss():
    n = bounds.planner_sample_size(RIVER, CRITERION, 1.0)
    assert n == pytest.approx(1.0e7, rel=0.05)
    enough, short = (
        bounds.perturbed_plan(RIVER, CRITERION, 1.0, draws=d, rng=0) for d in (n, n - 1)
    )
    assert enough.loss_bound <= 1 < short.loss_bound
    assert enough.policy.actions.equals(BEST.policy.actions)
    few = bounds.perturbed_plan(RIVER, CRITERION, 1.0, draws=100, rng=0)
    assert few.loss_bound is None
    assert "at least" in few.reason


def test_noise_breaks_ties_at_random_and_is_not_reported():
    tied = lp.MDP.from_pairs([0, 0], ["a", "b"], [[1], [1]], [1, 1])
    fit = data.sample(tied, 1)
    plans = [bounds.perturbed_plan(fit, CRITERION, 1e-3, rng=seed) for seed in range(12)]
    assert {plan.policy.actions[0] for plan in plans} == {"a", "b"}
    assert [plan.solution.objective for plan in plans] == pytest.approx([10] * 12, 1e-12)
    assert bounds.conservative_plan(fit, CRITERION, 1e-3, rng=0).policy.actions[0] == "a"


@pytest.mark.parametrize("planner", [bounds.perturbed_plan, bounds.conservative_plan])
def test_planners_learn_from_a_simulator_alone(planner):
    P = RIVER.P.toarray()
    blank = lp.MDP.from_pairs(
        RIVER.pair_state, RIVER.pair_action, np.eye(5)[[0] * 10], RIVER.reward
    )

    def simulator(state, action, draws, rng):
        return rng.choice(5, draws, p=P[2 * state + action])

    plan = planner(blank, CRITERION, 0.1, draws=5000, simulator=simulator, rng=0)
    assert plan.fit.support == "all"
    assert (BEST.values - lp.evaluate(RIVER, CRITERION, plan.policy).values).max() <= 0.1
    found = bounds.value_interval(plan.fit, plan.solution)
    assert found.low < BEST.objective < found.high
