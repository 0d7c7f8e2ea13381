import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom, binomtest

import lpmdp as lp
from lpmdp import bounds, data
from lpmdp.data import limits

KINDS = "kl", "l1", "box", "band", "dkw"
CRITERION = lp.Discounted(0.9)


def disturbed(rng, shape):
    support = np.ones((3, 4), dtype=bool)
    support[0, 1] = support[1, 0] = support[2, 3] = False
    model = lp.DisturbanceModel(
        rng.integers(3, size=(3, 2, 4)), rng.random((3, 2, 4)), None, support
    )
    weights = rng.gamma(0.5, size=(*shape, 4)) * (support if len(shape) == 1 else support[:, None])
    return model, weights / weights.sum(axis=-1, keepdims=True)


def robust_range(mdp, region):
    sides = "worst", "best"
    return [lp.solve(mdp, CRITERION, ambiguity=region, nature=side).objective for side in sides]


@pytest.mark.parametrize("shape", [(3,), (3, 2)])
@pytest.mark.parametrize("kind", KINDS)
def test_the_set_holds_the_true_distributions(kind, shape):
    rng, escapes = np.random.default_rng(0), 0
    model, p = disturbed(rng, shape)
    true = model.mdp(p).rows
    for _ in range(40):
        fit = data.fit(model, rng.multinomial(30, p))
        nature = fit.confidence_set(kind, confidence_level=0.8).bind(fit.mdp)
        truth = true.probability[true.entry_cell]
        # The direction from the truth to the estimate is the one that best separates them.
        z = np.sign(nature.nominal - truth)
        escapes += (nature.extreme(z).value > nature.outcomes.sums(truth * z) + 1e-9).any()
    assert escapes <= binom.ppf(0.999, 40, 0.2)


@pytest.mark.parametrize("kind", KINDS)
def test_robust_values_enclose_the_truth_and_close_on_it(kind):
    model, p = disturbed(np.random.default_rng(0), (3,))
    for mdp in (lp.models.river(), model.mdp(p)):
        truth = lp.solve(mdp, CRITERION).objective
        for n, widest in ((1000, 4), (10**8, 0.02)):
            fit = data.sample(mdp, n, rng=0)
            low, high = robust_range(fit.mdp, fit.confidence_set(kind))
            assert low < truth < high < low + widest


@pytest.mark.parametrize("kind", KINDS)
def test_a_row_without_data_may_be_anything(kind):
    model = lp.DisturbanceModel(np.zeros((1, 1, 3)), [[[1, 0, 5]]])
    fit = data.fit(model, np.zeros((1, 3)), unseen="placeholder")
    assert robust_range(fit.mdp, fit.confidence_set(kind)) == pytest.approx([0, 50], abs=1e-6)


def test_limits_are_clopper_pearson():
    fit = data.fit(lp.DisturbanceModel(np.zeros((1, 1, 3)), [[[1, 0, 5]]]), [[3, 0, 17]])
    box, band = limits.box_limits(fit, 0.06), limits.band_limits(fit, 0.06)
    assert np.transpose(box)[0] == pytest.approx(tuple(binomtest(3, 20).proportion_ci(0.98)))
    assert np.transpose(band)[1] == pytest.approx(tuple(binomtest(3, 20).proportion_ci(0.97)))
    logged = data.fit(fit.model, [[3, 0, 17]], sampling="logged")
    assert limits.dkw_radii(logged, 0.05) == pytest.approx(bounds.hoeffding_radius(20, 0.05 / 420))


@pytest.mark.parametrize("support", ["listed", "all", "open"])
def test_the_likelihood_region_covers_rewards_and_states_never_seen(support):
    frame = pd.DataFrame({"state": [0] * 100, "action": 0, "reward": 0.5, "next_state": 0})
    log = data.Trajectories.from_frame(frame)
    options = {"rewards": "estimated", "reward_range": (0, 1), "support": support}
    model = () if support == "open" else (lp.MDP.from_pairs([0], [0], [[1]], [0]),)
    fit = data.fit(*model, log, **options)
    region = fit.confidence_set()
    stays = np.exp(-limits.kl_budgets(fit, 0.05)[0] / 100)
    low = 0.5 * stays / (1 - 0.9 * stays) if support == "open" else 5 * stays
    mdp = region.mdp if support == "open" else fit.mdp
    assert robust_range(mdp, region) == pytest.approx([low, 10 - low])
    with pytest.raises(lp.UnsupportedError, match="needs known rewards"):
        fit.confidence_set("box")
    if support == "open":
        with pytest.raises(lp.ModelError, match=r"region\.mdp"):
            lp.solve(fit.mdp, CRITERION, ambiguity=region)
