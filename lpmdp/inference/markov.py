"""Does the next state depend on anything before the last few steps?"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lpmdp.core.errors import check_count
from lpmdp.core.labels import show
from lpmdp.data.trajectories import Trajectories, check_log
from lpmdp.inference.checks import TooLittleData, check_alpha
from lpmdp.inference.history import MOST_ORDER
from lpmdp.inference.markov_counts import CountResiduals
from lpmdp.inference.markov_forests import ForestResiduals
from lpmdp.inference.multiplier import bootstrap_maxima


@dataclass(frozen=True, eq=False, repr=False)
class MarkovTestResult:
    """The outcome of `markov_test`.

    Attributes
    ----------
    by_lag : pandas.Series
        The largest sum at each lag: the number of periods from the earlier state to the later one.
        `statistic` is the greatest of them, and `lag` is where it occurs.
    critical_value : float
        The bootstrap's threshold for `statistic` at level `alpha`.
    evidence : pandas.DataFrame
        What stands out at `lag`. For finite states: how often a later state followed an earlier
        state and action, and how often the hypothesis expects it to. For continuous states: linear
        partial correlations, which describe the data and can miss what the test has found.
    transitions : int
        The number of transitions with enough history to be used.
    unique_share : float or None
        For finite states, the share of those whose window occurs once, and so tells nothing.
    """

    statistic: float
    pvalue: float
    order: int
    alpha: float
    critical_value: float
    by_lag: pd.Series
    evidence: pd.DataFrame
    transitions: int
    unique_share: float | None

    @property
    def reject(self) -> bool:
        """Whether the null hypothesis is rejected at level `alpha`."""
        return self.pvalue <= self.alpha

    @property
    def lag(self) -> int:
        """The lag with the strongest dependence."""
        return int(self.by_lag.idxmax())

    def __repr__(self) -> str:
        verdict = "rejected" if self.reject else "not rejected"
        text = (
            f"Order {self.order} is {verdict} at level {self.alpha:g} "
            f"(p = {self.pvalue:.3g}, {self.transitions:,} transitions)."
        )
        if self.reject:
            return f"{text}\nThe dependence is strongest at lag {self.lag}{self._example()}."
        return text + self.caveat

    @property
    def caveat(self) -> str:
        """A sentence to add if most of the data could not be used."""
        if (self.unique_share or 0) < 0.5:
            return ""
        return f"\n{self.unique_share:.0%} of the windows occur once, so the test has little power."

    def _example(self) -> str:
        if self.evidence.empty:
            return ""
        top = {name: column.iloc[0] for name, column in self.evidence.items()}
        if self.unique_share is None:
            return (
                f": {show(top['later'])} and the earlier {show(top['earlier'])} have a partial "
                f"correlation of {top['partial_correlation']:.2f}"
            )
        return (
            f": state {show(top['later_state'])} came {self.lag} steps after state "
            f"{show(top['earlier_state'])} under action {show(top['earlier_action'])} "
            f"{top['observed']:,} times, against {top['expected']:,.1f} expected"
        )


def markov_test(
    log: Trajectories,
    order: int = 1,
    *,
    alpha: float = 0.05,
    lags: int = 9,
    n_resamples: int = 999,
    trees: int = 200,
    tune: bool = False,
    n_jobs: int | None = None,
    rng: Any = None,
) -> MarkovTestResult:
    """Test that the next state depends on nothing before the last `order` states and actions.

    This is the forward-backward test of Shi, Wan, Song, Lu and Leng (2020). It multiplies the
    surprise in the next state by the surprise in an earlier state and action, at `lags` distances,
    and compares the largest sum with a multiplier bootstrap. For finite states we take the
    surprises from counts. For continuous states they come from forests, which need scikit-learn.

    The level is asymptotic. It assumes transition probabilities that do not change over time and,
    for forests, a fixed logging policy and a process that mixes quickly. Rewards are not tested.
    Power fades as the order grows, so a hypothesis that is not rejected is not thereby confirmed.

    Parameters
    ----------
    trees, tune, n_jobs
        For continuous states: the size of each forest, whether to choose its depth and leaf size
        by cross-validation, and how many forests to fit at once.
    """
    check_log(log)
    check_count("order", order, most=MOST_ORDER)
    check_count("lags", lags, most=50)
    check_count("n_resamples", n_resamples, most=100_000)
    check_count("trees", trees, most=10_000)
    check_alpha(alpha, n_resamples)
    rng = np.random.default_rng(rng)
    longest = int(log.lengths.max())
    if longest <= order:
        raise TooLittleData(
            f"Testing order {order} needs an episode of {order + 1} transitions, and the longest "
            f"has {longest}. Give longer episodes, or a lower order."
        )
    lags = min(lags, longest - order)
    products: CountResiduals | ForestResiduals = (
        CountResiduals(log, order, lags, rng)
        if log.is_finite
        else ForestResiduals(log, order, lags, rng, trees=trees, tune=tune, n_jobs=n_jobs)
    )
    maxima = bootstrap_maxima(products.chunks(), products.shape, n_resamples, rng)
    by_lag = np.abs(products.sums).max(axis=1)
    statistic = float(by_lag.max())
    return MarkovTestResult(
        statistic=statistic,
        pvalue=(1 + int(np.count_nonzero(maxima >= statistic))) / (n_resamples + 1),
        order=order,
        alpha=alpha,
        critical_value=float(np.sort(maxima)[-int(alpha * (n_resamples + 1) + 1e-9)]),
        by_lag=pd.Series(by_lag, pd.RangeIndex(order + 1, order + 1 + lags, name="lag")),
        evidence=products.evidence(int(by_lag.argmax())),
        transitions=int(products.lag_rows[0]),
        unique_share=products.unique_share,
    )


@dataclass(frozen=True, eq=False, repr=False)
class OrderSelection:
    """The outcome of `select_order`: the first `order` not rejected, or None, and each test run.

    `shortage` says why the search ended early, if the data ran out.
    """

    order: int | None
    tests: dict[int, MarkovTestResult]
    shortage: str | None = None

    @property
    def pvalues(self) -> pd.Series:
        """The p-value of each order that was tested."""
        pvalues = {order: test.pvalue for order, test in self.tests.items()}
        return pd.Series(pvalues, name="pvalue").rename_axis("order")

    def __repr__(self) -> str:
        listed = ", ".join(f"{order}: {p:.3g}" for order, p in self.pvalues.items())
        if self.order is not None:
            found = f"Order {self.order} is the first that is not rejected (p by order: {listed})."
            return found + self.tests[self.order].caveat
        return (
            f"Every order up to {len(self.tests)} is rejected (p by order: {listed}). "
            f"The state may be only partly observed. {self.shortage or ''}"
        ).strip()


def select_order(
    log: Trajectories, max_order: int = 10, *, alpha: float = 0.01, rng: Any = None, **options: Any
) -> OrderSelection:
    """Test the orders 1, 2, ... and stop at the first that is not rejected.

    `options` go to `markov_test`. As power fades with the order, a partly observed process often
    gets a finite order too. `with_history` turns the log into one of the selected order.
    """
    check_count("max_order", max_order, most=MOST_ORDER)
    rng = np.random.default_rng(rng)
    tests: dict[int, MarkovTestResult] = {}
    for order in range(1, max_order + 1):
        try:
            tests[order] = markov_test(log, order, alpha=alpha, rng=rng, **options)
        except TooLittleData as shortage:
            if not tests:
                raise
            return OrderSelection(None, tests, str(shortage))
        if not tests[order].reject:
            return OrderSelection(order, tests)
    return OrderSelection(None, tests)
