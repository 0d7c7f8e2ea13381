"""The bootstrap's evidence on whether to stratify."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from lpmdp.plot.canvas import (
    BLUE,
    GREEN,
    RED,
    legend_inside,
    slide_axes,
)

if TYPE_CHECKING:
    from lpmdp.stratify import BootstrapBenefit

BINS = 40


def benefit_histograms(result: BootstrapBenefit, *, paired: bool = False, ax: Any = None) -> Any:
    """The values of the stratified and the pooled policies over the resamples, overlaid.

    Histograms that lie apart favour one choice. Overlap can hide a steady benefit, since both
    values of a resample move together: `paired=True` shows their differences instead.
    """
    ax = slide_axes(ax)
    if paired:
        samples = {"benefit": (result.differences, GREEN)}
        label = "reward gained" if result.sense == "max" else "cost saved"
        ax.set_xlabel(f"{label} by stratifying")
        ax.axvline(0, color="black", linewidth=1)
    else:
        samples = {"pooled": (result.pooled, BLUE), "stratified": (result.stratified, RED)}
        ax.set_xlabel(f"expected {'reward' if result.sense == 'max' else 'cost'} for the group")
    values = np.concatenate([sample for sample, _ in samples.values()])
    # Values that differ only by rounding would leave the bins without width.
    margin = 0.01 * max(np.ptp(values), 1e-6 * np.abs(values).max()) or 0.5
    edges = np.linspace(values.min() - margin, values.max() + margin, BINS + 1)
    for name, (sample, colour) in samples.items():
        ax.hist(sample, edges, color=colour, alpha=0.6, label=f"{name}, mean {sample.mean():.4g}")
    ax.set_ylabel("resamples")
    ax.margins(y=0.2)
    legend_inside(ax)
    return ax
