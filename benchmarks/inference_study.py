"""Size and power of the Markov test and the A/B test, by simulation.

Each case has the rate expected of it and the number of runs behind that rate. The two marked
"published" are from Shi and others (2023); the others are from separate implementations.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple
from zlib import crc32

import numpy as np

from benchmarks import inference_designs as designs
from benchmarks.timing import print_table
from lpmdp import data, inference, models

LEVEL = 0.05
MOST_RUNS = 1000


class Case(NamedTuple):
    name: str
    rejects: Callable
    null: bool
    expected: float = LEVEL
    expected_runs: float = np.inf
    runs: int = MOST_RUNS

    def rate(self, runs):
        streams = np.random.default_rng(crc32(self.name.encode())).spawn(runs)
        return float(np.mean([self.rejects(rng) for rng in streams]))

    def passes(self, rate, runs):
        """Within three Monte Carlo errors: a size of the level, a power of its reference."""
        if self.null:
            return rate <= LEVEL + 3 * np.sqrt(LEVEL * (1 - LEVEL) / runs)
        p = self.expected
        error = np.sqrt(p * (1 - p) * (1 / runs + 1 / self.expected_runs))
        return abs(rate - p) <= max(0.01, 3 * error) + 1e-12


def markov(make_log, order, rng, **options):
    return inference.markov_test(make_log(rng), order, n_resamples=399, rng=rng, **options).reject


def tiger(episodes, hidden, rng):
    return data.Trajectories.from_frame(models.tiger_reports(episodes, hidden=hidden, rng=rng))


def chain_cases():
    for memory, shape, order, expected in [
        (0, (50, 20), 1, 0.046),
        (0, (50, 20), 3, 0.048),
        (0, (1, 1000), 1, 0.050),
        (0.1, (50, 20), 1, 0.27),
        (0.2, (50, 20), 1, 0.99),
        (0.2, (50, 20), 2, 0.034),
    ]:
        make = partial(designs.chain, memory=memory, episodes=shape[0], length=shape[1])
        name = f"chain, memory {memory}, {shape[0]} x {shape[1]}, order {order}"
        yield Case(name, partial(markov, make, order), not memory or order > 1, expected, 1000)
    make = partial(designs.chain, memory=0, n_states=30)
    yield Case("chain of 30 states, memory 0", partial(markov, make, 1), True, runs=300)


def tiger_cases():
    for episodes, hidden, rates in [
        (50, True, (1, 0.99, 0.91, 0.50, 0.14, 0.05)),
        (100, True, (1, 1, 1, 0.92, 0.38, 0.09)),
        (200, True, (1, 1, 1, 1, 0.81, 0.20)),
        (100, False, (0.052, 0.050, 0.038, LEVEL, 0.040, 0.040)),
    ]:
        for order, expected in zip((1, 2, 4, 6, 8, 10), rates, strict=True):
            name = f"tiger {'hidden' if hidden else 'seen'}, {episodes} episodes, order {order}"
            test = partial(markov, partial(tiger, episodes, hidden), order)
            yield Case(name, test, not hidden, expected, 500, runs=300)


def forest_cases():
    for memory, expected, runs in [(0, 0.055, 400), (0.3, 0.99, 100)]:
        test = partial(markov, partial(designs.autoregression, memory=memory), 1, trees=10)
        yield Case(f"forests, memory {memory}", test, not memory, expected, runs, runs // 2)
    make = partial(designs.autoregression, memory=0, episodes=1, length=1000, persistence=0.9)
    yield Case("forests, one slow series", partial(markov, make, 1, trees=10), True, runs=200)
    for name, dimension, move in [
        (
            "slow rotation in three dimensions",
            3,
            lambda s, a, e: 0.9 * np.roll(s, 1, 1) + a / 5 + e,
        ),
        ("switching slopes", 2, lambda s, a, e: (1.4 * a - 0.7) * s + np.roll(s, 1, 1) / 4 + e),
        ("workload of a queue", 1, lambda s, a, e: np.maximum(s + 0.3 - a + e, 0)),
    ]:
        make = partial(designs.first_order, move=move, dimension=dimension)
        yield Case(f"forests, {name}", partial(markov, make, 1, trees=10), True, runs=200)


def one_look(effect, carryover, basis, rng, reference=designs.normal_reference(1)):  # noqa: B008
    log = designs.two_examples(rng, effect, carryover)
    return inference.ab_test(
        log, designs.CRITERION, reference=reference, basis=basis, rng=rng
    ).reject


def one_look_cases():
    linear, spline = data.Polynomial(1), data.Spline([-2.5, 0, 2.5])
    for effect, carryover, basis, label, expected, runs in [
        (0.1, False, linear, "linear (published)", 0.98, 4000),
        (0.1, True, linear, "linear (published)", 0.73, 4000),
        (0, False, linear, "linear", 0.054, 4000),
        (0, True, linear, "linear", 0.051, 4000),
        (0.1, False, spline, "spline", 0.98, 1000),
        (0.1, True, spline, "spline", 0.70, 1000),
        (0, True, "cv", "cross-validated", LEVEL, 500),
    ]:
        name = f"{'carryover' if carryover else 'direct'} effect {effect}, {label}"
        test = partial(one_look, effect, carryover, basis)
        yield Case(name, test, not effect, expected, runs, min(runs, 2000))


def monitored(effect, assignment, degree, rng):
    return designs.experiment(rng, effect, assignment, degree, n_resamples=1000).reject


def sequential_cases():
    for degree, runs, rates in [
        (None, 2000, ((0.052, 0.81), (0.048, 0.81), (0.057, 0.74))),
        (1, 500, ((0.050, 0.93), (0.050, 0.91), (0.060, 0.90))),
        (4, 500, ((0.054, 0.86), (0.036, 0.87), (0.052, 0.82))),
    ]:
        for assignment, both in zip(("coin", "alternating", "adaptive"), rates, strict=True):
            for effect, expected in zip((0, 0.1), both, strict=True):
                design = "two states" if degree is None else f"two dimensions, degree {degree}"
                test = partial(monitored, effect, assignment, degree)
                name = f"{design}, {assignment}, effect {effect}"
                yield Case(name, test, not effect, expected, runs, 500 if degree is None else 300)


TABLES = {
    "A/B test, one look": one_look_cases,
    "A/B test, five looks": sequential_cases,
    "Markov test, chains": chain_cases,
    "Markov test, Tiger": tiger_cases,
    "Markov test, continuous states": forest_cases,
}


def main(quick=False):
    for title, cases in TABLES.items():
        rows = []
        for case in cases():
            runs = 2 if quick else case.runs
            rate = case.rate(runs)
            rows.append(
                {"case": case.name, "measures": "size" if case.null else "power", "runs": runs}
                | {"rate": rate, "reference": case.expected, "passes": case.passes(rate, runs)}
            )
        print_table(title, rows)
