"""Plots. They need Matplotlib, and each takes and returns axes."""

from lpmdp.plot.inference import ab_monitor, markov_lags

__all__ = [
    "ab_monitor",
    "markov_lags",
]
