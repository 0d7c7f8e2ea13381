"""The four families of models that the benchmarks share, each by its rough number of states.

Every state has an action, as the peers require, and the start is uniform. The grid and the tandem
queues have costs; the other two have rewards.
"""

from collections.abc import Callable
from dataclasses import replace

from lpmdp import MDP, models


def random(n_states: int) -> MDP:
    """Mixes at once, and a policy's LU factors fill in completely."""
    return models.random_mdp(n_states, n_actions=8, n_successors=10)


def grid(n_states: int) -> MDP:
    """Values spread slowly, outwards from the goal."""
    side = max(round(n_states**0.5), 2)
    return replace(models.grid_world(side, cost_spread=0.5, absorbing=True), initial=None)


def inventory(n_states: int) -> MDP:
    """Few states, many actions and a banded matrix."""
    mdp = models.inventory(n_states - 1, max_order=50, mean_demand=12, max_demand=34)
    return replace(mdp, initial=None)


def tandem(n_states: int) -> MDP:
    """Mixes slowly, and a policy's LU factors are cheap."""
    return replace(models.tandem_queues(max(round(n_states**0.5), 2) - 1), initial=None)


FAMILIES: dict[str, Callable[[int], MDP]] = {
    "random": random,
    "grid": grid,
    "inventory": inventory,
    "tandem": tandem,
}
SIZES = {"random": 100_000, "grid": 90_000, "inventory": 2_001, "tandem": 90_000}
