import pickle

import numpy as np
import pytest

import lpmdp as lp
from lpmdp.stratify import benefit_bound, benefit_interval

HIV, MONTHS, START = lp.models.hiv_groups(), lp.FiniteHorizon(50), {"200-349": 1}


def hiv(draws, seed):
    fits = HIV.sample(draws, seed)
    return fits["slow"], fits["medium"]


def test_hiv_interval_is_twenty_times_narrower_than_theorem_1():
    ratios = []
    for seed in range(5):
        found = benefit_interval(*hiv(10_000, seed), MONTHS, initial=START)
        assert found.low <= 9.896773 <= found.high
        ratios.append(benefit_bound(*hiv(10_000, seed), MONTHS).bound / (found.high - found.low))
    assert np.median(ratios) >= 20


@pytest.mark.parametrize("target", ["population", "realised"])
def test_hiv_interval_closes(target):
    widths = []
    for draws in (10**6, 10**8, 10**12):
        found = benefit_interval(*hiv(draws, 0), MONTHS, initial=START, target=target)
        widths.append(found.high - found.low)
    assert widths[0] > 5 * widths[1] > 250 * widths[2]
    found = pickle.loads(pickle.dumps(found))
    assert (found.low, found.estimate, found.high) == pytest.approx([9.8968] * 3, abs=3e-3)
    assert found.by_state.loc["50-199"].tolist() == pytest.approx([12.3837] * 3, abs=3e-3)
    assert "350+" not in found.by_state.index


def two_groups(rows, sense, rng):
    """A model to fit, each group's probabilities, and what makes an MDP of them."""
    shape = (4, 3, 3)
    if rows == "successors":
        x, y = rng.dirichlet(np.ones(4), (2, 12))
        state, action = np.divmod(rng.permutation(12), 3)
        paid = rng.random(4)[state]

        def make(P):
            return lp.MDP.from_pairs(state, action, P, paid, sense=sense)

        return make(x), x, y, make
    model = lp.DisturbanceModel(rng.integers(4, size=shape), rng.random(shape), sense=sense)
    return model, *rng.dirichlet(np.ones(3), (2, *shape[: 1 if rows == "shared" else 2])), model.mdp


@pytest.mark.parametrize("criterion", [lp.FiniteHorizon(6), lp.Discounted(0.8)], ids=repr)
@pytest.mark.parametrize(
    ("rows", "sense"), [("shared", "max"), ("per action", "min"), ("successors", "max")]
)
def test_both_intervals_cover(rows, sense, criterion):
    """At a level of one half, a fault in the bounds would not hide behind wide bands."""
    rng, missed, informative = np.random.default_rng(1), np.zeros(2), 0
    for draws in [30, 1000, 10**5] * 6:
        model, x, y, make = two_groups(rows, sense, rng)
        fits = (
            lp.data.fit(model, rng.multinomial(draws, x)),
            lp.data.fit(model, rng.multinomial(3 * draws, y)),
        )
        truth = make(x)
        own, mixed, fitted, pooled = (
            truth.sign * lp.evaluate(truth, criterion, lp.solve(mdp, criterion).policy).values
            for mdp in (truth, make((x + 3 * y) / 4), fits[0].mdp, lp.data.pool(fits).mdp)
        )
        for i, (target, benefit) in enumerate(
            [("population", own - mixed), ("realised", fitted - pooled)]
        ):
            table = benefit_interval(*fits, criterion, target=target, confidence_level=0.5).by_state
            missed[i] += not ((table.low - 1e-9 <= benefit) & (benefit <= table.high + 1e-9)).all()
            informative += table.low.max() > 0
    assert (missed <= 9).all()  # far inside the Monte Carlo error, as the bands are conservative
    assert informative >= 6


def test_coverage_is_near_the_level_where_nothing_is_lost():
    """One coin decides all: the realised interval is then Clopper and Pearson's."""
    model = lp.DisturbanceModel(np.zeros((1, 2, 2), int), [[[0, 1], [0.3, 0.3]]])
    rng, other, hits = np.random.default_rng(0), lp.data.fit(model, [[5000, 0]]), []
    for heads in rng.binomial(400, 0.6, 200):
        own = lp.data.fit(model, [[400 - heads, heads]])
        found = benefit_interval(
            own, other, lp.FiniteHorizon(1), target="realised", confidence_level=0.8
        )
        hits.append(found.low <= 0.3 <= found.high)
    assert 0.8 - 3 * np.sqrt(0.16 / 200) <= np.mean(hits) <= 0.92


def test_like_groups_get_a_narrow_interval_on_a_large_model():
    rng, shape = np.random.default_rng(0), (600, 4, 3)
    model = lp.DisturbanceModel(rng.integers(600, size=shape), rng.random(shape))
    p = rng.dirichlet(np.full(3, 3), 600)
    fits = (lp.data.fit(model, rng.multinomial(50_000, p)) for _ in "xy")
    found = benefit_interval(*fits, lp.Discounted(0.95))
    assert found.low == 0 < found.high < 1.5  # values are near 14


def test_a_state_without_data_counts_as_unknown():
    counts = np.round(1e6 * HIV.probabilities["slow"])
    counts[2] = 0
    blind = lp.data.fit(HIV.model, counts, unseen="placeholder")
    found = benefit_interval(blind, hiv(10**6, 0)[1], MONTHS, initial=START, share=0.5)
    assert found.low <= 9.896773 <= found.high


def test_bad_arguments_are_named():
    x, y = hiv(100, 0)
    with pytest.raises(lp.DataError, match="same pairs"):
        benefit_interval(x, lp.models.different_pair().sample(5, 0)["x"], MONTHS)
    with pytest.raises(lp.ModelError, match="share is 2"):
        benefit_interval(x, y, MONTHS, share=2)
    with pytest.raises(lp.UnsupportedError, match="FiniteHorizon or Discounted"):
        benefit_interval(x, y, lp.Total())
