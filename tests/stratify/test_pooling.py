import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.stats import dirichlet_multinomial

import lpmdp as lp
from benchmarks.stratification import regrets
from lpmdp import data, models, stratify
from lpmdp.stratify import blocks

# One decision: bet on the value of z.
GUESS = lp.DisturbanceModel(np.zeros((1, 3, 3), int), np.eye(3)[None])
ONCE = lp.FiniteHorizon(1)


def guessers(*counts):
    return {g: data.fit(GUESS, [row], unseen="placeholder") for g, row in enumerate(counts)}


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_the_milp_finds_the_partition_that_enumeration_does(scale):
    rng, every = np.random.default_rng(0), blocks.subsets(range(6))
    assert sum(1 for _ in blocks._partitions(every[-1], dict.fromkeys(every))) == 203
    sizes = np.array([len(block) for block in every])
    for _ in range(3):
        scores = scale * (1000 * sizes + rng.normal(size=len(every)))
        found = [blocks.best_partition(every, scores, how) for how in ("enumeration", "milp")]
        assert found[0] == found[1]
    for how in ("enumeration", "milp"):
        assert blocks.best_partition(every, scale * sizes / 7, how) == [every[-1]]
        # The only gain is in keeping groups 0 and 1 apart, so two blocks are enough.
        apart = scale * (sizes - np.array([{0, 1} <= set(block) for block in every]))
        assert len(blocks.best_partition(every, apart, how)) == 2


@pytest.mark.parametrize(("n_groups", "method"), [(6, "enumeration"), (9, "milp"), (15, "milp")])
def test_every_group_gets_the_policy_of_its_kind(n_groups, method):
    fits = guessers(*(np.roll([80, 10, 10], g) for g in range(n_groups)))
    found = stratify.choose_partition(fits, ONCE, repeats=1, rng=0)
    assert (found.method, found.exhaustive) == (method, n_groups <= 10)
    assert found.blocks == tuple(tuple(range(kind, n_groups, 3)) for kind in range(3))
    assert [found.policies[g].actions[0] for g in fits] == [g % 3 for g in fits]
    assert (found.score, found.split_score) == pytest.approx((0.8, 0.8), abs=0.02)
    assert found.pooled_score < 0.4


def test_scores_are_held_out():
    # With one draw of each outcome, whatever is held out is what the training data lack.
    found = stratify.choose_partition(guessers([1, 1, 1], [1, 1, 1]), ONCE, repeats=40, rng=0)
    assert found.split_score < 1 / 3 - 0.03


def test_weights_and_candidates():
    fits = guessers([900, 0, 0], [0, 500, 0], [0, 500, 0])
    found = stratify.choose_partition(
        fits, ONCE, weights={2: 1, 1: 1, 0: 8}, candidates=[[0, 1]], rng=0
    )
    assert found.block_scores.index.tolist() == [(0,), (1,), (2,), (0, 1), (0, 1, 2)]
    assert found.block_scores.tolist()[:4] == pytest.approx([0.8, 0.1, 0.1, 0.8])
    for option in ({"weights": {0: 1}}, {"weights": [1, 1, -1]}, {"folds": 1}, {"method": "lp"}):
        with pytest.raises(lp.ModelError, match=next(iter(option))):
            stratify.choose_partition(fits, ONCE, **option)
    with pytest.raises(lp.DataError, match="at least two groups"):
        stratify.choose_partition({0: fits[0]}, ONCE)
    with pytest.raises(lp.TooLargeError, match="limit is 200"):
        stratify.choose_partition(dict.fromkeys(range(201), fits[0]), ONCE)


def test_partial_pooling_runs_from_pooling_to_splitting():
    found = stratify.partial_pooling(guessers([60, 30, 10], [600, 300, 100], [0, 0, 500]), ONCE)
    assert found.borrowing.loc[0, "lenders"] == (1,)
    assert found.borrowing.loc[0, "strength"] == np.inf
    assert found.borrowing.loc[2, "share"] < 0.001
    assert found.models[0].reward == pytest.approx([0.6, 0.3, 0.1], abs=0.01)
    assert [policy.actions[0] for policy in found.policies.values()] == [0, 0, 2]


def test_partial_pooling_maximises_the_marginal_likelihood():
    own, other = np.array([12, 6, 2]), np.array([3, 3, 4]) * 10**8
    found = stratify.partial_pooling(guessers(own, other), ONCE)
    grid = np.exp2(np.arange(-3, 10))
    strength = max(grid, key=lambda k: dirichlet_multinomial.logpmf(own, k * other / 1e9, 20))
    assert found.borrowing.loc[0, "strength"] == strength
    assert found.models[0].reward == pytest.approx((own + strength * other / 1e9) / (20 + strength))


def test_a_group_without_data_follows_all_the_others():
    fits = guessers([0, 0, 0], [10, 0, 40], [0, 10, 40])
    assert stratify.partial_pooling(fits, ONCE).models[0].reward == pytest.approx(
        [0.1, 0.1, 0.8], abs=0.02
    )
    found = stratify.report(fits, ONCE, n_resamples=50, rng=0)
    assert found.policies[0].actions[0] == 2
    assert "Group 0 has no data" in repr(found)


