import inspect
import math

import numpy as np
import pytest

import lpmdp as lp
from benchmarks.families import FAMILIES, SIZES
from lpmdp import models

FIRST = [
    models.forest,
    models.grid_world,
    models.inventory,
    models.machine_replacement,
    models.queue_admission,
    models.random_mdp,
    models.river_swim,
    models.tandem_queues,
]


def row(mdp, state, action):
    (i,) = mdp.pair_positions([(state, action)])
    moves = mdp.P[[i]]
    return dict(zip(mdp.states[moves.indices], moves.data, strict=True)), mdp.reward[i]


@pytest.mark.parametrize("name", models.CATALOGUE)
def test_every_entry_works_without_arguments(name):
    assert name in models.__all__
    assert isinstance(models.CATALOGUE[name](), lp.MDP)


@pytest.mark.parametrize("build", FIRST)
def test_bad_parameters_are_refused_by_name(build):
    for name in inspect.signature(build).parameters.keys() - {"absorbing"}:
        for bad in (math.nan, "many"):
            with pytest.raises(lp.ModelError, match=name):
                build(**{name: bad})
    for size in (0, 2.5):
        with pytest.raises(lp.ModelError, match="whole number"):
            build(size)
    for size in (10**9, np.int64(2**62), 10**30):
        with pytest.raises(lp.TooLargeError, match="at most 250,000,000"):
            build(size)


def test_forest_has_the_toolbox_values():
    values = lp.solve(models.forest(), lp.Discounted(0.9)).values
    np.testing.assert_allclose(values, [26.244, 29.484, 33.484])


def test_river_swim_pays_on_the_transition():
    mdp = models.river_swim()
    assert row(mdp, 2, "right") == (pytest.approx({1: 0.1, 2: 0.6, 3: 0.3}), 0)
    assert row(mdp, 0, "left") == ({0: 1}, 5)
    assert row(mdp, 5, "right") == (pytest.approx({4: 0.7, 5: 0.3}), pytest.approx(3000))
    assert mdp.transition_reward.max() == 10_000


def test_inventory_matches_hand_arithmetic():
    mdp = models.inventory(3, mean_demand=1)
    e = math.exp(-1)
    moves, profit = row(mdp, 1, 1)
    assert moves == pytest.approx({2: e, 1: e, 0: 1 - 2 * e})
    assert profit == pytest.approx(8 * (2 - 3 * e) - 4 - 2 - 2)
    assert mdp.n_pairs == 4 + 3 + 2 + 1


def test_machine_matches_hand_arithmetic():
    mdp = models.machine_replacement()
    moves = {"wear 2": 0.63, "wear 3": 0.27, "failed": 0.1}
    assert row(mdp, "wear 2", "run") == (pytest.approx(moves), 4)
    assert row(mdp, "failed", "replace") == (pytest.approx({"new": 1}), 25)


def test_queue_earns_the_best_threshold_of_the_birth_and_death_formula():
    def profit_rate(limit):
        share = 0.9 ** np.arange(limit + 1)
        share /= share.sum()
        return 10 * 0.9 * (1 - share[-1]) - share @ np.arange(limit + 1)

    gain = lp.solve(models.queue_admission(), lp.Average()).objective
    assert gain * 1.9 == pytest.approx(max(map(profit_rate, range(21))))


def test_tandem_blocks_and_loses_jobs():
    mdp = models.tandem_queues(2)
    moves = {(2, 1): 1, (0, 2): 1.4, (1, 0): 0.8, (1, 1): 0.6}
    assert row(mdp, (1, 1), "fast-slow") == (
        pytest.approx({s: r / 3.8 for s, r in moves.items()}),
        7.5,
    )
    moves, cost = row(mdp, (2, 2), "slow-slow")
    assert moves == pytest.approx({(2, 1): 0.8 / 3.8, (2, 2): 3 / 3.8})
    assert cost == pytest.approx(5 + 20 / 3.8)


@pytest.mark.parametrize("absorbing", [False, True])
def test_a_grid_without_slip_costs_the_distance(absorbing):
    values = lp.solve(models.grid_world(3, 4, slip=0, absorbing=absorbing), lp.Total()).values
    assert values.to_dict() == pytest.approx({(r, c): 5 - r - c for r, c in values.index})
    moves, _ = row(models.grid_world(), (0, 1), "right")
    assert moves == pytest.approx({(0, 2): 0.8, (0, 1): 0.1, (1, 1): 0.1})


def test_random_models_follow_their_seed():
    one, same, other = (models.random_mdp(rng=seed).P.toarray() for seed in (1, 1, 2))
    assert (one == same).all() and (one != other).any()


@pytest.mark.parametrize(
    ("name", "millions"), [("random", 8.0), ("grid", 1.08), ("inventory", 3.52), ("tandem", 1.35)]
)
def test_benchmark_families_have_their_published_size(name, millions):
    mdp = FAMILIES[name](SIZES[name])
    assert (mdp.n_states, round(mdp.P.nnz / 1e6, 2)) == (SIZES[name], millions)
    assert not mdp.is_terminal.any()
