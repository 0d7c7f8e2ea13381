"""Iterative methods for discounted reward, stopped by a bracket on the optimal values."""

import numpy as np

from lpmdp.core.arrays import Floats, Ints
from lpmdp.dp.bellman import greedy, sweep, sweep_rounding
from lpmdp.dp.pivoting import solve_exactly
from lpmdp.dp.system import STOP, Answer, System, Tolerance

SMALL = 200


def warm_up(system: System) -> Ints:
    """A policy from which to start policy iteration."""
    values, updated = np.array(system.terminal), np.empty(system.n_states)
    choice = np.full(system.n_states, STOP, dtype=np.int32)
    for _ in range(1 if system.n_states <= SMALL else 30):
        sweep(system, values, updated, choice)
        values, updated = updated, values
    return choice


def iterate_values(
    system: System, tolerance: Tolerance, most_sweeps: int, start: Floats | None = None
) -> Answer:
    """Value iteration, until the tolerance, the rounding or `most_sweeps` is reached."""
    values = np.array(system.terminal if start is None else start)
    updated, choice = np.empty(system.n_states), np.full(system.n_states, STOP, dtype=np.int32)
    horizon = 1 / (1 - system.discount)
    for sweeps in range(1, most_sweeps + 1):  # noqa: B007
        low, high, size, _ = sweep(system, values, updated, choice)
        shift = (horizon - 1) * (low + high) / 2
        rounding = horizon * sweep_rounding(system, size + abs(shift) + max(high, -low))
        error = (horizon - 1) * (high - low) / 2 + rounding
        values, updated = updated, values
        if error <= 2 * rounding or error <= tolerance.allowed(size + abs(shift)):
            centred = np.where(system.is_terminal, system.terminal, values + shift)
            if error <= max(2 * rounding, tolerance.allowed(centred)):
                break
    centred = np.where(system.is_terminal, system.terminal, values + shift)
    return Answer(centred, choice, error, "value-iteration", sweeps)


def iterate_undiscounted(system: System, tolerance: Tolerance, most_sweeps: int) -> Answer:
    """Value iteration until Tv - v is flat, which bounds no error. Steps are damped, so that a
    periodic chain settles too."""
    values = np.array(system.terminal)
    updated, choice = np.empty(system.n_states), np.full(system.n_states, STOP, dtype=np.int32)
    for sweeps in range(1, most_sweeps + 1):
        low, high, size, _ = sweep(system, values, updated, choice)
        values += 0.9 * (updated - values)
        if high - low <= tolerance.allowed(size) / sweeps:
            break
    return Answer(values, choice, np.inf, "value-iteration", sweeps)


def solve_discounted(system: System, tolerance: Tolerance, start: Floats | None = None) -> Answer:
    """The optimal discounted values by the fastest route. `start` is a guess at them."""
    if system.n_states <= SMALL:
        choice = greedy(system, system.terminal if start is None else start)
        return solve_exactly(system, choice, tolerance)
    answer = iterate_values(system, tolerance, 100, start)
    if answer.error <= tolerance.allowed(answer.values):
        return answer
    return solve_exactly(system, answer.choice, tolerance)
