"""The checks that every model passes, worded in the user's labels."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import scipy.sparse as sp

from lpmdp.core.arrays import EPS, Floats
from lpmdp.core.errors import ModelError
from lpmdp.core.labels import show

# A hundred probabilities typed to six places miss 1 by at most this much.
ROW_SUM_TOLERANCE = 5e-5
# Leaves room for the longest horizons before a value overflows.
LARGEST_REWARD = 1e150

Namer = Callable[[int], str]


def check_distinct(labels: pd.Index, what: str) -> None:
    """Refuse a label that stands for two states or two actions."""
    if not labels.is_unique:
        repeated = labels[labels.duplicated()][0]
        raise ModelError(f"The {what} label {show(repeated)} is given twice. Rename one of them.")


def check_amounts(amounts: Floats, name: Namer) -> None:
    """Refuse rewards, costs and values that are not finite. `name(i)` describes entry i."""
    if amounts.size and not -LARGEST_REWARD <= amounts.min() <= amounts.max() <= LARGEST_REWARD:
        i = int(np.argmin(np.abs(amounts.ravel()) <= LARGEST_REWARD))
        raise ModelError(
            f"{name(i)} is {amounts.flat[i]}. "
            f"Give a finite number, at most {LARGEST_REWARD:g} in size."
        )


def check_probabilities(probabilities: Floats, name: Namer) -> None:
    """Refuse entries that are negative, above 1 or not numbers. `name(i)` describes entry i."""
    top = 1 + ROW_SUM_TOLERANCE
    if probabilities.size and not 0 <= probabilities.min() <= probabilities.max() <= top:
        i = int(np.argmin((probabilities >= 0) & (probabilities <= top)))
        raise ModelError(f"{name(i)} is {probabilities.flat[i]}. Give a number from 0 to 1.")


def check_sums(sums: Floats, name: Namer) -> None:
    """Refuse distributions that miss 1 by more than rounding. `name(i)` describes row i."""
    wrong = np.abs(sums - 1) > ROW_SUM_TOLERANCE
    if wrong.any():
        i = int(wrong.argmax())
        remedy = "Add the missing outcome" if sums[i] < 1 else "Lower them, or remove a repeat"
        raise ModelError(f"{name(i)} sum to {sums[i]:.8g}, not 1. {remedy}.")


def normalised_rows(P: sp.csr_array, name_pair: Namer) -> sp.csr_array:
    """`P` with rows that sum to 1. Rows that already do are kept bit for bit."""
    sums = P @ np.ones(P.shape[1])
    check_sums(sums, lambda pair: f"Transitions from {name_pair(pair)}")
    lengths = np.diff(P.indptr)
    off = np.abs(sums - 1) > lengths * EPS
    if not off.any():
        return P
    data = np.repeat(np.where(off, sums, 1.0), lengths)
    return sp.csr_array((np.divide(P.data, data, out=data), P.indices, P.indptr), shape=P.shape)
