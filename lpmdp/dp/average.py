"""Average reward by Howard's policy iteration, with any number of recurrent classes."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lpmdp.core.arrays import EPS, Floats, Ints, frozen
from lpmdp.core.errors import SolveError
from lpmdp.core.structure import recurrent_classes
from lpmdp.dp.bellman import advantages
from lpmdp.dp.chain import Chain, Strategy, policy_rows
from lpmdp.dp.discounted import warm_up
from lpmdp.dp.pivoting import METHOD, STEER_FROM, TOO_LONG, first_tied, switch
from lpmdp.dp.precise import solve_precisely
from lpmdp.dp.steering import is_due, steered
from lpmdp.dp.system import STOP, Answer, System, Tolerance


@dataclass(frozen=True, eq=False)
class LongRun:
    """One policy in the long run. Each recurrent class has an anchor state, and `chain` stops at
    the anchors. `share` is the stationary distribution within each class."""

    system: System
    choice: Ints
    label: Ints
    anchors: Ints
    chain: Chain
    share: Floats

    def class_means(self, amounts: Floats) -> Floats:
        return np.bincount(self.label + 1, self.share * amounts)[1:].astype(float)

    def spread(self, by_class: Floats) -> Floats:
        """For each state, the expected entry of the class that it ends up in."""
        if (by_class == by_class[0]).all():
            return np.full(len(self.label), by_class[0])
        at_anchors = np.zeros(len(self.label))
        at_anchors[self.anchors] = by_class
        return np.where(self.label >= 0, by_class[self.label], self.chain.solve(at_anchors))

    def gain_of(self, reward: Floats) -> Floats:
        """The policy's gain for any reward over pairs."""
        return self.spread(self.class_means(np.where(self.choice == STOP, 0, reward[self.choice])))

    @cached_property
    def gain(self) -> Floats:
        return self.gain_of(self.system.reward)

    def gain_noise(self, system: System) -> Floats:
        """The rounding to expect in the gain."""
        return 4 * self.chain.accuracy * self.gain_of(np.abs(system.reward))

    @cached_property
    def bias(self) -> Floats:
        """The bias that averages to 0 on each recurrent class."""
        excess = np.where(self.chain.choice == STOP, 0, self.system.reward[self.choice] - self.gain)
        relative = self.chain.solve(excess)
        if not np.isfinite(relative).all():
            raise SolveError("A policy's bias overflows. Remove transitions rarer than 1e-300.")
        return relative - self.spread(self.class_means(relative))

    def visits(self, initial: Floats) -> Floats:
        """The long-run share of time in each state, from a start distribution."""
        if len(self.anchors) == 1:
            return self.share
        absorbed = self.chain.solve(initial, transpose=True)[self.anchors]
        return self.share * absorbed[self.label]


def long_run(system: System, choice: Ints, strategy: Strategy | None = None) -> LongRun:
    """Find the policy's recurrent classes and their stationary distributions."""
    rows = policy_rows(system, choice)
    label = recurrent_classes(rows)
    recurrent = np.flatnonzero(label >= 0)
    # A rarely visited anchor would cost the bias its digits, so move it to the busiest state.
    visits = np.ones(len(label))
    for _ in range(8):
        visits += visits @ rows
    for _ in range(50):
        busiest_first = recurrent[np.argsort(-visits[recurrent], kind="stable")]
        anchors = busiest_first[np.unique(label[busiest_first], return_index=True)[1]]
        stopped = choice.copy()
        stopped[anchors] = STOP
        chain = Chain(system, stopped, strategy)
        leaving = rows[anchors].sum(axis=0)
        leaving[anchors] += choice[anchors] == STOP
        visits = np.where(label >= 0, chain.solve(leaving, transpose=True), 0.0)
        visits = np.nan_to_num(visits, nan=np.inf, posinf=np.inf)
        if visits.max() < 100:
            break
    share = np.maximum(visits, 0) / np.bincount(label + 1, visits)[np.maximum(label, 0) + 1]
    return LongRun(system, choice, label, anchors, chain, share)


def _compare(run: LongRun) -> tuple[Floats, Floats, Ints]:
    """Bias advantages (-inf where gain is lost), their noise, and a policy of higher gain."""
    system, choice, gain = run.system, run.choice, run.gain
    found = advantages(system, run.bias)
    advantage = found.value - gain[system.pair_state]
    noise = found.noise(run.chain.accuracy) + EPS * np.abs(gain)[system.pair_state]
    gain_noise = run.gain_noise(system)
    if np.ptp(gain) <= gain_noise.min():
        return advantage, noise, choice
    drift = advantages(system.with_reward(np.zeros(system.n_pairs)), gain)
    # Gains carry their noise into a comparison only as far as the pair moves between them.
    size = np.abs(gain)[system.pair_state]
    moving = np.minimum(drift.exposure, 2 * size) / np.maximum(size, np.finfo(float).tiny)
    drift_noise = drift.rounding + moving * gain_noise[system.pair_state]
    keeps_gain = drift.value >= -drift_noise
    keeps_gain[choice[choice != STOP]] = True
    raised = switch(system, choice, drift.value, drift_noise)
    return np.where(keeps_gain, advantage, -np.inf), noise, raised


