"""What robustness gains and costs as an ambiguity set grows."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from lpmdp.core.criteria import Criterion
from lpmdp.core.mdp import MDP
from lpmdp.plot.canvas import (
    BLUE,
    RED,
    legend_inside,
    slide_axes,
)
from lpmdp.solving.api import evaluate, solve


def robustness(
    mdp: MDP,
    criterion: Criterion,
    ambiguity: Callable[[float], Any],
    radii: Iterable[float],
    *,
    initial: Any = None,
    ax: Any = None,
) -> Any:
    """The nominal and the worst-case value of the nominal and the robust policy, by radius.

    `ambiguity` makes a set from a radius, as `ambiguity.L1` does. The gap between the solid lines
    is what the robust policy gains in the worst case, and that between the dashed lines its price.
    """
    sizes, nominal = sorted(radii), solve(mdp, criterion, initial=initial)
    guarantee, exposure, expected = [], [], []
    for radius in sizes:
        doubt = {"ambiguity": ambiguity(radius), "initial": initial}
        robust = solve(mdp, criterion, **doubt)
        guarantee.append(robust.objective)
        exposure.append(evaluate(mdp, criterion, nominal.policy, **doubt).objective)
        expected.append(evaluate(mdp, criterion, robust.policy, initial=initial).objective)
    ax = slide_axes(ax)
    best = [nominal.objective] * len(sizes)
    ax.plot(sizes, best, "--", color=RED, label="nominal policy, nominal model")
    ax.plot(sizes, expected, "--", color=BLUE, label="robust policy, nominal model")
    ax.plot(sizes, guarantee, "o-", color=BLUE, markersize=4, label="robust policy, worst case")
    ax.plot(sizes, exposure, "s-", color=RED, markersize=3, label="nominal policy, worst case")
    ax.fill_between(sizes, guarantee, exposure, color=BLUE, alpha=0.12, linewidth=0)
    ax.set(xlabel="radius", ylabel="expected reward" if mdp.sense == "max" else "expected cost")
    legend_inside(ax)
    return ax
