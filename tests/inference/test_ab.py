import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import lpmdp as lp
from benchmarks.inference_designs import CRITERION, log_of, two_examples
from lpmdp import data, inference, models
from lpmdp.data import Trajectories

NOISE = np.random.default_rng(0).normal(size=201)
COIN = np.random.default_rng(1).integers(2, size=(1, 200))


def two_states(steps, effect=0.1, rng=0):
    up = 0.3 + 0.3 * np.arange(2)[:, None] + effect * np.arange(2)
    P = np.stack([1 - up, up], axis=-1).reshape(4, 2)
    mdp = lp.MDP.from_pairs([0, 0, 1, 1], [0, 1, 0, 1], P, [0, 0, 1, 1])
    return lp.simulate(mdp, lp.Policy.uniform(mdp), episodes=1, steps=steps, rng=rng)


def test_intervals_cover_the_closed_form():
    logs = (Trajectories.from_frame(two_states(400, rng=seed)) for seed in range(200))
    intervals = [inference.ab_test(log, CRITERION).confidence_interval(0.9) for log in logs]
    covered = np.mean([low < 0.182927 < high for low, high in intervals])
    assert covered == pytest.approx(0.9, abs=3 * np.sqrt(0.09 / 200))


@pytest.mark.parametrize("n_states", [4, 20])
def test_one_hot_values_are_those_of_the_counted_model(n_states):
    rng = np.random.default_rng(0)
    pairs = np.arange(2 * n_states)
    P = rng.dirichlet(np.ones(n_states + 1), len(pairs))
    mdp = lp.MDP.from_pairs(
        pairs // 2, pairs % 2, P, rng.random(len(pairs)), terminal={n_states: 5}
    )
    start = ~mdp.is_terminal / n_states
    frame = lp.simulate(mdp, lp.Policy.uniform(mdp), episodes=400, steps=30, initial=start, rng=rng)
    weights = rng.dirichlet(np.ones(n_states))
    result = inference.ab_test(Trajectories.from_frame(frame), CRITERION, reference=[*weights, 0])
    for action, rows in frame.groupby("action"):
        moves = pd.crosstab(rows.state, rows.next_state, normalize="index").to_numpy()
        reward = rows.groupby("state").reward.mean() + 0.6 * 5 * moves[:, -1]
        values = np.linalg.solve(np.eye(n_states) - 0.6 * moves[:, :-1], reward)
        assert result.values[action] == pytest.approx(weights @ values)


def test_the_error_equals_that_of_the_full_published_system():
    log = two_examples(np.random.default_rng(0), 0.1, carryover=True)
    result = inference.ab_test(log, CRITERION, reference=[0.3])

    def xi(states, action):
        powers = states ** np.arange(3)
        return np.hstack([powers * (action == 0), powers * (action == 1)])

    now, estimate, scores = xi(log.state, log.action[:, None]), 0, 0
    for action, sign in ((0, -1), (1, 1)):
        difference, u = now - 0.6 * xi(log.next_state, action), xi(0.3, action)
        beta = np.linalg.solve(now.T @ difference, now.T @ log.reward)
        estimate += sign * u @ beta
        weights = now @ np.linalg.solve(difference.T @ now, u)
        scores += sign * weights * (log.reward - difference @ beta)
    assert result.estimate == pytest.approx(estimate)
    assert result.standard_error == pytest.approx(np.linalg.norm(scores))
    assert pickle.loads(pickle.dumps(result)).pvalue == pytest.approx(
        stats.norm.sf(result.statistic)
    )