def _pivot(run: LongRun) -> tuple[LongRun, Ints, int]:
    """Improve until nothing beats the policy. Also gives the first listed of the tied pairs."""
    seen = set()
    while True:
        seen.add(hash(run.choice.tobytes()))
        advantage, noise, raised = _compare(run)
        better = np.where(
            raised != run.choice, raised, switch(run.system, run.choice, advantage, noise)
        )
        if is_due(len(seen), STEER_FROM):
            better = _steered(run, better, raises_gain=(raised != run.choice).any())
        if hash(better.tobytes()) in seen:
            return run, first_tied(run.system, run.choice, advantage, noise), len(seen)
        run = long_run(run.system, better, run.chain.strategy)


def _steered(run: LongRun, better: Ints, raises_gain: bool) -> Ints:
    """`better`, with other states heading for those that it changes, where that pays."""
    system, switched = run.system, better != run.choice
    if raises_gain:
        reward, worth = np.zeros(system.n_pairs), run.gain
    elif switched.any() and np.ptp(run.gain) == 0:
        reward, worth = system.reward - run.gain[0], run.bias
    else:
        return better
    return steered(system.with_reward(reward), run.choice, better, worth)


def solve_average(system: System, tolerance: Tolerance, start: Ints | None = None) -> Answer:
    """The optimal gain, and a policy that earns it and is greedy for its own bias."""
    system = replace(system, terminal=frozen(np.zeros(system.n_states)))
    strategy = Strategy()
    run, tied, steps = _pivot(
        long_run(system, warm_up(system) if start is None else start, strategy)
    )
    if not np.array_equal(tied, run.choice):
        other = _pivot(long_run(system, tied, strategy))[0]
        run = other if (other.gain >= run.gain - run.gain_noise(system)).all() else run
    error = span_error(system, run.choice, run.bias, run.gain, run.label)
    # No relative tolerance can be met at a gain of 0, so that alone is not worth a factorisation.
    is_hopeless = run.chain.factors is None and not tolerance.strict and not run.gain.any()
    if error > tolerance.allowed(run.gain) and not is_hopeless:
        if run.chain.factors is None:
            with suppress(SolveError):
                run = _pivot(long_run(system, run.choice, Strategy(must_eliminate=True)))[0]
                error = span_error(system, run.choice, run.bias, run.gain, run.label)
        run, error = _refined(run, error)
        if error > max(tolerance.allowed(run.gain), 1e-13 * np.abs(system.reward).max()):
            run, error = _precisely(run) or (run, error)
    return Answer(run.bias, run.choice, error, METHOD, steps, run.gain)


def span_error(system: System, choice: Ints, bias: Floats, gain: Floats, label: Ints) -> float:
    """For any h, every gain lies below the largest r + Ph - h, and a policy's gain above the
    least on its recurrent states (Odoni, 1969)."""
    found = advantages(system, bias)
    high = max((found.value + found.rounding).max(), 0 if system.is_terminal.any() else -np.inf)
    low = np.where(choice == STOP, 0, (found.value - found.rounding)[choice])[label >= 0].min()
    if not np.any(system.reward_error):  # h = 0 is exact where the best reward is also the gain
        high = min(high, system.reward.max(initial=0 if system.is_terminal.any() else -np.inf))
        low = max(low, system.earned(choice)[label >= 0].min())
    return float(max(high - gain.min(), gain.max() - low) + EPS * np.abs(gain).max())


def _refined(run: LongRun, error: float) -> tuple[LongRun, float]:
    """Bracket the gain by solving again with rewards r + Ph - h, which leave every gain as it is
    and take the large terms out of the bias."""
    system = run.system
    found = advantages(system, run.bias)
    shaped = system.with_reward(found.value + found.rounding)
    best = _pivot(replace(run, system=shaped))[0]
    if max(run.chain.longest_stay, best.chain.longest_stay) > TOO_LONG:
        return run, error
    # What the second solve could not see: rounding in its own bias, and in its equations.
    blur = best.gain_noise(shaped) + 8 * EPS * np.abs(best.bias).max()

    def distance(candidate: LongRun) -> float:
        low = candidate.gain_of(found.value - found.rounding) - candidate.gain_noise(shaped)
        inexact = 0 if candidate.chain.factors else 8 * EPS * candidate.chain.longest_stay
        reach = np.maximum(best.gain + blur - candidate.gain, candidate.gain - low).max()
        return float(reach + inexact * np.abs(candidate.gain).max())

    error, rival = min(error, distance(run)), replace(best, system=system)
    return (rival, distance(rival)) if 4 * distance(rival) < error else (run, error)


def _precisely(run: LongRun) -> tuple[LongRun, float] | None:
    """With nothing to choose, elimination alone is accurate at any conditioning."""
    system = run.system
    if run.chain.factors is not None and system.n_pairs == np.count_nonzero(run.choice != STOP):
        rounding = run.gain_noise(system)
    elif found := solve_precisely(system, run.choice, average=True):
        run = long_run(system, found[0], Strategy(must_eliminate=True))
        rounding = np.abs(run.gain - found[1])
    else:
        return None
    # By the Markov chain tree theorem, a row's last digits move the gain by twice as much at most.
    data = 4 * EPS * run.chain.size * np.abs(system.reward) + system.reward_error
    return run, float((rounding + run.gain_of(data)).max())
