import numpy as np
import pandas as pd
import pytest

import lpmdp as lp
from lpmdp.data import OneHot, Polynomial, Spline, Trajectories

RNG = np.random.default_rng(0)
POINTS = pd.DataFrame({"x": 1e4 + RNG.normal(size=200), "y": RNG.random(200)})


def log_of(frame, **options):
    return Trajectories.from_frame(
        frame, state=list(frame), next_state=None, action=None, reward=None, **options
    )


@pytest.mark.parametrize(("basis", "size"), [(Polynomial(3), 7), (Spline(4), 11)])
def test_smooth_bases_have_full_rank_and_span_additive_cubics(basis, size):
    log = log_of(POINTS)
    basis = basis.fitted(log)
    now, _ = basis.features(log)
    assert np.linalg.matrix_rank(now) == basis.size == size
    target = 2 + (log.state[:, 0] - 1e4) ** 3 - log.state[:, 1] ** 2
    np.testing.assert_allclose(now @ np.linalg.lstsq(now, target)[0], target, atol=1e-8)


def test_splines_sum_to_one_and_are_constant_outside_their_knots():
    values = Spline([-2.5, 0, 2.5]).fitted(log_of(POINTS[["y"]]))([-9, -2.5, 0.3, 2.5, 9])
    np.testing.assert_allclose(values.sum(axis=1), 1)
    np.testing.assert_array_equal(values[[0, 3]], values[[1, 4]])


def test_a_binary_coordinate_gets_no_square():
    assert Polynomial(2).fitted(log_of(POINTS.assign(y=np.arange(200) % 2))).size == 4


def test_one_hot_features_vanish_after_the_end():
    frame = pd.DataFrame({"state": ["a", "b"], "next_state": ["b", "c"], "terminated": [0, 1]})
    log = Trajectories.from_frame(frame, action=None, reward=None)
    basis = OneHot().fitted(log)
    assert basis.features(log)[1].tolist() == [[0, 1], [0, 0]]
    assert basis.features(log, sparse=True)[1].toarray().tolist() == [[0, 1], [0, 0]]
    assert basis(["b"]).tolist() == [[0, 1]]
    with pytest.raises(lp.DataError, match="lacks state 'b'"):
        OneHot(["a"]).features(log)
    with pytest.raises(lp.DataError, match="not all numbers"):
        Polynomial().fitted(log)
    with pytest.raises(lp.DataError, match="needs finite states"):
        OneHot().fitted(log_of(POINTS))
