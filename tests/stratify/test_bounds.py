import pickle

import numpy as np
import pytest

import lpmdp as lp
from lpmdp import data, models, stratify

HIV = models.hiv_groups()
ENDLESS = 10**15


def exact(groups, draws, *names):
    """Fits whose frequencies are the true probabilities, whatever the number of draws."""
    blank = data.fit(groups.model, np.round(groups.probabilities[names[0]] * ENDLESS))
    return [blank.with_counts(groups.mdp(name).rows.probability * draws) for name in names]


def realised(truth, fit_x, fit_y, criterion):
    """By start state: the regrets of X's own policy and of the pooled one."""
    best = lp.solve(truth, criterion).values
    plans = (lp.solve(fit.mdp, criterion).policy for fit in (fit_x, data.pool([fit_x, fit_y])))
    return [truth.sign * (best - lp.evaluate(truth, criterion, plan).values) for plan in plans]


@pytest.mark.parametrize(
    ("draws", "a", "b"),
    [
        (100, 4111.798, 3375.825),
        (1000, 1382.696, 1135.206),
        (10_000, 519.677, 426.660),
        (1e20, 120.553, 98.975),
    ],
)
def test_theorem_1_on_hiv(draws, a, b):
    x, y = exact(HIV, draws, "slow", "medium")
    found = [stratify.benefit_bound(x, y, lp.FiniteHorizon(50), variant=v).bound for v in "ab"]
    assert found == pytest.approx([a, b], abs=6e-4)


@pytest.mark.parametrize("slip", [0.1, 0.01])
def test_theorem_2_makes_the_bound_nearly_tight(slip):
    x, y = exact(models.misleading_pool(slip), 1e20, "x", "y")
    criterion = lp.FiniteHorizon(3)
    benefit = stratify.plug_in_benefit(x, y, criterion).estimate
    bound = stratify.benefit_bound(x, y, criterion, initial={"s0": 1})
    assert (benefit, bound.bound) == pytest.approx((2 - 4 * slip, 2 - 2 * slip))
    assert bound.bound / benefit == pytest.approx(1 + slip / (1 - 2 * slip))
    assert bound.trivial == 2
    assert stratify.benefit_bound(x, y, criterion).bound == pytest.approx(6 * (1 - slip))


def test_only_zeta_is_under_the_square_root():
    x, y = exact(models.misleading_pool(), 100, "x", "y")
    bound = stratify.benefit_bound(x, y, lp.FiniteHorizon(3), initial={"s0": 1}).bound
    assert bound == pytest.approx(2 * (2 * np.sqrt(np.log(2 * 5 / 0.05) / 200) + 0.9))


def test_the_declared_support_counts_and_not_the_observed_one():
    model = lp.DisturbanceModel(np.zeros((1, 2, 3), int), [[[0, 0, 0], [-1, 1, -100_000]]])
    x, y = data.fit(model, [[80, 20, 0]]), data.fit(model, [[0, 100, 0]])
    own, pooled = realised(model.mdp([[0.799, 0.2, 0.001]]), x, y, lp.FiniteHorizon(1))
    assert (pooled - own).item() == pytest.approx(100.599)
    assert stratify.benefit_bound(x, y, lp.FiniteHorizon(1), variant="b+").bound > 100.599


def test_an_unseen_outcome_still_reaches_its_state():
    model = lp.DisturbanceModel([[[0, 1]], [[1, 1]]], [[[0, 0]], [[0, 7]]])
    fit = data.fit(model, [[100, 0], [50, 50]])
    for criterion in (lp.FiniteHorizon(2), lp.Discounted(0.5)):
        constants = stratify.split_regret_bound(fit, criterion, initial={0: 1}).constants
        assert constants.iloc[-1][1, 0] == 7


def test_the_constants_need_the_pooled_values_too():
    model = lp.DisturbanceModel(
        [[["O", "O"], ["O", "O"]], [["H", "H"], ["H", "H"]], [["O", "O"], ["D", "H"]]],
        [[[0, 0], [0, 0]], [[0, 1], [0, 1]], [[0, 0], [-2, -2]]],
        states="OHD",
    )
    x, y = exact(models.Groups(model, {0: np.eye(2)[[0] * 3], 1: np.eye(2)[[1] * 3]}), 1e24, 0, 1)
    criterion = lp.Discounted(0.9)
    assert stratify.plug_in_benefit(x, y, criterion).by_state["D"] == pytest.approx(20)
    assert stratify.benefit_bound(x, y, criterion).bound == pytest.approx(40.909, abs=1e-3)


