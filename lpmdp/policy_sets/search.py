"""A search among the models of a set for one whose optimal policy does best, or worst, elsewhere."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lpmdp.core.arrays import Bools, Floats, Ints
from lpmdp.dp.chain import Strategy
from lpmdp.policy_sets.recursion import Extremes, chain_values, extreme_values
from lpmdp.policy_sets.screen import Screen
from lpmdp.policy_sets.steering import Step, steer
from lpmdp.policy_sets.uncertain import UP, Uncertain

# The number of passes falls with the work of one, counted in outcomes and periods.
WORK, WORK_PER_PERIOD, FEWEST_PASSES, MOST_PASSES = 12e6, 12_000, 4, 60
DISCOUNTED_STEPS = 6


class Member(NamedTuple):
    """A policy [period, state], probabilities for which it is optimal, and its values there."""

    choice: Ints
    p: Floats
    values: Floats


class Goal(NamedTuple):
    """Push a policy's value under `truth` to one `side`. `paid` may replace the rewards."""

    truth: Uncertain
    side: float
    initial: Floats
    paid: Floats | None = None

    def extremes(self, allowed: Bools) -> Extremes:
        return extreme_values(self.truth, allowed, self.side, self.side, self.paid)

    def score(self, values: Floats) -> float:
        """Higher is better."""
        return float(self.side * self.initial @ values[0])

    def worth(self, period: int, later: Floats) -> tuple[Floats, Floats]:
        """Each pair's extreme worth, and the probabilities that give it."""
        truth = self.truth
        reward = truth.reward if self.paid is None else self.paid[period][truth.row]
        return truth.extreme(reward + truth.discount * later[truth.successor], self.side)[:2]


class Attempt(NamedTuple):
    """A member, its values under the goal, and each pair's worth there [period, pair]."""

    member: Member
    judged: Extremes
    worth: Floats


def search(models: Uncertain, bounds: Screen, goal: Goal, enough: float) -> Attempt:
    """The best attempt found. The search ends early at a score of `enough`.

    A pass goes backwards, making the action that suits the goal optimal wherever it can be. What
    it cannot have becomes pressure on the later values, which the next pass pushes up or down.
    """
    size = len(models.row) * (len(models.rivals) if models.shared else 1) + WORK_PER_PERIOD
    count = WORK / (size * (models.horizon or 2 * DISCOUNTED_STEPS))
    best: Attempt | None = None
    for attempt, _ in zip(
        _attempts(models, bounds, goal),
        range(int(np.clip(count, FEWEST_PASSES, MOST_PASSES))),
        strict=False,
    ):
        if best is None or goal.score(attempt.judged.values) > goal.score(best.judged.values):
            best = attempt
        if goal.score(best.judged.values) >= enough:
            break
    assert best is not None
    return best


def _attempts(models: Uncertain, bounds: Screen, goal: Goal) -> Iterator[Attempt]:
    rng = np.random.default_rng(0)  # the same question always gets the same answer
    low, high = bounds.low[: models.n_periods], bounds.high[: models.n_periods]
    pressure, none = np.zeros(low.shape), np.zeros(low.shape, dtype=bool)
    yield (latest := follow(models, bounds, goal, (low + high) / 2))
    for count in range(1, MOST_PASSES):
        push, visits = _pressure(models, bounds, goal, latest)
        pressure = 0.7 * pressure + push / max(np.abs(push).sum(), 1e-300)
        direction, serves = pressure, none
        if count % 2 == 0:
            serves = (pressure != 0) & ((visits == 0) | (rng.random(low.shape) < 0.15))
        if count % 5 == 4:
            direction = pressure * rng.choice([1, 1, -1], low.shape)
        direction = np.where(direction == 0, rng.normal(size=low.shape), direction)
        yield (latest := follow(models, bounds, goal, np.where(direction > 0, high, low), serves))


