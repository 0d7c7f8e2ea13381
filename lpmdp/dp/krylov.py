"""BiCGSTAB (van der Vorst, 1992), preconditioned by an incomplete LU factorisation."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from numba import njit

from lpmdp.core.arrays import EPS, Floats
from lpmdp.dp.system import unsigned

MOST_STEPS, STEPS_PER_RESTART = 1500, 150


@njit(cache=True, nogil=True)
def _incomplete_lu(row: Any, column: Any, lu: Floats, diagonal: Any) -> None:
    """ILU(0) in place, with the reciprocals of the pivots on the diagonal."""
    place = np.zeros(len(diagonal), np.int64)
    for i in range(len(diagonal)):
        for e in range(row[i], row[i + 1]):
            place[column[e]] = e + 1
        e = np.int64(row[i])
        while column[e] < i:
            k = column[e]
            lu[e] *= lu[diagonal[k]]
            for u in range(diagonal[k] + 1, row[k + 1]):
                if place[column[u]] > row[i]:
                    lu[place[column[u]] - 1] -= lu[e] * lu[u]
            e += 1
        diagonal[i], lu[e] = e, 1 / max(lu[e], 1e-14)


@njit(cache=True, nogil=True)
def _precondition(row: Any, column: Any, lu: Floats, diagonal: Any, b: Floats) -> Floats:
    n = len(b)
    x = np.empty(n)
    for i in range(n):
        total = b[i]
        for e in range(row[i], diagonal[i]):
            total -= lu[e] * x[column[e]]
        x[i] = total
    for i in range(n - 1, -1, -1):
        total = x[i]
        for e in range(diagonal[i] + np.uint32(1), row[i + 1]):
            total -= lu[e] * x[column[e]]
        x[i] = total * lu[diagonal[i]]
    return x


def _dot(a: Floats, b: Floats) -> float:
    return float(np.einsum("i,i", a, b))  # BLAS would start threads of its own


class Krylov:
    """Solves with a sparse M-matrix whose diagonal is stored."""

    def __init__(self, matrix: sp.csr_array) -> None:
        matrix.sort_indices()
        self.matrix = matrix
        structure = unsigned(matrix.indptr), unsigned(matrix.indices)
        self.factors = (*structure, matrix.data.copy(), np.empty(matrix.shape[0], np.uint32))
        self.is_regular = bool((matrix.diagonal() > 0).all())
        if self.is_regular:
            _incomplete_lu(*self.factors)

    def solve(self, b: Floats, guess: Floats | None = None) -> Floats | None:
        """The solution with a residual at rounding level, or None if that takes too long."""
        scale = float(np.abs(b).max())
        if scale == 0 or not self.is_regular:
            return np.zeros(len(b)) if scale == 0 else None
        b = b / scale
        x = np.zeros(len(b)) if guess is None else guess / scale
        previous = np.inf
        for _ in range(MOST_STEPS // STEPS_PER_RESTART):
            residual = b - self.matrix @ x
            size, floor = np.abs(residual).max(), EPS * (1 + np.abs(x).max())
            if size <= 16 * floor or previous / 4 < size <= 1024 * floor:
                return x * scale
            if not size < np.inf:
                break
            previous = size
            with np.errstate(all="ignore"):
                x = x + self._correction(residual / size, max(4 * floor / size, 1e-10)) * size
        return None

    def _correction(self, r: Floats, target: float) -> Floats:
        x, p = np.zeros(len(r)), r.copy()
        shadow = np.random.default_rng(0).random(len(r))  # r itself breaks down when it is sparse
        rho = _dot(shadow, r)
        for _ in range(STEPS_PER_RESTART):
            y = _precondition(*self.factors, p)
            v = self.matrix @ y
            if rho == 0 or (slope := _dot(shadow, v)) == 0:
                break
            alpha = rho / slope
            x += alpha * y
            r = r - alpha * v
            if not np.abs(r).max() > target:
                break
            z = _precondition(*self.factors, r)
            t = self.matrix @ z
            if (omega := _dot(t, r) / (_dot(t, t) or 1.0)) == 0:
                break
            x += omega * z
            r -= omega * t
            rho, before = _dot(shadow, r), rho
            p = r + (rho / before * alpha / omega) * (p - omega * v)
        return x
