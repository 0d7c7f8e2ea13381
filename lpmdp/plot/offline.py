"""Off-policy estimates and their intervals, side by side."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from lpmdp.plot.canvas import (
    BLUE,
    ORANGE,
    PINK,
    font_size,
    slide_axes,
)

STYLES = {"finite-sample": BLUE, "asymptotic": ORANGE, "plug-in": PINK, "none": "0.4"}


def off_policy(
    log: Any,
    policy: Any = None,
    criterion: Any = None,
    *,
    truth: float | None = None,
    ax: Any = None,
    **options: Any,
) -> Any:
    """Every estimate of a policy's objective, drawn with its interval and listed beside it.

    Takes the arguments of `offline.estimates`, or the table that it returns. `truth` adds a line.
    """
    from lpmdp.offline import estimates

    is_table = isinstance(log, pd.DataFrame) and policy is None
    table = log if is_table else estimates(log, policy, criterion, **options)
    ax = slide_axes(ax, (11, 4.6))
    numbers = np.append(
        table[["estimate", "low", "high"]].to_numpy(float), np.nan if truth is None else truth
    )
    shown = numbers[np.isfinite(numbers)] if np.isfinite(numbers).any() else np.zeros(1)
    pad = 0.05 * (np.ptp(shown) or 1.0)
    edges, labelled = (shown.min() - pad, shown.max() + pad), set()
    for place, row in enumerate(table.itertuples()):
        text = "refused"
        if row.guarantee in STYLES:
            colour, text = STYLES[row.guarantee], f"{row.estimate:.4g}"
            ax.plot(row.estimate, place, "o", color=colour)
        if row.guarantee not in ("none", "refused"):
            label = None if row.guarantee in labelled else row.guarantee
            ax.plot(np.clip([row.low, row.high], *edges), [place] * 2, color=colour, label=label)
            labelled.add(row.guarantee)
            text += f"  [{row.low:.4g}, {row.high:.4g}]"
        ax.text(
            1.02, place, text, transform=ax.get_yaxis_transform(), va="center", size=font_size(ax)
        )
    if truth is not None:
        ax.axvline(truth, color="black", linestyle="--", linewidth=1, label="truth")
    goal = "cost" if table.attrs.get("sense") == "min" else "reward"
    level = table.attrs.get("confidence_level")
    intervals = f", with {100 * level:g}% intervals" if level and labelled else ""
    ax.set_yticks(range(len(table)), table.index, parse_math=False)
    ax.set(xlim=edges, ylim=(len(table) - 0.5, -0.5), xlabel=f"expected {goal}{intervals}")
    if labelled or truth is not None:
        ax.legend(
            loc="lower center",
            bbox_to_anchor=(0.5, 1),
            ncols=4,
            frameon=False,
            fontsize=font_size(ax),
        )
    return ax
