"""Robust solves against Storm and against nominal QuantEcon solves, and their memory.

Every answer is within 1e-6: lpmdp's by its certificate, the peers' against a tighter solve.
Times leave out building each library's model and compiling; lpmdp's include checking the set and
certifying the answer.
"""

import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
import scipy.sparse as sp

import lpmdp as lp
from benchmarks import peers
from benchmarks.families import FAMILIES, SIZES
from benchmarks.timing import best_time, geometric_mean, print_table
from lpmdp import ambiguity

ACCURACY = 1e-6
# Smaller, since Storm reads its model from a text file and is run at several precisions.
STORM_SIZES = {"random": 10_000, "grid": 10_000, "inventory": 201, "tandem": 10_000}


def intervals(mdp):
    return ambiguity.Interval(0.7 * mdp.P, (1.3 * mdp.P).minimum(1))


def time_lpmdp(mdp, discount, doubt):
    """The time to a certified 1e-6, and the solution."""
    criterion = lp.Discounted(discount)
    seconds, solution = best_time(lambda: lp.solve(mdp, criterion, ambiguity=doubt, atol=ACCURACY))
    assert solution.error <= ACCURACY
    return seconds, solution


def time_quantecon(mdp, discount):
    """The nominal problem by its fastest method."""
    criterion = lp.Discounted(discount)
    exact = mdp.sign * lp.solve(mdp, criterion, atol=ACCURACY / 2).value_array
    problem = mdp, criterion, exact, ACCURACY
    return peers.fastest(peers.quantecon, peers.QUANTECON_METHODS, *problem, limit=60)


def storm_model(mdp, discount, doubt):
    """Storm has no discount for intervals, so a goal takes 1 - discount of every row. It needs
    rewards from 0 up. Returns its model, and what the shift in rewards adds to each value."""
    import stormpy

    def with_goal(rows):
        return sp.hstack([discount * rows, np.full((mdp.n_pairs, 1), 1 - discount)], format="csr")

    shift = -(mdp.sign * mdp.reward).min()
    rows = with_goal(mdp.P), mdp.sign * mdp.reward + shift
    ending = lp.MDP.from_pairs(mdp.pair_state, mdp.pair_action, *rows)
    bounds = ambiguity.Interval(with_goal(doubt.lower), with_goal(doubt.upper))
    with tempfile.TemporaryDirectory() as folder:
        lp.write(ending, path := Path(folder, "model.drn"), ambiguity=bounds)
        return stormpy.build_model_from_drn[stormpy.Interval](str(path)), shift / (1 - discount)


def time_storm(mdp, discount, doubt, reference):
    """The time and error at the loosest of Storm's precisions that reaches the accuracy."""
    import stormpy

    model, offset = storm_model(mdp, discount, doubt)
    question = stormpy.parse_property('Rmax=? [F "terminal"]')
    environment = stormpy.Environment()
    solver = environment.solver().min_max()
    solver.method = stormpy.environments.MinMaxMethod.VALUE_ITERATION
    solver.relative_termination_criterion = False
    mode = stormpy.UncertaintyResolutionMode.ROBUST
    for digits in range(6, 13):
        solver.precision = stormpy.Rational(10.0**-digits)
        seconds, result = best_time(
            lambda: stormpy.model_checking(
                model, question, uncertainty_resolution_mode=mode, environment=environment
            ),
            repeats=2,
        )
        values = np.array([result.get_value(s) for s in range(mdp.n_states)]) - offset
        if (error := np.abs(values - reference).max()) <= ACCURACY:
            return seconds, error
    raise AssertionError(f"Storm and lpmdp differ by {error:.1e}.")


def against_storm(sizes, discount=0.95):
    rows = []
    for family, size in sizes.items():
        mdp = FAMILIES[family](size)
        doubt = intervals(mdp)
        exact = lp.solve(mdp, lp.Discounted(discount), ambiguity=doubt, atol=ACCURACY / 50)
        ours, solution = time_lpmdp(mdp, discount, doubt)
        assert np.abs(solution.value_array - exact.value_array).max() <= ACCURACY
        theirs, error = time_storm(mdp, discount, doubt, mdp.sign * exact.value_array)
        times = {"lpmdp": ours, "Storm": theirs, "speed-up": theirs / ours, "Storm's error": error}
        rows.append({"family": family, "nonzeros": mdp.P.nnz, **times})
    print_table(f"Interval models at discount {discount}, seconds", rows)
    print(f"Geometric mean speed-up: {geometric_mean(row['speed-up'] for row in rows):.1f}")


def against_nominal(sizes, discounts):
    rows = []
    for family, size in sizes.items():
        mdp = FAMILIES[family](size)
        for discount in discounts:
            nominal = time_quantecon(mdp, discount)
            sets = intervals(mdp), ambiguity.L1(0.2), ambiguity.L1(0.4, rectangular="s")
            box, apart, shared = (time_lpmdp(mdp, discount, doubt)[0] for doubt in sets)
            ratios = {"interval": box / nominal, "L1": apart / nominal, "s / sa": shared / apart}
            rows.append({"family": family, "discount": discount, "QuantEcon": nominal, **ratios})
    print_table("QuantEcon's nominal seconds, and robust solves as multiples", rows)
    for name in ("interval", "L1", "s / sa"):
        print(f"Geometric mean, {name}: {geometric_mean(row[name] for row in rows):.2f}")


def memory(sizes):
    rows = []
    for size in sizes:
        mdp = lp.models.random_mdp(size, n_actions=2, n_successors=4)
        sets = {"listed": intervals(mdp), "all": ambiguity.LInf(0.05, support="all")}
        for support, doubt in sets.items():
            tracemalloc.start()
            solution = lp.solve(mdp, lp.Discounted(0.95), ambiguity=doubt, atol=ACCURACY)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            figures = {"seconds": solution.solver.seconds, "bytes a nonzero": peak / mdp.P.nnz}
            rows.append({"states": size, "nonzeros": mdp.P.nnz, "support": support, **figures})
    print_table("Interval models: peak memory of a solve", rows)


def main(quick: bool = False):
    for size in (30, 300):  # compile
        small = FAMILIES["random"](size)
        peers.quantecon(small, lp.Discounted(0.9), {}, ACCURACY)
        for doubt in (intervals(small), ambiguity.L1(0.2, "s", "all"), ambiguity.L1(0.2)):
            lp.solve(small, lp.Discounted(0.9), ambiguity=doubt)
    tiny = {"random": 300, "grid": 400, "inventory": 61, "tandem": 400}
    against_storm(tiny if quick else STORM_SIZES)
    against_nominal(tiny if quick else SIZES, (0.95,) if quick else (0.95, 0.999))
    memory((1_000, 10_000) if quick else (100_000, 1_000_000))
