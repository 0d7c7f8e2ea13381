import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog

import lpmdp as lp
from benchmarks import offline_designs as designs
from benchmarks.offline_designs import RIVER, logged
from benchmarks.offline_designs import RIVER_CRITERION as CRITERION
from lpmdp import data, offline

DRAWS = np.array([[200, 100], [100, 100], [100, 100], [100, 5], [5, 100]])
BASELINE = np.tile([0.6, 0.4], (5, 1))
BEST = 4.091968


def exact_fit(mdp, draws):
    """A fit whose frequencies are the true probabilities."""
    blank = data.fit(mdp, mdp.P.astype(bool).astype(float))
    counts = mdp.P.data * np.repeat(mdp.over_pairs(draws), np.diff(mdp.P.indptr))
    return blank.with_counts(counts.round(9), unseen="placeholder")


FIT = exact_fit(RIVER, DRAWS)

LEARNERS = {
    "plug-in": (lambda f, c, **o: offline.fitted_q_iteration(f, c, **o), BEST),
    "support": (lambda f, c, **o: offline.behaviour_support(f, c, **o), 2.833717),
    "little support": (
        lambda f, c, **o: offline.behaviour_support(f, c, min_count=101, **o),
        0.348837,
    ),
    "well supported": (lambda f, c, **o: offline.well_supported(f, c, **o), 3.291458),
    "SPIBB": (lambda f, c, **o: offline.spibb(f, BASELINE, c, **o), 2.103299),
    "relaxed": (lambda f, c, **o: offline.spibb(f, BASELINE, c, variant="relaxed", **o), 3.141153),
    "soft": (
        lambda f, c, **o: offline.spibb(f, BASELINE, c, variant="soft", budget=0.5, **o),
        2.553284,
    ),
    "penalised": (lambda f, c, **o: offline.penalised_planning(f, c, **o), -12.722087),
    "heuristic": (lambda f, c, **o: offline.penalised_planning(f, c, penalty=1, **o), 2.666100),
}


@pytest.mark.parametrize("name", LEARNERS)
def test_reference_values_by_iteration_and_by_lp(name):
    learn, expected = LEARNERS[name]
    learned = pickle.loads(pickle.dumps(learn(FIT, CRITERION)))
    assert learned.objective == pytest.approx(expected, abs=1e-5)
    assert learned.build().solve("simplex").objective == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("name", LEARNERS)
def test_costs_mirror_rewards(name):
    learn, expected = LEARNERS[name]
    costs = exact_fit(RIVER.with_reward(-RIVER.reward, sense="min"), DRAWS)
    assert learn(costs, CRITERION).objective == pytest.approx(-expected, abs=1e-5)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", sorted(set(LEARNERS) - {"well supported"}))
def test_lp_equals_iteration_with_unseen_pairs(name, seed):
    rng = np.random.default_rng(seed)
    fit = exact_fit(RIVER, rng.choice([0, 0, 5, 200], (5, 2)))
    criterion = lp.FiniteHorizon(4, terminal_reward=np.arange(5)) if seed == 2 else CRITERION
    learned = LEARNERS[name][0](fit, criterion)
    assert learned.build().solve("simplex").objective == pytest.approx(learned.objective, abs=1e-7)


@pytest.mark.parametrize("least", [10, 101])
@pytest.mark.parametrize("shift", [0, -3])
def test_support_filter_equals_its_recursion_and_the_relaxed_flow_lp(least, shift):
    P, reward = RIVER.P.toarray(), RIVER.reward
    z = RIVER.over_pairs(DRAWS) >= least
    q = np.zeros(10)
    for _ in range(400):
        q = reward + 0.9 * P @ pd.Series(z * q).groupby(RIVER.pair_state).max()
    recursion = pd.Series(z * q).groupby(RIVER.pair_state).max().mean()
    flow = np.eye(5)[RIVER.pair_state] - 0.9 * P
    assert -linprog(-reward[z], flow[z].T, np.full(5, 0.2)).fun == pytest.approx(recursion)
    fit = exact_fit(RIVER.with_reward(reward + shift), DRAWS)
    for route in (
        {"solver": "policy-iteration"},
        {"solver": "value-iteration"},
        {"form": "primal"},
    ):
        found = offline.behaviour_support(fit, CRITERION, min_count=least, **route)
        assert found.objective == pytest.approx(recursion + 10 * shift)
    assert found.unsupported.tolist() == ([] if least == 10 else [1, 2, 3, 4])