def test_labels_and_costs_keep_the_direction():
    frame = two_states(3000)
    plain = inference.ab_test(Trajectories.from_frame(frame), CRITERION)
    assert plain.reject
    for names in ({0: "A", 1: "B"}, {0: False, 1: True}, {0: "Control", 1: "Treatment"}):
        log = Trajectories.from_frame(frame.assign(action=frame.action.map(names)))
        assert inference.ab_test(log, CRITERION).statistic == pytest.approx(plain.statistic)
    frame = frame.assign(action=frame.action.map({0: "old", 1: "new"}))
    costs = Trajectories.from_frame(frame.rename(columns={"reward": "cost"}))
    with pytest.raises(lp.DataError, match="Say which is the treatment"):
        inference.ab_test(costs, CRITERION)
    result = inference.ab_test(costs, CRITERION, treatment="new")
    assert (result.estimate, -result.statistic) == pytest.approx((plain.estimate, plain.statistic))
    assert "'new' is not shown to be better than action 'old'" in repr(result)
    for alternative, factor in (("worse", 1), ("two-sided", 2)):
        other = inference.ab_test(costs, CRITERION, control="old", alternative=alternative)
        assert other.pvalue == pytest.approx(factor * plain.pvalue)


def test_forms_of_a_reference_agree():
    log = two_examples(np.random.default_rng(0), 0.1, carryover=True)
    forms = "observed", log.state, pd.DataFrame({"x": 1, "s0": log.state[:, 0]})
    forms += (stats.norm(log.state.mean(), log.state.std()),)
    found = [inference.ab_test(log, CRITERION, reference=form, rng=0).estimate for form in forms]
    assert found == pytest.approx([found[0]] * 4, abs=0.002)


def test_cross_validation_finds_curvature_and_smoothness():
    rng = np.random.default_rng(0)
    states, actions = rng.uniform(-2, 2, 3001), rng.integers(2, size=(1, 3000))
    for signal, fitting in ((states, "Polynomial(1)"), (np.sin(3 * states), "Spline(5 knots)")):
        log = log_of(states, actions, signal[:-1] + rng.normal(size=3000))
        candidates = [data.Polynomial(0), data.Polynomial(1), data.Spline(5)]
        result = inference.ab_test(log, CRITERION, reference="observed", basis=candidates, rng=0)
        assert repr(result.basis) == result.basis_scores.idxmin() == fitting


@pytest.mark.parametrize(
    ("log", "options", "message"),
    [
        (log_of(NOISE, COIN, NOISE[1:]), {"reference": None}, "need a reference"),
        (log_of(NOISE, COIN * 0), {}, "Only action 0"),
        (log_of(NOISE, COIN, 7.0), {}, "no noise"),
        (log_of(NOISE[:21], COIN[:, :20]), {}, "needs at least 15"),
        (log_of(NOISE[:21], COIN[:, :20]), {"basis": "cv"}, "No candidate basis"),
        (log_of(np.c_[NOISE, 2 * NOISE], COIN), {}, "design is singular"),
        (log_of(np.r_[COIN[0], 0], COIN), {}, "Action 0 is never taken in state 1"),
        (log_of(np.arange(201) < 5, COIN, NOISE[1:]), {"reference": None}, "fewer than 10 times"),
        (log_of(NOISE > 0, COIN), {"reference": {"x": 1}}, "weight to state 'x'"),
        (log_of(NOISE > 0, COIN), {"reference": [0.5, 0.6]}, "sum to 1.1"),
        (log_of(NOISE, COIN), {"treatment": 2}, "never takes action 2"),
        (log_of(NOISE, COIN), {"treatment": 1, "control": 1}, "which other one"),
        (log_of(NOISE, COIN), {"criterion": lp.Average()}, "discounted values"),
    ],
)
def test_no_number_without_grounds(log, options, message):
    with pytest.raises(lp.LpmdpError, match=message):
        inference.ab_test(log, **{"criterion": CRITERION, "reference": "observed"} | options)


def test_the_tiger_s_safe_door_pays_its_prize():
    solution = lp.solve(models.tiger(), lp.Discounted(0.95))
    assert solution.objective == pytest.approx(10)
    assert solution.policy.actions.to_dict()["left", "right"] == "open left"


def test_a_payment_at_the_horizon_is_no_part_of_a_discounted_value():
    mdp = lp.models.river()
    options = {"episodes": 200, "steps": 10, "terminal_reward": np.full(5, 100), "rng": 0}
    frame = lp.simulate(mdp, lp.Policy.uniform(mdp), **options)
    paid, unpaid = (
        inference.ab_test(Trajectories.from_frame(f), CRITERION).estimate
        for f in (frame, frame.drop(columns="terminal_value"))
    )
    assert paid == unpaid
