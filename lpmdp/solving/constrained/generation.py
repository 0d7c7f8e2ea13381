"""Column generation (Dantzig and Wolfe, 1960).

A small master LP mixes the policies found so far. Its prices turn the rows into a reward, and the
best policy for that reward both bounds the optimum and joins the master. No transition probability
ever reaches HiGHS, so none can be dropped.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from lpmdp.backends.highs import PRECISE, Highs
from lpmdp.backends.matrix import Matrix
from lpmdp.backends.scaling import row_maxima
from lpmdp.core.arrays import Floats
from lpmdp.core.errors import SolveError, UnboundedError
from lpmdp.dp.system import Tolerance
from lpmdp.solving.constrained.coupling import FEASIBLE, Coupling, dot
from lpmdp.solving.constrained.oracle import Column, Offer, Oracle

MOST_ROUNDS = 2000
# The master's rows and objective are scaled to this size, to gain digits on HiGHS's tolerances.
ZOOM = 100.0


class Mix(NamedTuple):
    """A solution of the master. `size` is the objective's terms, added without their signs."""

    weights: Floats
    extras: Floats
    prices: Floats
    value: float
    size: float
    excess: Floats


@dataclass(frozen=True, eq=False)
class Plan:
    """A mixture of columns that meets the rows, and the prices that bound the optimum."""

    columns: list[Column]
    weights: Floats
    extras: Floats
    prices: Floats
    value: float
    bound: float
    offer: Offer
    rounds: int

    def occupancy(self, n_pairs: int) -> Floats:
        parts = zip(self.weights, self.columns, strict=True)
        return np.sum([weight * column.spread(n_pairs) for weight, column in parts], axis=0)


class Conflict(Exception):
    """No policy meets the rows that have a price. Moving each by its `excess` would do."""

    def __init__(self, prices: Floats, excess: Floats) -> None:
        super().__init__(prices, excess)
        self.prices, self.excess = prices, excess


class Master:
    """The LP over mixtures of the columns in `pool`, which it extends in place."""

    def __init__(self, coupling: Coupling, pool: list[Column], n_pairs: int) -> None:
        self.coupling, self.pool, self.n_pairs = coupling, pool, n_pairs
        self.totals: list[Floats] = []
        self.objective_size = 0.0

    def add(self, column: Column) -> bool:
        """Whether the column was new."""
        for known in self.pool:
            if known.is_ray == column.is_ray and np.array_equal(known.choice, column.choice):
                return False
        self.pool.append(column)
        return True

    def table(self) -> Floats:
        """[signed or absolute, objective then rows, column]: what each column adds up to."""
        coupling = self.coupling
        for column in self.pool[len(self.totals) :]:
            x = column.spread(self.n_pairs)
            signed = np.append(dot(coupling.reward, x), coupling.rows @ x)
            sizes = np.append(dot(np.abs(coupling.reward), x), coupling.sizes @ x)
            self.totals.append(np.array([signed, sizes]))
        return np.stack(self.totals, axis=-1)

    def row_scales(self) -> Floats:
        coupling, sizes = self.coupling, self.table()[1, 1:]
        least = np.where(sizes > 0, sizes, np.inf).min(axis=1)
        scale = np.where(coupling.bound_sizes > 0, coupling.bound_sizes, least)
        scale = np.maximum(scale, 1e-10 * sizes.max(axis=1))
        others = row_maxima(abs(coupling.extras.rows))
        return np.where(np.isfinite(scale), scale, np.where(others > 0, others, 1.0))

    def solve(self, excess: Floats | None) -> Mix:
        """The best mixture within rows widened by `excess`; with None, the least excess."""
        mix = self._solve(excess)
        is_off_scale = not self.objective_size / 10 <= mix.size <= self.objective_size * 1e3
        if excess is not None and mix.size > 0 and is_off_scale:
            self.objective_size = mix.size
            mix = self._solve(excess)
        return mix

    def _solve(self, excess: Floats | None) -> Mix:
        coupling, extras = self.coupling, self.coupling.extras
        (signed, sizes), k, n = self.table(), len(coupling.low), len(self.pool)
        row = ZOOM / self.row_scales()
        others = sp.diags_array(row) @ extras.rows if len(extras.low) else extras.rows
        unit = row_maxima(abs(others.T))
        unit = np.divide(ZOOM, unit, out=np.ones(len(unit)), where=unit > 0)
        reward = np.append(signed[0], extras.reward * unit)
        largest = np.abs(reward).max() or 1.0
        goal = ZOOM / max(self.objective_size or largest, 1e-16 * largest)
        is_policy = np.array([not column.is_ray for column in self.pool], dtype=float)
        A = sp.csc_array(np.vstack([signed[1:] * row[:, None], ZOOM * is_policy]))
        low, high = coupling.low, coupling.high
        if excess is None:
            goal, cost = 1.0, np.append(0 * reward, -np.ones(2 * k))
            others = sp.hstack([others * unit, -sp.eye_array(k), sp.eye_array(k)])
        else:
            cost, low, high = goal * reward, low + excess.clip(max=0), high + excess.clip(min=0)
            others = others * unit if len(unit) else others
        if others.shape[1]:
            below = sp.csr_array((1, others.shape[1]))
            A = sp.hstack([A, sp.vstack([others, below])], format="csc")
        least, most = np.zeros(len(cost)), np.full(len(cost), np.inf)
        own = slice(n, n + len(unit))
        least[own], most[own] = extras.low / unit, extras.high / unit
        ends = np.append(low * row, ZOOM), np.append(high * row, ZOOM)
        z, duals = _solved(
            Matrix(A, cost, 0.0, True, *ends, least, most, np.zeros_like(cost, bool))
        )
        # A weight is noise if it adds next to nothing to every row.
        reach = np.abs(signed[1:] * row[:, None]).max(axis=0, initial=ZOOM) / ZOOM
        weights = np.where(z[:n] * reach > 1e-13, z[:n], 0.0)
        weights /= weights @ is_policy
        y = np.clip(z[own] * unit, extras.low, extras.high)
        value = signed[0] @ weights + extras.reward @ y + coupling.offset
        size = sizes[0] @ weights + np.abs(extras.reward) @ np.abs(y)
        if excess is None:
            excess = (z[own.stop : own.stop + k] - z[own.stop + k :]) / row
            value = -np.abs(excess) @ row
        return Mix(weights, y, coupling.valid_prices(duals[:k] * row / goal), value, size, excess)