def test_support_by_share_and_its_policy():
    found = offline.behaviour_support(FIT, CRITERION, min_count=0, min_share=10 / 910)
    assert found.policy.actions.tolist() == [0, 0, 0, 0, 1]


@pytest.mark.parametrize(("allowance", "value"), [(0, 2.833717), (0.02, 3.016813), (1, BEST)])
def test_well_supported_values(allowance, value):
    found = offline.well_supported(FIT, CRITERION, allowance=allowance)
    assert found.objective == pytest.approx(value, abs=1e-5)


def test_no_policy_may_be_well_supported():
    with pytest.raises(lp.InfeasibleError, match="unsupported"):
        offline.well_supported(FIT, CRITERION, allowance=0, min_count=101)


def test_concentrability_values():
    optimal = lp.solve(RIVER, CRITERION)
    assert offline.overlap(FIT, optimal, CRITERION).concentrability == pytest.approx(28.514126)
    assert offline.concentrability(FIT, CRITERION).max() == pytest.approx(59.015035)
    covered = offline.best_covered(FIT, CRITERION, 0.9 * optimal.objective)
    assert covered.concentrability == pytest.approx(16.8794, abs=1e-5)
    assert offline.overlap(FIT, covered, CRITERION).concentrability == pytest.approx(16.8794)
    with pytest.raises(lp.InfeasibleError, match="Ease the target"):
        offline.best_covered(FIT, CRITERION, 5)


def test_support_filter_avoids_the_rare_state_trap():
    mdp, runs, rng = designs.rare_state(), 80, np.random.default_rng(0)
    right = np.zeros(2)
    for _ in range(runs):
        fit = data.fit(logged(mdp, lp.Policy.uniform(mdp), 200, 2, rng), unseen="placeholder")
        for i, learn in enumerate((offline.fitted_q_iteration, offline.behaviour_support)):
            right[i] += learn(fit, CRITERION).policy.actions["start"] == "safe"
    assert right[0] / runs == pytest.approx(0.606, abs=3 * 0.49 / runs**0.5)
    assert right[1] == runs


@pytest.mark.parametrize("declared", [True, False])
@pytest.mark.parametrize("learn", [offline.robust_planning, offline.penalised_planning])
def test_pessimistic_objectives_bound_the_truth_and_close_on_it(learn, declared):
    gaps = []
    for episodes in (3, 100, 10_000):
        log = logged(RIVER, BASELINE, episodes, 20, rng=episodes)
        fit = (
            data.fit(RIVER, log, unseen="placeholder")
            if declared
            else data.fit(log, reward_range=(0, 1), unseen="placeholder")
        )
        found = learn(fit, CRITERION, initial={0: 1})
        truth = lp.evaluate(RIVER, CRITERION, found.policy, initial={0: 1}).objective
        gaps.append(truth - found.objective)
    assert min(gaps) > 0
    assert gaps[2] < gaps[1] / 3


def test_robust_lp_equals_robust_iteration():
    found = offline.robust_planning(FIT, CRITERION, kind="l1")
    assert found.build("primal").solve().objective == pytest.approx(found.objective)


def test_learners_keep_to_logged_actions_on_a_log_with_text_labels():
    mdp = lp.models.forest()
    habit = {0: {"wait": 0.5, "cut": 0.5}, 1: "wait", 2: "cut"}
    log = logged(mdp, habit, 5, 20, rng=0)
    clone = offline.behaviour_cloning(log)
    learnt = [
        clone,
        offline.fitted_q_iteration(log, CRITERION),
        offline.behaviour_support(log, CRITERION, min_count=1000),
        offline.spibb(log, clone, CRITERION),
        offline.robust_planning(log, CRITERION, reward_range=(0, 4)),
        offline.penalised_planning(log, CRITERION, reward_range=(0, 4)),
    ]
    assert all(offline.overlap(log, each, CRITERION).identified for each in learnt)
    frequency = log.to_frame().query("state == 0")["action"].eq("cut").mean()
    assert clone.policy.probabilities[0, "cut"] == pytest.approx(frequency)


