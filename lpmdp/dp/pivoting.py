"""Policy iteration: the simplex method, pivoting in every state at once.

This is the exact method for discounted and total reward. It works to rounding level, and then
bounds what rounding has left by solving the same problem once more for the error.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lpmdp.core.arrays import EPS, Bools, Floats, Ints
from lpmdp.core.errors import SolveError
from lpmdp.core.structure import recurrent_classes
from lpmdp.dp.bellman import Advantages, advantages
from lpmdp.dp.chain import Chain, Strategy, policy_rows
from lpmdp.dp.system import STOP, Answer, System, Tolerance

# Called with a policy that never stops, and the states it cycles in. It may raise.
OnCycle = Callable[[Ints, Bools], None]


class Basis(NamedTuple):
    """A policy that no pivot improves, with its equations solved."""

    chain: Chain
    values: Floats
    advantages: Advantages
    iterations: int


def switch(system: System, choice: Ints, advantage: Floats, noise: Floats) -> Ints:
    """Where some pair surely beats the current choice, take the first of the best."""
    current = np.where(choice == STOP, 0.0, advantage[choice] + noise[choice])
    sure = advantage - noise
    best = system.best_of(sure)[system.pair_state]
    better = system.first_of((sure > current[system.pair_state]) & (advantage + noise >= best))
    return np.where(better == STOP, choice, better)


def first_tied(system: System, choice: Ints, advantage: Floats, noise: Floats) -> Ints:
    """Each state's first pair that cannot be told from its current choice."""
    current = np.where(choice == STOP, 0.0, advantage[choice] - noise[choice])
    first = system.first_of(advantage + noise >= current[system.pair_state])
    return np.where(first == STOP, choice, first)


def cycling_states(system: System, choice: Ints) -> Bools:
    """The states in which an undiscounted policy stays for ever."""
    if system.discount < 1:
        return np.zeros(len(choice), dtype=bool)
    return (recurrent_classes(policy_rows(system, choice)) >= 0) & (choice != STOP)


def pivot(system: System, chain: Chain, on_cycle: OnCycle | None = None) -> Basis:
    """Improve the chain's policy until nothing beats it. If undiscounted, it always stops."""
    seen, values = set(), None
    while True:
        choice = chain.choice
        seen.add(hash(choice.tobytes()))
        values = chain.solve(system.earned(choice), values)
        if not np.isfinite(values).all():
            raise SolveError("A policy's values overflow. Rescale the rewards, or discount them.")
        found = advantages(system, values)
        better = _improved(system, chain, values, found, on_cycle)
        if hash(better.tobytes()) in seen:  # the same policy, or rounding is going in circles
            return Basis(chain, values, found, len(seen))
        chain = Chain(system, better, chain.strategy)


def _improved(
    system: System, chain: Chain, values: Floats, found: Advantages, on_cycle: OnCycle | None
) -> Ints:
    advantage, noise = found.value.copy(), found.noise(chain.accuracy)
    while True:
        better = switch(system, chain.choice, advantage, noise)
        if system.may_stop is not None:
            stops = system.may_stop & (system.terminal - values > chain.accuracy * np.abs(values))
            better[stops & (better == chain.choice)] = STOP
        changed = better != chain.choice
        if not changed.any() or not (cycling := cycling_states(system, better)).any():
            return better
        if on_cycle is not None:
            on_cycle(better, cycling)
        advantage[better[cycling & changed]] = -np.inf  # the cycle gains nothing but rounding


def solve_exactly(
    system: System, choice: Ints, tolerance: Tolerance, on_cycle: OnCycle | None = None
) -> Answer:
    """Policy iteration from `choice`, with a bound on the error that includes rounding."""
    basis = pivot(system, Chain(system, choice), on_cycle)
    answer = _certified(system, basis, tolerance)
    if answer.error > tolerance.allowed(answer.values) and basis.chain.factors is None:
        try:
            chain = Chain(system, answer.choice, Strategy(must_eliminate=True))
        except SolveError:
            return answer
        return _certified(system, pivot(system, chain, on_cycle), tolerance)
    return answer


def _certified(system: System, basis: Basis, tolerance: Tolerance) -> Answer:
    """Bracket v* - v, which is the optimal value when the advantages of v are the rewards."""
    values, found = basis.values, basis.advantages
    stop = system.terminal - values
    above = system.with_reward(found.value + found.rounding, stop)
    below = system.with_reward(found.value - found.rounding, stop)
    best = pivot(above, basis.chain)
    chain, high = best.chain, best.values
    low = chain.solve(below.earned(chain.choice))
    floor = EPS * np.abs(values).max() + 1e-6 * max(np.abs(high).max(), np.abs(low).max())
    shift = np.where((low > 0) | (high < 0), (low + high) / 2, 0.0)

    def distance(policy_low: Floats) -> float:
        return float(1.01 * np.maximum(high - shift, shift - policy_low).max() + floor)

    choice, error = chain.choice, distance(low)
    if (direct := _error_if_unrivalled(system, basis)) < error:
        return Answer(values, basis.chain.choice, direct, "policy-iteration", basis.iterations)
    tied = _first_listed(system, choice, values + shift, chain.accuracy)
    if not np.array_equal(tied, choice):
        tied_error = distance(
            Chain(system, tied, replace(chain.strategy)).solve(below.earned(tied))
        )
        if tied_error <= max(2 * error, tolerance.allowed(values)):
            choice, error = tied, max(error, tied_error)
    return Answer(values + shift, choice, error, "policy-iteration", basis.iterations)


def _error_if_unrivalled(system: System, basis: Basis) -> float:
    """Elimination's own error bound, if no other pair comes within it of the policy's.

    Each step perturbs one row by a few units in the last place, and by the matrix-tree theorem
    that moves the solution by at most twice as much, however ill-conditioned the equations are.
    """
    chain, found = basis.chain, basis.advantages
    if chain.factors is None or system.discount < 1 or np.any(system.reward_error):
        return np.inf
    size = chain.solve(np.abs(system.earned(chain.choice))).max()
    error = float(4 * EPS * (chain.factors.work + 2 * chain.size) * size)
    rival = found.value + found.rounding > -2 * error
    rival[chain.choice[chain.choice != STOP]] = False
    return np.inf if rival.any() or system.may_stop is not None else error


def _first_listed(system: System, choice: Ints, values: Floats, accuracy: float) -> Ints:
    """The first tied pair in each state, except where that would never stop."""
    found = advantages(system, values)
    tied = first_tied(system, choice, found.value, found.noise(accuracy))
    tied[choice == STOP] = STOP
    for _ in range(20):
        cycling = cycling_states(system, tied) if (tied != choice).any() else choice != tied
        if not cycling.any():
            return tied
        tied[cycling] = choice[cycling]
    return choice