def test_partial_pooling_beats_both_extremes_on_selection_problems():
    rng = np.random.default_rng(0)
    problems = (models.selection_problem(10, 5, 5, tau=0.5, rng=rng) for _ in range(10))
    mean = pd.DataFrame([regrets(p, lp.FiniteHorizon(5), 20, rng) for p in problems]).mean()
    assert mean["partial"] < min(mean["pool"], mean["split"])
    assert mean["partition"] < max(mean["pool"], mean["split"])


def measured(means, sense="max", visits=150):
    """A log of one decision, whose rewards are measurements that never repeat."""
    rng, rows = np.random.default_rng(0), []
    for group, by_action in means.items():
        for action, mean in enumerate(by_action):
            paid = mean + rng.uniform(-0.2, 0.2, visits)
            rows.append(pd.DataFrame({"group": [group] * visits, "action": action, "reward": paid}))
    table = pd.concat(rows, ignore_index=True).assign(state="here", next_state="here")
    return data.Trajectories.from_frame(table.reset_index(names="episode"), sense=sense)


@pytest.mark.parametrize("sense", ["max", "min"])
def test_groups_that_differ_only_in_measured_rewards(sense):
    log = measured({"a": (0.8, 0.2), "b": (0.8, 0.2), "c": (0.2, 0.8)}, sense)
    found = stratify.report(data.fit(log, reward_range=(0, 1)), ONCE, n_resamples=100, rng=0)
    assert (found.recommendation, found.partition.blocks) == ("split", (("a", "b"), ("c",)))
    assert found.benefit.estimate == pytest.approx(0.2, abs=0.02)
    c = found.groups.loc["c"]
    assert 0 < c["guaranteed_low"] < 0.6 < c["guaranteed_high"]
    assert found.differences["group"].tolist() == ["c"]
    borrowing = found.partial.borrowing
    assert borrowing.loc["a", "lenders"] == ("b",)
    assert borrowing.loc["a", "share"] > 0.3 > 0.05 > borrowing.loc["c", "share"]


def test_a_bare_log_says_why_it_has_no_guarantee():
    found = stratify.report(measured({"a": (1, 0), "b": (0, 2)}), ONCE, n_resamples=20, rng=0)
    assert found.groups["guaranteed_low"].isna().all()
    assert "reward_range" in found.obstacle and "no guaranteed limits" in repr(found)


def test_the_three_recommendations():
    def advice(*counts):
        return stratify.report(guessers(*counts), ONCE, n_resamples=200, rng=0)

    # Groups may differ greatly and still want the same policy.
    alike = advice([900, 100, 0], [500, 200, 300])
    assert alike.recommendation == "pool" and alike.differences.empty
    assert advice([900, 100, 0], [0, 1000, 0]).recommendation == "split"
    unclear = pickle.loads(pickle.dumps(advice([13, 7, 0], [40, 160, 0])))
    assert unclear.recommendation == "partial pooling"
    assert unclear.policies == unclear.partial.policies
    assert "Whether a model of its own helps 0" in repr(unclear)


def test_the_report_covers_the_truth_and_does_not_split_identical_groups():
    source, criterion = models.different_pair(5, 2, 3), lp.FiniteHorizon(5)
    triplets = models.Groups(source.model, dict.fromkeys("xyz", source.probabilities["x"]))
    truth, rng = triplets.mdp(), np.random.default_rng(0)

    def worth(fit):
        return lp.evaluate(truth, criterion, lp.solve(fit.mdp, criterion).policy).objective

    for _ in range(10):
        fits = triplets.sample(15, rng)
        found = stratify.report(fits, criterion, n_resamples=100, rng=rng)
        assert found.recommendation != "split"
        benefit = np.array([*map(worth, fits.values())]) - worth(data.pool(fits.values()))
        assert (found.groups["guaranteed_low"] <= benefit).all()
        assert (benefit <= found.groups["guaranteed_high"]).all()


def test_the_permutation_test_is_fishers_exact_test_on_a_single_bet():
    from scipy.stats import fisher_exact

    found = stratify.benefit_test(guessers([7, 2, 0], [2, 7, 0]), ONCE, n_resamples=9999, rng=0)
    exact = fisher_exact([[7, 2], [2, 7]]).pvalue
    assert found.statistic == pytest.approx(5 / 18)
    assert found.pvalue == pytest.approx(exact, abs=4 * np.sqrt(exact / 9999))
    huge = guessers([7 * 10**12, 2 * 10**12, 5], [2 * 10**12, 7 * 10**12, 0])
    assert stratify.benefit_test(huge, ONCE, n_resamples=99, rng=0).pvalue == 0.01


def test_the_permutation_test_keeps_its_level_and_has_power():
    source, criterion = models.different_pair(5, 2, 5), lp.FiniteHorizon(5)
    triplets = models.Groups(source.model, dict.fromkeys("xyz", source.probabilities["x"]))
    rng = np.random.default_rng(0)

    def rejections(groups, draws, sets):
        samples = (groups.sample(draws, rng) for _ in range(sets))
        tests = (
            stratify.benefit_test(fits, criterion, n_resamples=49, rng=rng) for fits in samples
        )
        return np.mean([test.pvalue <= 0.2 for test in tests])

    assert rejections(triplets, 3, 200) == pytest.approx(0.2, abs=3 * np.sqrt(0.16 / 200))
    assert rejections(source, 100, 10) == 1
