"""Which actions are possibly and certainly optimal."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from lpmdp.core.errors import TooLargeError
from lpmdp.plot.inference import _axes

if TYPE_CHECKING:
    from lpmdp.policy_sets import OptimalActions

COLOURS = {
    "never": "#f0f0f0",
    "undecided": "#f2c777",
    "possibly": "#8fbfe0",
    "certainly": "#1b4f7e",
}
MOST_ROWS = 400


def optimal_actions(result: OptimalActions, *, states: Any = None, ax: Any = None) -> Any:
    """A row for each state and action, and a column for each period, coloured by its status.

    `states` picks the states to show; by default all.
    """
    mdp, pairs = result.mdp, result.mdp.choices.pair
    if states is not None:
        pairs = pairs[np.isin(mdp.pair_state[pairs], mdp.state_positions(states))]
    if len(pairs) > MOST_ROWS:
        raise TooLargeError(f"The plot shows at most {MOST_ROWS} pairs. Pick some with states=.")
    is_new, ax = ax is None, _axes(ax)
    from matplotlib.colors import ListedColormap
    from matplotlib.patches import Patch
    from matplotlib.ticker import MaxNLocator

    if is_new:
        ax.figure.set_figheight(max(3.0, 1.2 + 0.2 * len(pairs)))
    shades = ListedColormap(list(COLOURS.values()))
    ax.imshow(
        result.codes[:, pairs].T,
        shades,
        vmin=-0.5,
        vmax=3.5,
        aspect="auto",
        interpolation="nearest",
    )
    labels = [f"{state}: {action}" for state, action in mdp.pairs[pairs]]
    ax.set_yticks(range(len(pairs)), labels, parse_math=False)
    for row in np.flatnonzero(np.diff(mdp.pair_state[pairs])):
        ax.axhline(row + 0.5, color="black", linewidth=0.8)
    if result.horizon is None:
        ax.set_xticks([])
    else:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        ax.set_xlabel("period")
    shown = [Patch(facecolor=c, edgecolor="grey", label=name) for name, c in COLOURS.items()]
    ax.legend(handles=shown[::-1], title="optimal", loc="upper left", bbox_to_anchor=(1.01, 1))
    return ax
