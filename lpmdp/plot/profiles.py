"""Performance profiles of a solver comparison."""

from typing import Any

import numpy as np
import pandas as pd

from lpmdp.plot.canvas import COLOURS, as_text, legend_beside, slide_axes

_NOUNS = {"solve_time": "solve time", "total_time": "build and solve time"}


def performance_profile(table: pd.DataFrame, metric: str = "solve_time", *, ax: Any = None) -> Any:
    """For each method, the share of models that it solves within a factor of the best method.

    `table` comes from `lpmdp.compare`, and `metric` is "solve_time", "total_time" or "iterations".
    A wrong answer counts as unsolved, however fast it came (Dolan and Moré, 2002).
    """
    from lpmdp.comparison import performance_ratios

    ratios, ax = performance_ratios(table, metric), slide_axes(ax)
    finite = ratios.to_numpy()[np.isfinite(ratios.to_numpy())]
    right = 1.5 * finite.max(initial=2)
    # One solver keeps its colour on both forms, and the primal is dashed.
    names = [str(m).removesuffix(" (primal)").removesuffix(" (dual)") for m in ratios.columns]
    solvers, lines = list(dict.fromkeys(names)), []
    for name, (method, column) in zip(names, ratios.items(), strict=True):
        steps = np.sort(column[np.isfinite(column)])
        shares = np.append(np.arange(len(steps) + 1), len(steps)) / len(ratios)
        turn, place = divmod(solvers.index(name), len(COLOURS))
        style = "--" if str(method).endswith(" (primal)") else "-"
        look = {"color": COLOURS[place], "linewidth": 2.4, "marker": "o" if turn else ""}
        lines += ax.step([1, *steps, right], shares, style, where="post", **look)
    ax.set(xscale="log", xlim=(0.93, right), ylim=(-0.03, 1.03), ylabel="share of models solved")
    ax.set_xlabel(f"{_NOUNS.get(metric, metric)}, as a multiple of the best")
    ticks = np.outer(10.0 ** np.arange(12), [1, 2, 5] if right < 500 else [1]).ravel()
    ax.set_xticks(ticks[ticks <= right], [f"{tick:,.0f}" for tick in ticks[ticks <= right]])
    ax.tick_params(axis="x", which="minor", labelbottom=False)
    ax.grid(alpha=0.25)
    legend_beside(ax, lines, [as_text(method, 30) for method in ratios.columns])
    return ax
