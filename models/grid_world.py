"""Crossing a slippery grid."""

from itertools import product
from typing import Any

import numpy as np
from lpmdp_models.building import (
    all_pairs,
    assemble,
    check_counts,
    check_numbers,
    check_size,
    generator,
    side_by_side,
)

from lpmdp.core.mdp import MDP


def grid_world(
    rows: int = 5,
    columns: int | None = None,
    *,
    slip: float = 0.2,
    cost_spread: float = 0.0,
    absorbing: bool = False,
    rng: Any = 0,
) -> MDP:
    """Walk from the top left cell of a slippery grid to the bottom right, at the least cost.

    The state is (row, column), and the actions are "up", "right", "down" and "left". A move into
    a wall stays put. The moves are those of the grid in Russell and Norvig, *Artificial
    Intelligence: A Modern Approach*.

    Parameters
    ----------
    columns : int, optional
        By default, as many as `rows`.
    slip : float
        The chance of moving at a right angle instead, split evenly between the two sides.
    cost_spread : float
        A step from a cell costs an amount drawn once, uniformly, within this distance of 1.
    absorbing : bool
        If true, the goal keeps its actions, which stay there for free. Otherwise it is terminal.
    rng : seed or Generator
    """
    columns = rows if columns is None else columns
    check_counts(1, rows=rows, columns=columns)
    check_numbers(0, 1, slip=slip, cost_spread=cost_spread)
    check_size(rows, columns, 4, 3)
    n_cells = int(rows) * int(columns)
    check_counts(2, **{"rows * columns": n_cells})
    row, column = np.divmod(np.arange(n_cells, dtype=np.int32), columns)
    neighbour = side_by_side(
        np.maximum(row - 1, 0) * columns + column,
        row * columns + np.minimum(column + 1, columns - 1),
        np.minimum(row + 1, rows - 1) * columns + column,
        row * columns + np.maximum(column - 1, 0),
    )
    cost = generator(rng).uniform(1 - cost_spread, 1 + cost_spread, n_cells)
    neighbour[-1], cost[-1] = n_cells - 1, 0
    cell, heading = all_pairs(n_cells if absorbing else n_cells - 1, 4)
    return assemble(
        product(range(rows), range(columns)),
        ["up", "right", "down", "left"],
        (cell, heading),
        neighbour[cell[:, None], (heading[:, None] + [-1, 0, 1]) % 4],
        [slip / 2, 1 - slip, slip / 2],
        cost[cell],
        sense="min",
        initial={(0, 0): 1},
    )
