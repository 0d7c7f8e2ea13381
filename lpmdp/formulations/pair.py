"""A primal and dual LP as one matrix, from which either form is written.

For rewards, with the signs reversed for costs:

    primal   minimise  weight @ v + offset   subject to  A v >= payoff,     v free
    dual     maximise  payoff @ x + offset   subject to  A' x = weight,     x >= 0
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from lpmdp.core.arrays import Bools, Floats, Ints, row_of_entries
from lpmdp.dp.system import System


class Family(NamedTuple):
    """A run of rows or columns of A: a variable in one form, and a constraint in the other.

    Each member is labelled by a period, a state and an action, as positions, or by those of the
    three that are not None. The members for side constraints have `names` instead.
    """

    variable: str
    constraint: str
    state: Ints | None = None
    action: Ints | None = None
    period: Ints | None = None
    names: tuple[str, ...] = ()

    @property
    def size(self) -> int:
        return (len(self.names) or 1) if self.state is None else len(self.state)


@dataclass(frozen=True, eq=False)
class LPPair:
    """The arrays of both forms, in the user's own signs.

    Attributes
    ----------
    rows : families of the dual's variables. The first is the occupancy, in the order of the
        pairs, period after period.
    columns : families of the primal's variables. The first is the value, or the bias.
    basis : from a policy's choices to the rows and columns of A in its basis
    values : from the primal's variables to values over states, or [period, state]
    slack : by column, 1 where the dual's row is <= instead of ==, and -1 where it is >=
    """

    A: sp.csr_array
    payoff: Floats
    weight: Floats
    offset: float
    rows: tuple[Family, ...]
    columns: tuple[Family, ...]
    basis: Callable[[Ints], tuple[Bools, Bools]]
    values: Callable[[Floats], Floats]
    slack: Floats | float = 0.0

    def dual_rows(self) -> tuple[Floats, Floats]:
        """The lower and upper ends of the dual's rows."""
        slack, weight = np.asarray(self.slack), self.weight
        return np.where(slack > 0, -np.inf, weight), np.where(slack < 0, np.inf, weight)

    def primal_bounds(self, is_reward: bool) -> tuple[Floats, Floats]:
        """The lower and upper bounds of the primal's variables."""
        side = np.broadcast_to(self.slack, len(self.weight)) * (1 if is_reward else -1)
        return np.where(side > 0, 0.0, -np.inf), np.where(side < 0, 0.0, np.inf)


def outflow(system: System) -> sp.csr_array:
    """The matrix E - discount * P, where E marks each pair's own state.

    The entry for that state is summed from what leaves it, so that a rare exit keeps its digits.
    """
    P, own = system.P, system.pair_state
    pair = row_of_entries(P.indptr)
    moves = np.where(P.indices == own[pair], 0.0, system.discount * P.data)
    leaving = 1 - system.discount + np.bincount(pair, moves, system.n_pairs)
    return marks(own, system.n_states, leaving) - sp.csr_array(
        (moves, P.indices, P.indptr), P.shape
    )


def marks(columns: Ints, width: int, entries: Any = 1.0) -> sp.csr_array:
    """A matrix with one entry in each row."""
    data = np.broadcast_to(entries, len(columns)).astype(float)
    return sp.csr_array((data, np.array(columns), np.arange(len(data) + 1)), (len(data), width))


def chosen(choice: Ints, n_pairs: int) -> Bools:
    """Which pairs a policy plays."""
    played = np.zeros(n_pairs, dtype=bool)
    played[choice[choice >= 0]] = True
    return played
