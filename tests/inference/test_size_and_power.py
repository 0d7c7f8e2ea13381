"""A quick part of `python -m benchmarks inference_study`."""

import numpy as np
import pytest

from benchmarks.inference_study import TABLES
from examples.ab_test_with_carryover import power

CASES = {case.name: case for cases in TABLES.values() for case in cases()}
RUNS = {
    "chain, memory 0, 50 x 20, order 1": 80,
    "chain, memory 0.2, 50 x 20, order 1": 20,
    "tiger hidden, 50 episodes, order 4": 50,
    "tiger seen, 100 episodes, order 8": 160,
    "forests, memory 0": 12,
    "forests, slow rotation in three dimensions": 12,
    "carryover effect 0, linear": 300,
    "two states, adaptive, effect 0": 80,
    "two dimensions, degree 1, alternating, effect 0.1": 50,
}


@pytest.mark.parametrize(("name", "runs"), RUNS.items())
def test_rate_meets_its_reference(name, runs):
    rate = CASES[name].rate(runs)
    assert CASES[name].passes(rate, runs), rate


def test_only_the_long_run_test_sees_carryover():
    rates = power(200, np.random.default_rng(0))
    for name, published in {"t-test": 0.04, "DML": 0.06, "ab_test": 0.73}.items():
        error = np.sqrt(published * (1 - published) / 200)
        assert rates[name] == pytest.approx(published, abs=3 * error)
