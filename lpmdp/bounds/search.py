"""Inverting a bound for its sample size, in few evaluations, since each may be costly."""

from collections.abc import Callable
from math import ceil, exp, inf, log

from lpmdp.core.errors import TooLargeError

MOST_DRAWS = 2**50
FIRST_GUESS = 1024
# After this many guesses the bound is evidently no power of n, and the search bisects.
MOST_GUESSES = 12


def fewest_draws(excess: Callable[[int], float]) -> int:
    """The n at which a falling function, the bound over the error allowed, first comes to 1.

    Bounds fall roughly as a power of n, so this is the secant method on logarithmic scales.
    """
    low, high, n = 0, MOST_DRAWS + 1, FIRST_GUESS
    points: list[tuple[float, float]] = []
    while high - low > 1:
        ratio = excess(n)
        low, high = (low, n) if ratio <= 1 else (n, high)
        guess = (low + high) // 2 if high <= MOST_DRAWS else 4 * low
        if 0 < ratio < inf and len(points) < MOST_GUESSES:
            x, y = log(n), log(ratio)
            slope = -0.5
            if points and points[-1][0] != x:
                slope = (y - points[-1][1]) / (x - points[-1][0])
            points.append((x, y))
            root = exp(min(x - y / slope, x + 10)) if slope < 0 else -inf
            guess = ceil(root) if low - 1 <= root <= high + 1 else guess
        n = min(max(guess, low + 1), high - 1)
    if high > MOST_DRAWS:
        raise TooLargeError(f"Over {MOST_DRAWS:.0e} draws are needed. Allow a larger error.")
    return high
