"""How much a payoff varies with the disturbance: the constants in Lee's bounds.

If two distribution functions differ by at most e, the means of a function f differ by at most e
times the total variation of f, which is at most the width of the support times f's Lipschitz
constant (Lemmas EC.1 and EC.2 of Lee, "Is Separately Modeling Subpopulations Beneficial for
Sequential Decision-Making?").
"""

from typing import Literal

import numpy as np

from lpmdp.core.arrays import Bools, Floats
from lpmdp.core.criteria import Criterion, Discounted, FiniteHorizon
from lpmdp.core.errors import UnsupportedError, check_option
from lpmdp.core.outcomes import OutcomeRows

Variant = Literal["a", "b", "b+"]


def variation_constants(
    rows: OutcomeRows,
    values: Floats,
    discount: float,
    variant: Variant = "a",
    pairs: Bools | None = None,
) -> Floats:
    """For each row, a bound on the total variation in z of `reward + discount * value`.

    Parameters
    ----------
    values : array [state], or [k, state]
        The next period's values. The bound holds for each of the k vectors.
    variant : "a", "b" or "b+"
        "a" is Lee's, from Lipschitz constants; "b" adds the total variations of reward and value;
        "b+" takes the total variation of their sum. Each is at most the one before.
    pairs : boolean array over pairs, optional
        The pairs that the bound must hold for; by default all.
    """
    check_option("variant", variant, ("a", "b", "b+"))
    first = rows.entry_start[:-1]

    def steps(by_entry: Floats) -> Floats:
        size = np.abs(np.diff(by_entry, axis=-1, prepend=0.0))
        size[..., first] = 0.0
        return size

    def largest(by_pair: Floats) -> Floats:
        by_row, worst = np.zeros(rows.n_rows), np.atleast_2d(by_pair).max(axis=0)
        np.maximum.at(by_row, rows.pair_row, worst if pairs is None else worst * pairs)
        return by_row

    future = discount * np.asarray(values)[..., rows.next_state]
    if variant == "a":
        gaps = steps(rows.level[rows.entry_cell])
        gaps[gaps == 0] = 1.0
        reward, value = (
            largest(np.maximum.reduceat(steps(part) / gaps, first, axis=-1))
            for part in (rows.reward, future)
        )
        return (rows.level[rows.start[1:] - 1] - rows.level[rows.start[:-1]]) * (reward + value)
    total = steps(rows.reward) + steps(future) if variant == "b" else steps(rows.reward + future)
    return largest(np.add.reduceat(total, first, axis=-1))


def accumulate(criterion: Criterion, errors: Floats) -> float:
    """The error in a value when each period adds at most the largest of its `errors`.

    `errors` is an array [row] for a discounted criterion, and [period, row] for a finite horizon.
    """
    if isinstance(criterion, Discounted):
        return float(np.max(errors) / (1 - criterion.discount))
    if isinstance(criterion, FiniteHorizon):
        return float(criterion.discount ** np.arange(criterion.horizon) @ np.max(errors, axis=1))
    raise UnsupportedError("This bound needs a Discounted or a FiniteHorizon criterion.")
