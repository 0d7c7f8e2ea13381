"""Test statistics against their thresholds."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from lpmdp.plot.canvas import (
    BLUE,
    RED,
    font_size,
    legend_inside,
    slide_axes,
)

if TYPE_CHECKING:
    from lpmdp.inference import ABMonitor, MarkovTestResult


def ab_monitor(monitor: ABMonitor, *, ax: Any = None) -> Any:
    """A sequential A/B test's statistic against its boundary, with the looks still to come."""
    ax, history = slide_axes(ax), monitor.history
    times, statistic = history["transitions"], history["statistic"].to_numpy(dtype=float)
    boundary = history["boundary"].to_numpy(dtype=float)
    boundary = np.where(np.isfinite(boundary), boundary, np.nan)
    for due in monitor.plan.looks:
        ax.axvline(due, color="0.9", linewidth=1, zorder=0)
    ax.plot(times, boundary, "s--", color=RED, label=f"boundary at level {monitor.plan.alpha:g}")
    ax.plot(times, statistic, "o-", color=BLUE, label="statistic")
    if monitor.reject:
        ax.plot(times.iloc[-1], statistic[-1], "k*", markersize=15, label="stop and reject")
    ax.axhline(0, color="0.6", linewidth=0.8)
    ax.set(xlabel="transitions", ylabel="standard errors in the treatment's favour")
    legend_inside(ax)
    return ax


def markov_lags(result: MarkovTestResult, *, ax: Any = None) -> Any:
    """The dependence that a Markov test finds at each lag, against its critical value."""
    ax, sums = slide_axes(ax), result.by_lag
    ax.bar(sums.index, sums, color=np.where(sums > result.critical_value, RED, BLUE))
    label = f"critical value at level {result.alpha:g}"
    ax.axhline(result.critical_value, color="black", linestyle="--", label=label)
    ax.set(xlabel="lag", ylabel="largest sum of residual products", xticks=sums.index)
    ax.set_title(f"Order {result.order}: p = {result.pvalue:.3g}", size=font_size(ax))
    ax.margins(y=0.2)
    legend_inside(ax)
    return ax