def test_the_last_period_sees_the_terminal_reward():
    fit = data.fit(lp.DisturbanceModel([[[0, 1]], [[1, 1]]], [[0], [0]]), [[5, 5], [0, 0]])
    paid = lp.FiniteHorizon(1, terminal_reward={1: 3})
    assert stratify.split_regret_bound(fit, lp.FiniteHorizon(1)).bound == 0
    for constants in ("solution", "recursion"):
        bound = stratify.split_regret_bound(fit, paid, constants=constants).bound
        assert bound == pytest.approx(2 * 3 * np.sqrt(np.log(4 / 0.05) / 20))


def test_each_pair_has_its_own_count_and_theorem_3_its_formula():
    model = lp.DisturbanceModel(np.zeros((1, 2, 2), int), [[[0, 1], [0, 1]]])
    x, y = data.fit(model, [[[500, 500], [20, 20]]]), data.fit(model, [[[5, 5], [90, 30]]])
    criterion = lp.Discounted(0.5)
    zeta = np.sqrt(np.log(2 * 2 / 0.05) / 80)
    assert stratify.benefit_bound(x, y, criterion).bound == pytest.approx(4 * (zeta + 0.75 * 0.25))
    rho = np.sqrt(np.log(4 * 2 / 0.05) / np.array([80, 240])) @ [0.25, 0.75]
    for distance in (0.2, {(0, 0): 0, (0, 1): 0.2}):
        bound = stratify.pooled_regret_bound(x, y, criterion, distance=distance).bound
        assert bound == pytest.approx(4 * (rho + 0.75 * 0.2))
    for distance in (-0.1, None, {(0, 0): 0.2}):
        with pytest.raises(lp.ModelError, match="`distance` a value from 0 to 1 for state 0"):
            stratify.pooled_regret_bound(x, y, criterion, distance=distance)


def test_the_lemma_covers_the_optimal_policy_and_no_other():
    # Optimal play is worth 0 everywhere, so z is harmless. Action 1 in state 1 makes it matter.
    model = lp.DisturbanceModel([[[0, 1]] * 2, [[1, 1]] * 2], [[0, 0], [0, -1]])
    criterion, stays, leaves = lp.Discounted(0.9), [1, 0], [0, 1]
    assert stratify.two_model_bound(model, stays, leaves, criterion).bound == 0
    one, other = (lp.evaluate(model.mdp(p), criterion, [1, 1]).values[0] for p in (stays, leaves))
    assert one - other == pytest.approx(9)


def test_rows_without_data():
    model = lp.DisturbanceModel([[[0, 1]], [[0, 1]]], [[[0, 1]], [[0, 1]]])
    with pytest.raises(lp.DataError, match="no data"):
        data.fit(model, [[50, 50], [0, 0]])
    sparse = data.fit(model, [[50, 50], [0, 0]], unseen="placeholder")
    full, criterion = data.fit(model, [[50, 50], [90, 10]]), lp.Discounted(0.5)
    zeta = np.sqrt(np.log(4 / 0.05) / 200)
    assert stratify.benefit_bound(sparse, full, criterion).distances.tolist() == pytest.approx(
        [zeta, 1]
    )
    assert stratify.benefit_bound(full, sparse, criterion).distances.tolist() == pytest.approx(
        [zeta] * 2
    )
    logged = data.fit(model, [[50, 50], [90, 10]], sampling="logged")
    uniform = np.sqrt(np.log(4 * 100 * 101 / 0.05) / 200)
    assert stratify.split_regret_bound(logged, criterion).distances.max() == pytest.approx(uniform)


def test_hiv_constants():
    x, y = exact(HIV, 100, "slow", "medium")
    found = stratify.lipschitz_constants(x, lp.FiniteHorizon(3))
    assert (found.reward_in_z, found.successor_in_z, found.successor_in_state) == (0, 1, 5)
    assert found.growth == pytest.approx(5 + 4 * 0.01)
    assert found.value_in_state == pytest.approx(
        201.99 * np.array([1 + 5.04 + 5.04**2, 6.04, 1, 0])
    )
    # Each state has its own width, and only the largest is 4.
    constants = stratify.benefit_bound(x, y, lp.FiniteHorizon(2)).constants.iloc[0]
    assert constants.tolist() == pytest.approx([46.87, 2 * 46.87, 3 * 51.8, 4 * 61.44])
    with pytest.raises(lp.UnsupportedError, match="Discounted or a FiniteHorizon"):
        stratify.benefit_bound(x, y, lp.Total())
    with pytest.raises(lp.UnsupportedError, match="diverges"):
        stratify.benefit_bound(x, y, lp.Discounted(0.9), constants="recursion")


