from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import lpmdp as lp
from benchmarks import offline_designs as designs
from benchmarks.offline_designs import CIRCLE_TARGET, CIRCLE_VALUE, RIVER, UNIFORM, logged
from benchmarks.offline_studies import circle_study, series_study
from lpmdp import data, offline

CRITERION, COIN = designs.CIRCLE_CRITERION, np.full((3, 2), 0.5)
EXACT = designs.circle_nuisances()


def population():
    """Sixty one-step episodes with the circle's exact frequencies."""
    table = designs.circle().to_frame()
    rows = table.loc[table.index.repeat((10 * table.pop("probability")).round().astype(int))]
    return data.Trajectories.from_frame(rows.assign(episode=np.arange(60)))


def orders(nuisances):
    options = {"order": 3, "folds": 1, "initial": UNIFORM, "nuisances": nuisances}
    return offline.debiased(population(), CIRCLE_TARGET, CRITERION, **options).by_order


def test_the_circle_and_its_efficient_error():
    assert EXACT.q[1] == pytest.approx([10.227273, 9.715909])
    assert EXACT.ratio[:2].ravel() == pytest.approx([1.485795, 1.485795, 1.514205, 0], abs=1e-6)
    for nuisances, divisor in ((None, 60), (EXACT, 59)):
        table = orders(nuisances)
        assert table["estimate"].tolist() == pytest.approx([CIRCLE_VALUE] * 3)
        assert table["standard_error"].tolist() == pytest.approx([4.175454 / divisor**0.5] * 3)


@pytest.mark.parametrize(
    ("right", "expected"),
    [
        (None, [6.666667] * 3),
        ("q", [CIRCLE_VALUE] * 3),
        ("ratio", [CIRCLE_VALUE] * 3),
        ("conditional_ratio", [6.666667, CIRCLE_VALUE, CIRCLE_VALUE]),
    ],
)
def test_one_right_nuisance_is_enough(right, expected):
    wrong = offline.Nuisances(np.zeros((3, 2)), np.ones((3, 2)), np.ones((3, 2, 3, 2)))
    given = replace(wrong, **({right: getattr(EXACT, right)} if right else {}))
    assert orders(given)["estimate"].tolist() == pytest.approx(expected)


@pytest.mark.filterwarnings("error")
def test_a_wrong_model_converges_or_warns():
    found = orders(designs.circle_nuisances(0.6))["estimate"]
    assert found.tolist() == pytest.approx([10.09863, 10.06480, 10.08100], abs=1e-5)
    with pytest.warns(offline.DivergenceWarning):
        found = orders(designs.circle_nuisances(0.3))["estimate"]
    assert found.tolist() == pytest.approx([10.41276, 9.45610, 11.21513], abs=1e-5)


def near(rates, runs):
    return [pytest.approx(p, abs=3 * np.sqrt(p * (1 - p) * (1 / runs + 1 / 2000))) for p in rates]


def test_debiasing_restores_coverage():
    table = circle_study(50, 100, scales=(1, 0.2, 0.04))
    assert table["coverage"].tolist() == near([0.62, 0.78, 0.89], 100)
    assert table["rmse"].is_monotonic_decreasing


def test_cross_fitted_counts_and_polynomials_cover():
    for table in (circle_study(50, 50, folds=2), series_study(100)):
        assert table["coverage"].tolist() == near([0.9] * 3, 50)
        assert table["rmse"].max() < 0.12


@pytest.mark.filterwarnings("error")
def test_the_default_does_not_cross_fit_a_basis_on_which_the_halves_disagree():
    log, criterion = designs.drifting_series(1000, np.random.default_rng(0)), lp.Discounted(0.6)
    options = {"basis": "spline", "initial": [-0.5, 0.5]}
    with pytest.warns(offline.DivergenceWarning):
        offline.debiased(log, 1, criterion, folds=2, **options)
    direct = offline.fitted_q_evaluation(log, 1, criterion, **options).estimate
    assert offline.debiased(log, 1, criterion, **options).estimate == pytest.approx(direct)


def test_intervals_allow_for_sampled_start_states():
    """Transitions are certain, so all the error comes from which states the episodes start in."""
    mdp = lp.MDP.from_pairs([0, 1], [0, 0], np.eye(2), [0, 1])
    log, criterion = logged(mdp, [0, 0], 400, 30, rng=0), lp.Discounted(0.5)
    expected = 2 * np.std(log.state[log.start[:-1]], ddof=1) / 20
    assert offline.model_based(log, [0, 0], criterion).standard_error == pytest.approx(expected)
    crossed = offline.debiased(log, [0, 0], criterion, folds=2, rng=0)
    assert crossed.standard_error == pytest.approx(expected, rel=0.01)
    options = {"reward_range": (0, 1)}
    sampled = offline.model_based(log, [0, 0], criterion, **options)
    known = offline.model_based(log, [0, 0], criterion, initial=[0.5, 0.5], **options)
    assert known.high - known.low < 0.02
    assert 4 * expected < sampled.high - sampled.low < 7 * expected


