"""How fast to serve at two queues in series."""

from itertools import product

import numpy as np
from lpmdp_models.building import (
    all_pairs,
    assemble,
    check_counts,
    check_numbers,
    check_size,
    side_by_side,
)

from lpmdp.core.errors import ModelError
from lpmdp.core.mdp import MDP


def tandem_queues(
    capacity: int = 9,
    *,
    arrival_rate: float = 1.0,
    slow_rate: float = 0.8,
    fast_rate: float = 1.4,
    first_holding_cost: float = 1.0,
    second_holding_cost: float = 1.5,
    fast_cost: float = 5.0,
    loss_cost: float = 20.0,
) -> MDP:
    """Choose a slow or a fast server at each of two queues in series, at the least cost.

    The state is the pair of queue lengths, each from 0 to `capacity`, starting at (0, 0). Actions
    such as "slow-fast" set the two servers. An arrival at a full first queue is lost, and a full
    second queue blocks the first server. A period is one event of the queue uniformised at
    arrival_rate + 2 * fast_rate. Holding costs are per job and period, `fast_cost` is per fast
    server and period, and `loss_cost` is per job lost. The columns are "jobs", "fast_servers" and
    "lost". The problem is of the kind in Rosberg, Varaiya and Walrand, *Optimal control of service
    in tandem queues* (1982).
    """
    check_counts(1, capacity=capacity)
    check_numbers(0, arrival_rate=arrival_rate, fast_rate=fast_rate)
    check_numbers(0, fast_rate, slow_rate=slow_rate)
    check_numbers(first_holding_cost=first_holding_cost, second_holding_cost=second_holding_cost)
    check_numbers(fast_cost=fast_cost, loss_cost=loss_cost)
    side, rate = int(capacity) + 1, arrival_rate + 2 * fast_rate
    check_size(side, side, 4, 4)
    if rate == 0:
        raise ModelError("arrival_rate and fast_rate are both 0. Make one positive.")
    state, action = all_pairs(side * side, 4)
    first, second = np.divmod(state, side)
    fast = np.divmod(action, 2)
    serves = [np.where(chosen, fast_rate, slow_rate) for chosen in fast]
    idle = (fast_rate - serves[0]) + (fast_rate - serves[1])
    fast_servers, lost = fast[0] + fast[1], arrival_rate / rate * (first == capacity)
    holding = float(first_holding_cost) * first + float(second_holding_cost) * second
    return assemble(
        product(range(side), repeat=2),
        ["slow-slow", "slow-fast", "fast-slow", "fast-fast"],
        (state, action),
        side_by_side(
            np.where((first > 0) & (second < capacity), state - side + 1, state),
            state - (second > 0),
            state,
            np.where(first < capacity, state + side, state),
        ),
        side_by_side(*serves, idle, arrival_rate) / rate,
        holding + float(fast_cost) * fast_servers + loss_cost * lost,
        sense="min",
        initial={(0, 0): 1},
        columns={"jobs": first + second, "fast_servers": fast_servers, "lost": lost},
    )