def _solved(matrix: Matrix) -> tuple[Floats, Floats]:
    # Whatever HiGHS has is used, even if it doubts it: the bound and the policy are checked later.
    for method, options in (("simplex", PRECISE), ("primal-simplex", {"presolve": "off"})):
        outcome = Highs(matrix, method, options).run()
        if outcome.status == "optimal":
            break
    if outcome.status == "unbounded":
        raise UnboundedError(
            "The objective is unbounded: an added variable or a cycle improves it without limit. "
            "Bound it with a constraint.",
            "unbounded",
        )
    if outcome.x is None or outcome.duals is None or outcome.status == "infeasible":
        raise SolveError(
            f"HiGHS failed on the master LP: {outcome.message}. Rescale the costs.", outcome.status
        )
    return outcome.x, outcome.duals


def generate(
    coupling: Coupling,
    oracle: Oracle,
    tolerance: Tolerance,
    pool: list[Column] | None = None,
) -> Plan:
    """Solve the coupled problem, starting from the columns in `pool` and adding to them.

    Raises `Conflict` if it is infeasible.
    """
    master = Master(coupling, [] if pool is None else pool, oracle.n_pairs)
    known = len(master.pool)
    if not known:
        rough = 1e-3 * float(np.abs(coupling.reward).mean())
        first = oracle.best(coupling.reward, np.abs(coupling.reward), rough)
        master.add(oracle.column(first.choice))
    excess = _least_excess(master, oracle)
    best: tuple[float, Floats, Offer] | None = None
    looseness = np.inf
    for _ in range(MOST_ROUNDS):
        mix = master.solve(excess)
        target = max(tolerance.allowed(mix.value) / 4, 1e-14 * mix.size)
        if best is not None and best[0] - mix.value <= target:
            break
        looseness = min(looseness, 1e-3 * mix.size if best is None else (best[0] - mix.value) / 50)
        looseness = max(looseness, target / 4)
        offer = oracle.best(*coupling.priced(mix.prices), looseness)
        bound = offer.bound + coupling.rest(mix.prices)
        if best is None or bound <= best[0]:
            best = bound, mix.prices, offer
        if best[0] - mix.value <= target:
            break
        if not master.add(offer.ray or oracle.column(offer.choice)):
            if looseness <= target / 4:
                break
            looseness = 0.0
    assert best is not None
    used = np.flatnonzero(mix.weights > 0)
    used = used[np.argsort(-mix.weights[used], kind="stable")]
    columns, rounds = [master.pool[j] for j in used], len(master.pool) - known
    return Plan(
        columns, mix.weights[used], mix.extras, best[1], mix.value, best[0], best[2], rounds
    )


def _least_excess(master: Master, oracle: Oracle) -> Floats:
    """Add columns until they can meet the rows, and return what rounding leaves over."""
    aimless, looseness = master.coupling.aimless(), 1e-3
    for _ in range(MOST_ROUNDS):
        mix = master.solve(None)
        if -mix.value <= 1e-13 * ZOOM:
            return mix.excess
        offer = oracle.best(*aimless.priced(mix.prices), -looseness * mix.value)
        bound = offer.bound + aimless.rest(mix.prices)
        is_settled = bound - mix.value <= -FEASIBLE * mix.value
        if is_settled or not master.add(offer.ray or oracle.column(offer.choice)):
            if is_settled or looseness == 0:
                break
            looseness = 0.0
    else:
        raise SolveError(f"No feasible policy was found in {MOST_ROUNDS} rounds.", "limit")
    if -mix.value <= FEASIBLE * ZOOM / 2:
        return mix.excess
    if bound >= 0:
        raise SolveError(
            "Rounding leaves it open whether any policy meets the constraints. Loosen the bounds.",
            "failed",
        )
    raise Conflict(mix.prices, mix.excess)
