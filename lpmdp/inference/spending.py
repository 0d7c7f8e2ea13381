"""Boundaries that spread a test's level over several looks."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import ndtr, ndtri

from lpmdp.core.arrays import Floats

# The level spent once a share f of the planned data is in.
SPENDING: dict[str, Callable[[float, float], float]] = {
    "obrien-fleming": lambda alpha, f: 2 * ndtr(ndtri(alpha / 2) / np.sqrt(f)),
    "cubic": lambda alpha, f: alpha * f**3,
    "pocock": lambda alpha, f: alpha * np.log1p((np.e - 1) * f),
    "exponential": lambda alpha, f: alpha * np.expm1(-3 * f) / np.expm1(-3),
}


def next_boundary(correlation: Floats, spent: Sequence[float], draws: int, seed: int) -> float:
    """The last look's boundary, such that a share `spent[k]` of null paths has crossed by look k.

    Given the data, the multiplier bootstrap's statistics at the looks are jointly normal with this
    correlation, so they are drawn from it directly. The seed gives every look the same paths.
    """
    if len(spent) == 1:
        return float(-ndtri(spent[0]))
    factor = np.linalg.cholesky(correlation + 1e-9 * np.eye(len(spent)))
    paths = factor @ np.random.default_rng(seed).standard_normal((len(spent), draws))
    remaining, boundary = np.arange(draws), np.inf
    for statistics, level in zip(paths, spent, strict=True):
        keep, boundary = draws - int(draws * level + 1e-6), np.inf
        if keep < len(remaining):
            ranked = remaining[np.argpartition(statistics[remaining], keep)]
            remaining, boundary = ranked[:keep], statistics[ranked[keep]]
    return float(boundary)