def follow(
    models: Uncertain,
    bounds: Screen,
    goal: Goal,
    aim: Floats,
    serves: Bools | None = None,
    wanted: Bools | None = None,
) -> Attempt:
    """One pass, with an aim for each value [period, state].

    A state that `serves` ranks its actions by how near they bring its value to the aim. `wanted`
    actions [period, pair] rank above all others.
    """
    state, live = models.mdp.pair_state, models.live

    def step(t: int, later: Floats, worth: Floats) -> Step:
        rank = goal.side * worth if wanted is None else wanted[t] * 1.0
        if serves is not None and serves[t].any():
            q, rises = models.q(later), np.where(aim[t] > bounds.low[t], 1.0, -1.0)[state]
            reach = models.extreme(rises[models.row] * q, UP).value
            rank = np.where(serves[t][state], reach, rank)
        rank = np.where(bounds.kept[t], rank, -np.finfo(float).max)
        return steer(models, later, rank, aim[t], bounds.tie / 8)

    values = models.blank_values()
    if models.horizon is not None:
        judged, rows = goal.truth.blank_values() * (goal.paid is None), []
        for t in reversed(range(models.horizon)):
            worth, answer = goal.worth(t, judged[t + 1])
            p, choice, values[t] = step(t, values[t + 1], worth)
            judged[t, live] = worth[choice[live]]
            rows.append((choice, p, answer, worth))
        choice, p, answer, worth = (np.array(part[::-1]) for part in zip(*rows, strict=True))
        return Attempt(Member(choice, p, values), Extremes(judged, choice, answer, 0.0), worth)

    # The values depend on the model that they shape, so steps are repeated. The last model is
    # then solved, and the best of its optimal policies taken.
    v, strategy = aim[0].copy(), Strategy()
    worth = goal.worth(0, goal.extremes(bounds.kept).values[0])[0]
    for _ in range(DISCOUNTED_STEPS):
        p, choice, _ = step(0, v, worth)
        before, v = v, chain_values(models, choice, p, models.reward, values[0], strategy)
        if np.abs(v - before).max() <= bounds.tie / 1000:
            break
    while True:
        q = models.sums(p * models.q(v))
        is_greedy = q >= models.largest(q)[state] - bounds.tie * (1 - models.discount) / 2
        if is_greedy[choice[live]].all():
            break
        choice = models.best(q)
        v = chain_values(models, choice, p, models.reward, values[0], strategy)
    found = goal.extremes(is_greedy[None])
    return Attempt(
        Member(found.choice, p[None], v[None]), found, goal.worth(0, found.values[0])[0][None]
    )


def _pressure(
    models: Uncertain, bounds: Screen, goal: Goal, attempt: Attempt
) -> tuple[Floats, Floats]:
    """How much the goal would gain from a rise in each value, and the visits to each state.

    A state wants its favourite action to gain on the optimal one, and a favourite that is only
    just optimal to stay ahead. Pressure on a value passes on to the values that make it up.
    """
    member, truth, state, live = attempt.member, goal.truth, models.mdp.pair_state, models.live
    push, visits = np.zeros((2, len(bounds.low), models.mdp.n_states))
    visits[0] = goal.initial

    def onward(source: Uncertain, by_pair: Floats, p: Floats) -> Floats:
        flow = source.discount * by_pair[source.row] * p
        return np.bincount(source.successor, flow, source.mdp.n_states)

    rounds = min(int(3 / (1 - models.discount)), 50) if models.horizon is None else 0
    for t in [0] * rounds or range(models.n_periods):
        after, choice = models.after(t), member.choice[t]
        played = choice[state] == np.arange(len(state))
        worth = goal.side * attempt.worth[t]
        q = models.sums(member.p[t] * models.q(member.values[after]))
        behind = np.abs(member.values[t][state] - q)
        nearness = 1 / (behind + behind[bounds.kept[t]].mean() + 1e-300)
        gain = (worth - worth[choice[state]]) * bounds.kept[t]
        wish = visits[t][state] * np.where(gain > 0, gain, 0.2 * gain) * nearness
        wish[choice[live]] -= np.bincount(state, wish)[live]
        push[after] = onward(models, wish + played * push[t][state], member.p[t])
        visits[after] = onward(truth, played * visits[t][state], attempt.judged.p[t])
        visits[after] += goal.initial * (after == 0)
    return push[: models.n_periods], visits[: models.n_periods]
