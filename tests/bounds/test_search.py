import numpy as np
import pytest

import lpmdp as lp
from lpmdp.bounds.search import fewest_draws


@pytest.mark.parametrize("wanted", [1, 2, 37, 1024, 1025, 765_432, 10**11])
@pytest.mark.parametrize(
    ("bound", "most_calls"),
    [
        (lambda n, wanted: (wanted / n) ** 0.5, 5),
        (lambda n, wanted: (n**-0.5 + 30 / n) / (wanted**-0.5 + 30 / wanted), 10),
        (lambda n, wanted: np.inf if n < wanted else 0.1 / n, 70),
        (lambda n, wanted: 2.0 if n < wanted else 0.0, 70),
    ],
)
def test_the_first_sufficient_size_is_found_in_few_calls(bound, most_calls, wanted):
    calls = []
    assert fewest_draws(lambda n: calls.append(n) or bound(n, wanted)) == wanted
    assert len(calls) <= most_calls


def test_a_bound_that_never_suffices_is_refused():
    with pytest.raises(lp.TooLargeError, match="larger error"):
        fewest_draws(lambda n: 1.5 + 1 / n)
