"""Ordering stock against random demand."""

import numpy as np
from lpmdp_models.building import all_pairs, assemble, check_counts, check_numbers, check_size

from lpmdp.core.mdp import MDP


def inventory(
    capacity: int = 20,
    *,
    max_order: int | None = None,
    mean_demand: float = 4.0,
    max_demand: int | None = None,
    price: float = 8.0,
    fixed_cost: float = 4.0,
    unit_cost: float = 2.0,
    holding_cost: float = 1.0,
) -> MDP:
    """Order stock against Poisson demand, with lost sales, for the most profit.

    The state is the stock, from 0 to `capacity`, and the action is the number ordered, which
    arrives at once and must fit. The store starts empty. The column "lost_sales" holds the
    expected unmet demand. This is the single-product model of Puterman, *Markov Decision
    Processes* (1994), with Poisson demand.

    Parameters
    ----------
    max_order : int, optional
        By default, `capacity`.
    max_demand : int, optional
        Higher demand counts as this much. By default, six standard deviations above the mean.
    price, unit_cost, fixed_cost, holding_cost : float
        Per unit sold, per unit ordered, per order, and per unit in stock after ordering.
    """
    check_numbers(0, 1e6, mean_demand=mean_demand)
    check_numbers(
        price=price, fixed_cost=fixed_cost, unit_cost=unit_cost, holding_cost=holding_cost
    )
    max_order = capacity if max_order is None else max_order
    if max_demand is None:
        max_demand = int(mean_demand + 6 * mean_demand**0.5) + 1
    check_counts(1, capacity=capacity, max_order=max_order, max_demand=max_demand)
    n_orders = min(max_order, capacity) + 1
    check_size(capacity + 1, n_orders, max_demand + 1)

    from scipy.special import gammaln, pdtrc, xlogy

    demand = np.arange(max_demand + 1, dtype=np.int32)
    chance = np.exp(xlogy(demand, mean_demand) - mean_demand - gammaln(demand + 1))
    chance[-1] = pdtrc(max_demand - 1, mean_demand)
    stock, order = all_pairs(capacity + 1, n_orders)
    fits = stock + order <= capacity
    stock, order = stock[fits], order[fits]
    level = stock + order
    sold = np.minimum(np.arange(capacity + 1)[:, None], demand)
    sales, lost = sold @ chance, (demand - sold) @ chance
    costs = fixed_cost * (order > 0) + float(unit_cost) * order + float(holding_cost) * level
    return assemble(
        range(capacity + 1),
        range(n_orders),
        (stock, order),
        np.maximum(level[:, None] - demand[::-1], 0),
        chance[::-1],
        price * sales[level] - costs,
        initial={0: 1},
        columns={"lost_sales": lost[level]},
    )
