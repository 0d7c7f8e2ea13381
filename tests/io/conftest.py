import numpy as np
import pytest

import lpmdp as lp


@pytest.fixture
def save(tmp_path):
    def save(text, name="model.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save


@pytest.fixture
def rich():
    """A model that uses every field."""
    return lp.MDP.from_pairs(
        [1, 0, 1],
        ["=run", "=run", "fix it"],
        [[0, 1 / 3, 2 / 3, 0], [0.9, 0.1, 0, 0], [1, 0, 0, 0]],
        [[0, 2, 5, 0], [0.1, 0.1, 0, 0], [7, 0, 0, 0]],
        states=["007", ("worn", 2), "NA", "unused"],
        sense="min",
        terminal={"NA": -2.5},
        initial={"007": 0.75, "NA": 0.25},
        columns={"Down time": [0, 0, 1], "note": np.array(["a", "b", "c"], dtype=object)},
    )


@pytest.fixture
def assert_identical():
    def check(one, other):
        assert list(one.states) == list(other.states)
        assert list(one.pairs) == list(other.pairs)
        assert one.sense == other.sense
        for name in ("reward", "transition_reward", "terminal_values", "initial"):
            np.testing.assert_array_equal(getattr(one, name), getattr(other, name))
        np.testing.assert_array_equal(one.P.toarray(), other.P.toarray())
        np.testing.assert_equal(dict(one.columns), dict(other.columns))

    return check