def test_a_total_with_costs_asks_what_the_unknown_is_worth():
    table = {"state": ["a", "a"], "action": [0, 1], "cost": [5, 1], "next_state": ["end", "b"]}
    frame = pd.DataFrame(table).assign(episode=[0, 1], terminated=[True, False])
    log = data.Trajectories.from_frame(frame)
    with pytest.raises(lp.UnsupportedError, match="unknown_value"):
        offline.fitted_q_iteration(log, lp.Total())
    assert offline.fitted_q_iteration(log, lp.Total(), unknown_value=9).objective == 5


@pytest.mark.parametrize("criterion", [lp.Discounted(0.5), lp.FiniteHorizon(3)])
def test_regression_on_a_full_basis_equals_the_table(criterion):
    tree = pytest.importorskip("sklearn.tree").DecisionTreeRegressor()
    log = logged(RIVER, BASELINE, 100, 10, rng=0)
    table = offline.fitted_q_iteration(log, criterion)
    for options in ({"regressor": tree}, {"basis": data.Polynomial(4)}):
        found = offline.fitted_q_iteration(log, criterion, **options)
        value = offline.model_based(log, found, criterion).estimate
        assert value == pytest.approx(table.objective)
        again = offline.fitted_q_evaluation(log, found, criterion, **options).estimate
        assert again == pytest.approx(value, rel=3e-3)


@pytest.mark.parametrize("sense", ["max", "min"])
def test_continuous_states(sense):
    linear = pytest.importorskip("sklearn.linear_model").LinearRegression()
    log = replace(designs.drifting_series(20_000, np.random.default_rng(0)), sense=sense)
    for options in ({}, {"regressor": linear}):
        found = offline.fitted_q_iteration(log, lp.Discounted(0.6), **options)
        assert found.policy([-0.5, 0, 0.5]).tolist() == [int(sense == "max")] * 3
        value = offline.fitted_q_evaluation(log, found, lp.Discounted(0.6), initial=[0], **options)
        assert value.estimate == pytest.approx(0.214286 * (sense == "max"), abs=0.04)
    clone = offline.behaviour_cloning(log).policy(np.zeros((1, 1)))
    assert clone.iloc[0].tolist() == pytest.approx([0.5, 0.5], abs=0.02)


def test_divergence_is_an_error():
    table = {"state": [1.0, 1.1], "action": 0, "reward": [0, 1], "next_state": [1.0, 9.0]}
    log = data.Trajectories.from_frame(pd.DataFrame(table).assign(episode=[0, 1]))
    with pytest.raises(lp.SolveError, match="diverge"):
        offline.fitted_q_iteration(log, CRITERION)


@pytest.mark.parametrize("variant", ["standard", "relaxed", "soft"])
def test_spibb_iterates_under_a_total(variant):
    mdp = RIVER.stop_at({2: 1.5})
    fit = exact_fit(mdp, DRAWS)
    found = offline.spibb(fit, BASELINE, lp.Total(), variant=variant, budget=0.2)
    assert found.solution.solver.method == "policy-iteration"
    assert found.objective > lp.evaluate(mdp, lp.Total(), BASELINE).objective
    assert found.build().solve("simplex").objective == pytest.approx(found.objective)


def test_robust_planning_explains_an_infinite_total():
    frame = pd.DataFrame({"episode": range(9), "state": "a", "action": "go", "cost": 1.0})
    log = data.Trajectories.from_frame(frame.assign(next_state="end", terminated=True))
    with pytest.raises(lp.UnboundedError, match="worst total is infinite"):
        offline.robust_planning(log, lp.Total(), reward_range=(0, 1))
