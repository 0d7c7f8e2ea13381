import numpy as np
import pytest

import lpmdp as lp
from lpmdp import models

HIV = models.hiv_groups()
AT_ONCE = [46.87, 88.75, 140.55, 201.99]


def first_rule(solution):
    return "".join(action[0].upper() for action in solution.policy.actions)


@pytest.mark.parametrize(
    ("paces", "horizon", "values", "rule"),
    [
        ("medium", 50, AT_ONCE, "IIII"),
        ("fast", None, AT_ONCE, "IIII"),
        ("medium fast", 120, AT_ONCE, "IIII"),
        ("slow fast", 50, AT_ONCE, "IIII"),
        ("slow", 12, [51.174738, 92.056612, 142.685618, 201.99], "WWWI"),
        ("slow", 50, [62.864748, 102.693588, 150.446773, 201.99], "WWWI"),
        ("slow", 120, [75.562106, 118.182276, 164.431956, 205.023111], "WWWW"),
        ("slow", None, [88, 143.8, 200.88, 238.092], "WWWW"),
        ("slow medium", 12, [48.676843, 88.75, 140.55, 201.99], "WIII"),
        ("slow medium", 50, [53.041510, 88.755303, 140.55, 201.99], "WWII"),
        ("slow medium", None, [58.666667, 91.955556, 140.55, 201.99], "WWII"),
    ],
)
def test_hiv_values(paces, horizon, values, rule):
    criterion = lp.Total() if horizon is None else lp.FiniteHorizon(horizon)
    solution = lp.solve(HIV.mdp(*paces.split()), criterion)
    assert solution.values.tolist() == pytest.approx([0, *values, 0], abs=1e-6)
    assert first_rule(solution) == rule


def test_slow_patients_first_wait_in_the_best_state_at_58_months():
    rules = [first_rule(lp.solve(models.hiv_therapy(), lp.FiniteHorizon(t))) for t in (57, 58)]
    assert rules == ["WWWI", "WWWW"]


def test_hiv_occupancies():
    solution = lp.solve(models.hiv_therapy(), lp.Total(), form="dual")
    assert solution.objective == pytest.approx(167.693)
    assert solution.occupancy[:, "wait"].tolist() == pytest.approx([69.1, 53.5, 35, 25])


@pytest.mark.parametrize("form", ["primal", "dual"])
def test_an_lp_gives_optimal_values_where_it_has_no_flow(form):
    mdp, criterion = models.hiv_therapy(), lp.FiniteHorizon(12)
    solution = lp.solve(mdp, criterion, initial={"0-49": 1}, form=form)
    np.testing.assert_allclose(solution.value_array, lp.solve(mdp, criterion).value_array)


def test_linked_choices_has_three_of_its_four_policies():
    def rule(chance):
        policy = lp.solve(models.linked_choices(chance), lp.FiniteHorizon(2)).policy
        return policy.at(0).actions["s1"] + policy.at(1).actions["s2"]

    assert [rule(p) for p in (0.1, 0.24, 0.26, 0.74, 0.76, 0.9)] == [
        *["a2a2"] * 2,
        *["a2a1"] * 2,
        *["a1a1"] * 2,
    ]


def test_the_generators_follow_their_recipes():
    x, y = models.different_pair(1, 1, 3, tau=0.8, sigma=0).probabilities.values()
    assert (x[0], y[0]) == (
        pytest.approx([4 / 9, 4 / 9, 1 / 9]),
        pytest.approx([1 / 6, 1 / 6, 2 / 3]),
    )
    groups = models.selection_problem(200, 2, 10, rng=1).probabilities
    for table in groups.values():
        assert table.min() == 0 and table.sum(axis=1) == pytest.approx(1)
    gap = {pair: np.abs(groups[pair[0]] - groups[pair[1]]).mean() for pair in ("xy", "zw", "xz")}
    assert max(gap["xy"], gap["zw"]) < 0.1 < gap["xz"]
    # A quarter of these rows come out as zeros at first.
    assert models.similar_pair(99, 1, 2, epsilon=1).probabilities["y"].sum() == pytest.approx(99)


def test_bad_arguments_are_named():
    with pytest.raises(lp.ModelError, match="pace='quick'"):
        models.hiv_therapy("quick")
    with pytest.raises(lp.ModelError, match="tau"):
        models.selection_problem(tau=2)
    with pytest.raises(lp.ModelError, match="draws"):
        HIV.sample(0)