@pytest.mark.parametrize("criterion", [lp.Discounted(0.9), lp.Total(), lp.FiniteHorizon(4)])
def test_all_estimates_agree_with_costs_tuples_and_terminal_values(criterion):
    table = RIVER.to_frame().rename(columns={"reward": "cost"}).sample(frac=1, random_state=0)
    for name in ("state", "next_state"):
        table[name] = [(s, 0) for s in table[name]]
    table["action"] = table["action"].map({0: "drift", 1: "row"})
    mdp = lp.MDP.from_frame(table, initial={(0, 0): 0.5, (4, 0): 0.5}).stop_at({(2, 0): 3})
    policy = {s: {"drift": 0.45, "row": 0.55} for s in mdp.states[~mdp.is_terminal]}
    log = logged(mdp, lp.Policy.uniform(mdp), 3000, 500, rng=0)
    truth = lp.evaluate(mdp, criterion, policy).objective
    found = offline.estimates(log, policy, criterion, reward_range=(0, 4))
    assert found["estimate"].tolist() == pytest.approx([truth] * 7, rel=0.06)
    assert ((found["low"] <= truth) & (truth <= found["high"])).all()
    if not isinstance(criterion, lp.FiniteHorizon):
        crossed = offline.debiased(log, policy, criterion, folds=3, rng=0)
        assert crossed.estimate == pytest.approx(found["estimate"].iloc[-1], rel=0.005)
        assert crossed.high - crossed.low == pytest.approx(np.ptp(found.iloc[-1, 1:3]), rel=0.1)


def test_missing_pairs_are_named_and_refused():
    habit = {0: {"wait": 0.5, "cut": 0.5}, 1: "wait", 2: "wait"}
    log, criterion = logged(lp.models.forest(), habit, 20, 20, rng=0), lp.Discounted(0.9)
    policy = {0: "wait", 1: {"wait": 0.5, "burn": 0.5}, 2: "cut"}
    found = offline.overlap(log, policy, criterion)
    assert set(found.missing) == {(1, "burn"), (2, "cut")}
    assert found.concentrability == np.inf == offline.concentrability(log, criterion)[2, "cut"]
    for estimator in (offline.model_based, offline.fitted_q_evaluation, offline.doubly_robust):
        with pytest.raises(lp.DataError, match=r"not identified.*\(2, 'cut'\)"):
            estimator(log, policy, criterion)
    assert set(offline.estimates(log, policy, criterion)["guarantee"]) == {"refused"}
    avoiding = offline.model_based(log, lambda s: "cut", criterion, initial={0: 1})
    assert avoiding.estimate == 0


def test_a_singular_design_and_an_unlogged_action_are_refused():
    log, criterion = designs.drifting_series(50, np.random.default_rng(0)), lp.Discounted(0.6)
    with pytest.raises(lp.DataError, match="action 2, which the log never shows"):
        offline.debiased(log, 2, criterion)
    with pytest.raises(lp.DataError, match="not identified"):
        offline.debiased(log.rows(0, 7), 1, criterion, basis="spline")


def test_a_table_in_place_of_a_log_is_refused():
    for call in (offline.importance_sampling, offline.model_based, offline.debiased):
        with pytest.raises(lp.DataError, match="from_frame"):
            call(pd.DataFrame(), {}, CRITERION)


def test_the_plot_has_a_line_for_each_method():
    figure = pytest.importorskip("matplotlib.figure").Figure()
    log = replace(logged(designs.circle(), COIN, 20, 20, rng=0), propensity=None)
    ax = lp.plot.off_policy(log, CIRCLE_TARGET, CRITERION, truth=CIRCLE_VALUE, ax=figure.subplots())
    assert len(ax.get_yticklabels()) == 7
    assert sum(text.get_text() == "refused" for text in ax.texts) == 3


def test_a_policy_learnt_on_the_same_data_gets_only_the_interval_that_allows_for_it():
    criterion = lp.FiniteHorizon(5)
    log, fresh = (logged(RIVER, lp.Policy.uniform(RIVER), 3000, 5, rng=seed) for seed in (0, 1))
    learned = offline.fitted_q_iteration(data.fit(RIVER, log), criterion)
    same, other = (
        offline.estimates(each, learned, criterion, reward_range=(0, 1)) for each in (log, fresh)
    )
    assert same.index[same["guarantee"] != "none"].tolist() == ["model-based"]
    assert same["note"].str.contains("learnt on these data").all()
    assert (other["guarantee"] != "none").sum() == 6
    widths = [table.eval("high - low")["model-based"] for table in (same, other)]
    assert widths[0] > 1.1 * widths[1]
    with pytest.raises(lp.DataError, match="learnt on the data that would test it"):
        offline.safe_improvement(log, criterion, candidates=[learned], reward_range=(0, 1))
