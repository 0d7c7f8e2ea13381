"""Forward and backward residuals for finite states, from counts.

Row r of a log has the window of `order` pairs that ends at r. Its forward residual is of the next
state, and its backward residual at lag q is of the pair in row r - order - q.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from lpmdp.core.arrays import Floats, Ints
from lpmdp.data.trajectories import Trajectories
from lpmdp.inference.checks import TooLittleData
from lpmdp.inference.history import pair_codes, window_codes
from lpmdp.inference.multiplier import CHUNK_ROWS

# With more (pair, next state) cells than this, random signs stand in for their indicators.
MOST_CELLS = 200
SIGN_FUNCTIONS = 100
# The evidence is sought among this many of the commonest pairs and next states.
MOST_SUSPECTS = 300
EVIDENCE_ROWS = 5


class CountResiduals:
    """Products of residuals. `sums[lag, function]` is complete once `chunks` has been consumed."""

    def __init__(self, log: Trajectories, order: int, lags: int, rng: np.random.Generator) -> None:
        self.log, self.order = log, order
        self.pair, self.successor = pair_codes(log), pd.factorize(log.next_state)[0]
        rows = np.flatnonzero(log.step >= order)
        window = window_codes(log, order)[rows]
        repeats = np.bincount(window)[window] > 1
        if not repeats.any():
            raise TooLittleData(
                f"At order {order}, no window of states and actions occurs twice, so there is "
                "nothing to compare. Give more data, merge states, or read them as continuous."
            )
        self.unique_share = 1 - float(repeats.mean())
        self.lag_rows = [np.count_nonzero(log.step >= order + lag) for lag in range(lags)]
        # A window seen once has no residual. Sorting the rest gives each chunk few windows.
        by_window = np.flatnonzero(repeats)[np.argsort(window[repeats], kind="stable")]
        self.rows, self.window = rows[by_window], pd.factorize(window[by_window])[0]

        n_pairs, n_states = self.pair.max() + 1, self.successor.max() + 1
        self.indicators = n_pairs * n_states <= MOST_CELLS
        self.backward, self.forward = (
            np.eye(n, dtype=np.float32) if self.indicators else _signs(n, rng)
            for n in (n_pairs, n_states)
        )
        self.sums = np.zeros((lags, n_pairs * n_states if self.indicators else SIGN_FUNCTIONS))
        self.shape = len(self.rows), self.sums.size

    def _cells(self, lag: int) -> tuple[Ints, Ints, Ints]:
        """The window, earlier pair and next state of each row that reaches back to this lag."""
        reaches = self.log.step[self.rows] >= self.order + lag
        rows = self.rows[reaches]
        return self.window[reaches], self.pair[rows - self.order - lag], self.successor[rows]

    def _table(self, window: Ints, codes: Ints, width: int) -> sp.csr_array:
        cells = np.ones(len(window), dtype=np.float32), (window, codes)
        return sp.csr_array(cells, shape=(self.window[-1] + 1, width))

    def chunks(self) -> Iterator[Floats]:
        tables = []
        for lag in range(len(self.sums)):
            window, pair, successor = self._cells(lag)
            tables.append(
                (
                    np.bincount(window, minlength=self.window[-1] + 1).astype(np.float32),
                    self._table(window, pair, len(self.backward)),
                    self._table(window, successor, len(self.forward)),
                )
            )
        for first in range(0, len(self.rows), CHUNK_ROWS):
            rows, window = (a[first : first + CHUNK_ROWS] for a in (self.rows, self.window))
            span, local = slice(window[0], window[-1] + 1), window - window[0]
            outcome, steps = self.forward[self.successor[rows]], self.log.step[rows]
            z = np.empty((len(rows), *self.sums.shape), dtype=np.float32)
            for lag, (counts, pairs, successors) in enumerate(tables):
                n = counts[span, None].clip(1)
                e = outcome - (successors[span] @ self.forward / n)[local]
                b = self.backward[self.pair[(rows - self.order - lag).clip(0)]]
                b -= (pairs[span] @ self.backward / n)[local]
                product = (
                    (b[:, :, None] * e[:, None]).reshape(len(e), -1) if self.indicators else b * e
                )
                weight = (steps >= self.order + lag) / np.float32(np.sqrt(self.lag_rows[lag]))
                self.sums[lag] += weight @ product
                # Centring within a window of n rows shrinks the variance by (n - 1)/n.
                inflation = np.sqrt(n / (n - 1).clip(1))[local]
                np.multiply(product, weight[:, None] * inflation, out=z[:, lag])
            yield z.reshape(len(rows), -1)

    def evidence(self, lag: int) -> pd.DataFrame:
        """The cells at this lag whose counts differ most from what the windows predict."""
        window, pair, successor = self._cells(lag)
        (common_x, x), (common_y, y) = _commonest(pair), _commonest(successor)
        shape = len(common_x) + 1, len(common_y) + 1
        observed = np.bincount(x * shape[1] + y, minlength=shape[0] * shape[1]).reshape(shape)
        share = 1 / np.bincount(window, minlength=self.window[-1] + 1).clip(1)
        expected = self._table(window, x, shape[0]).T @ (
            self._table(window, y, shape[1]) * share[:, None]
        )
        observed, expected = observed[:-1, :-1], expected.toarray()[:-1, :-1]
        excess = (observed - expected).round(6).ravel()
        top = np.lexsort((-excess, -np.abs(excess)))[:EVIDENCE_ROWS]
        i, j = np.unravel_index(top[excess[top] != 0], observed.shape)
        log, states = self.log, self.log.finite_states("This")
        earlier = [int(np.argmax(self.pair == code)) for code in common_x[i]]
        later = [int(np.argmax(self.successor == code)) for code in common_y[j]]
        return pd.DataFrame(
            {
                "earlier_state": states[log.state[earlier]],
                "earlier_action": log.actions[log.action[earlier]],
                "later_state": states[log.next_state[later]],
                "observed": observed[i, j],
                "expected": expected[i, j],
            }
        )


def _signs(count: int, rng: np.random.Generator) -> Any:
    return np.array([-1, 1], np.float32)[
        rng.integers(2, size=(count, SIGN_FUNCTIONS), dtype=np.uint8)
    ]


def _commonest(codes: Ints) -> tuple[Ints, Ints]:
    """The commonest codes, and each row's rank among them; all others share the last rank."""
    counts = np.bincount(codes, minlength=1)
    common = np.argsort(-counts, kind="stable")[:MOST_SUSPECTS]
    rank = np.full(len(counts), len(common))
    rank[common] = np.arange(len(common))
    return common, rank[codes]
