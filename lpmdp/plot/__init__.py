"""Plots. They need Matplotlib, and each takes and returns axes."""

from lpmdp.plot.inference import ab_monitor, markov_lags
from lpmdp.plot.robust import robustness
from lpmdp.plot.stratification import benefit_histograms

__all__ = [
    "ab_monitor",
    "benefit_histograms",
    "markov_lags",
    "robustness",
]