def irregular(rng):
    """A model with costs, a terminal state, barred actions, gaps in its support and uneven z."""
    shape = 4, 2, 4
    support = (rng.random((4, 4)) < 0.7) | np.eye(4, dtype=bool)
    model = lp.DisturbanceModel(
        *(rng.integers(4, size=shape), rng.normal(size=shape), [0, 0.5, 2, 7], support),
        allowed=[[1, 1], [0, 1], [1, 1], [1, 1]],
        terminal={3: rng.normal()},
        sense=rng.choice(["max", "min"]),
    )
    tables = rng.dirichlet(np.ones(4), (2, 4)) * support
    return models.Groups(model, dict(zip("xy", tables / tables.sum(2, keepdims=True), strict=True)))


@pytest.mark.parametrize("seed", range(12))
def test_the_lemmas_hold_and_the_variants_are_ordered(seed):
    rng = np.random.default_rng(seed)
    groups = irregular(rng)
    criterion = lp.FiniteHorizon(4, 0.9, rng.normal(size=4)) if seed % 2 else lp.Discounted(0.01)
    arguments = groups.model, *groups.probabilities.values(), criterion
    planned, actual = (lp.solve(groups.mdp(name), criterion) for name in "xy")
    followed = lp.evaluate(actual.mdp, criterion, planned.policy)
    for start in range(4):
        options = {"variant": "b+", "initial": {start: 1}}
        gap = stratify.two_model_bound(*arguments, target="value", **options).bound
        assert abs(planned.values - actual.values)[start] <= gap + 1e-8
        assert abs(followed.values - actual.values)[start] <= 2 * gap + 1e-8
    assert stratify.two_model_bound(*arguments, **options).bound == 2 * gap

    x, y = groups.sample(30, rng).values()
    choices = [{"variant": "b+"}, {"variant": "b"}, {}, {"constants": "recursion"}]
    bounds = [stratify.benefit_bound(x, y, criterion, **choice).bound for choice in choices]
    assert (np.diff(bounds) >= -1e-9).all()
    slopes = np.abs(np.diff(lp.solve(x.mdp, criterion).value_array)).max(axis=-1)
    assert (slopes <= stratify.lipschitz_constants(x, criterion).value_in_state + 1e-9).all()


def test_the_bounds_cover_regrets_that_really_occur():
    model = lp.DisturbanceModel(np.zeros((1, 2, 2), int), [[[0, 1], [1, 0]]])
    groups = models.Groups(model, {"x": np.array([[0.4, 0.6]]), "y": np.array([[0.5, 0.5]])})
    criterion, rng, ratios = lp.FiniteHorizon(1), np.random.default_rng(0), []
    level = {"confidence_level": 0.8}
    for _ in range(60):
        fits = groups.sample(10, rng)
        x, y = fits.values()
        own, pooled = (regret.item() for regret in realised(groups.mdp("x"), x, y, criterion))
        bounds = (
            stratify.benefit_bound(x, y, criterion, **level).bound,
            stratify.split_regret_bound(x, criterion, **level).bound,
            stratify.pooled_regret_bound(x, y, criterion, distance=0.1, **level).bound,
            stratify.block_regret_bounds(fits, [["x", "y"]], criterion, **level)["x"],
        )
        ratios.append(np.array([abs(own - pooled), own, pooled, pooled]) / bounds)
    assert (np.mean(np.array(ratios) > 1, axis=0) <= 0.2).all()
    assert (np.max(ratios, axis=0) > 0.15).all()


def test_a_block_of_one_gets_corollary_1_with_the_risk_shared():
    fits, criterion = HIV.sample(500, rng=0), lp.FiniteHorizon(12)
    found = stratify.block_regret_bounds(fits, [["slow"], ["medium", "fast"]], criterion)
    alone = stratify.split_regret_bound(
        fits["slow"], criterion, variant="b+", confidence_level=1 - 0.05 / 3
    )
    assert found["slow"] == pytest.approx(alone.bound)
    assert "regret of the group's own policy" in repr(pickle.loads(pickle.dumps(alone)))
    with pytest.raises(lp.ModelError, match="no partition"):
        stratify.block_regret_bounds(fits, [["slow"], ["medium"]], criterion)
