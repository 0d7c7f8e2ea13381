"""The robust Bellman operator, on arrays and with costs negated."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from lpmdp.ambiguity.base import AmbiguitySet
from lpmdp.core.arrays import EPS, Floats, Ints, frozen
from lpmdp.core.mdp import MDP, Choices
from lpmdp.dp.system import STOP, System, unsigned
from lpmdp.dp.threads import in_ranges
from lpmdp.solving.robust import kernels

# Rows are solved in runs of about this many outcomes, which stay in the processor's cache.
RUN = 40_000
# Actions whose values are this close, relative to the largest, count as tied.
TIE = 4 * EPS
# From this many actions a state, it pays to screen them before they share a budget.
MANY_ACTIONS = 12


class Played(NamedTuple):
    """A stationary rule, with the rows that it plays in order of state and their probabilities."""

    rule: Any
    rows: Ints
    shares: Floats
    state: Ints


class Game:
    """An agent who picks actions, and nature, who answers from an ambiguity set.

    Attributes
    ----------
    p : array over outcomes
        Nature's latest answer for each row.
    q, reward : arrays over pairs
        The value and the expected reward of each row under that answer.
    slack : float
        A bound on the error of the last `apply` or `improve`, rounding included.
    """

    def __init__(self, mdp: MDP, ambiguity: AmbiguitySet, nature: str, discount: float) -> None:
        self.mdp, self.set, self.discount = mdp, ambiguity, discount
        self.nature = ambiguity.bind(mdp)
        self.side = 1.0 if nature == "worst" else -1.0
        self.is_joint = ambiguity.rectangular == "s"
        self.terminal = mdp.sign * mdp.terminal_values
        self.live = unsigned(np.flatnonzero(~mdp.is_terminal))
        outcomes = self.outcomes = self.nature.outcomes
        self.layout, self._state = self.nature.layout, unsigned(mdp.pair_state)
        self.successor = unsigned(outcomes.successor)
        self._spare_successor: Any = None
        if outcomes.spare is not None:
            self._spare_successor = self.successor.copy()
            self.successor = frozen(self._spare_successor)
        self.base, self.each, self._spread = mdp.sign * mdp.reward, frozen(np.empty(0)), 0.0
        if outcomes.reward is not None:
            each = outcomes.reward if mdp.sense == "max" else -outcomes.reward
            self.base, self.each = np.zeros(mdp.n_pairs), frozen(each)
            ends = (ufunc.reduceat(each, outcomes.start[:-1]) for ufunc in (np.maximum, np.minimum))
            self._spread = float(np.subtract(*ends).max())
        self.p, self.z = np.empty(len(self.successor)), np.empty(len(self.successor))
        self.q, self.reward = np.zeros(mdp.n_pairs), np.zeros(mdp.n_pairs)
        self.slack, self._nominal_each = 0.0, 0.0
        self._all_answered = self._holds_nominal = ambiguity.holds_nominal(self.nature)
        if self._holds_nominal:
            self.p[:] = self.nature.nominal
            self._nominal_each = outcomes.sums(self.p * self.each) if len(self.each) else 0.0
            self.reward[:] = self.base + self._nominal_each
        self._ranked: Any = None
        self._row_length = len(self.p) / mdp.n_pairs

    def pay(self, base: Floats) -> None:
        """Replace the part of the rewards that does not depend on the outcome."""
        self.base, self._all_answered = base, False

    def played(self, rule: Any) -> Played:
        """From a choice by state, or weights over pairs."""
        if rule.dtype.kind != "f":
            rows = rule[rule != STOP]
            return Played(rule, unsigned(rows), np.ones(len(rows)), self.live)
        pairs = self.mdp.choices.pair
        rows = pairs[rule[pairs] > 0]
        return Played(rule, unsigned(rows), rule[rows], unsigned(self.mdp.pair_state[rows]))

    def weights(self, played: Played) -> Floats:
        """Each pair's probability in its state."""
        weights = np.zeros(self.mdp.n_pairs)
        weights[played.rows] = played.shares
        return weights

    def apply(self, v: Floats, played: Played) -> Floats:
        """One step of the rule against nature's best reply."""
        self._rank(v)
        if self.is_joint and len(played.rows) > len(self.live):
            error = self._jointly(self.set.reply, v, self.weights(played), played)
        else:
            error = self._answer(played.rows, v)
        return self._step(v, played, error)

    def improve(self, v: Floats) -> tuple[Floats, Played]:
        """One step of the best rule for v, and that rule."""
        self._rank(v)
        if self.is_joint and self.side > 0:
            return self._balance(v)
        n, size = self.mdp.n_states, float(np.abs(v).max())
        updated, choice, tie = self.terminal.copy(), np.empty(n, dtype=np.int32), TIE * size

        def decide(first: int, last: int) -> float:
            if self._all_answered and self.side > 0:
                error, rows = self._screen(first, last, v, size, self.p, self.reward, choice)
            else:
                error, rows = 0.0, self.layout[1][self.layout[0][first] : self.layout[0][last]]
            error = max(error, self._answer_here(rows, v))
            return error + kernels.choose(first, last, self.layout, self.q, tie, updated, choice)

        error = max(in_ranges(decide, n, 2 * len(self.p)))
        self._all_answered = True
        self._account(v, updated, error)
        return updated, self.played(choice)

    def _screen(
        self, first: int, last: int, v: Floats, size: float, p: Floats, reward: Floats, choice: Ints
    ) -> tuple[float, Ints]:
        """Answer each state's leading pair. Returns the error, and the rivals that it leaves.

        The rows p are open to nature, so they bound each pair's value. Most pairs lose to the
        leader on that bound alone, and are never solved.
        """
        rows = self.successor, frozen(p), reward, self.discount, v
        kernels.screen(first, last, self.layout, *rows, self.q, choice)
        leaders, margin = choice[first:last], self.nature.rounding(2 * size + self._spread)
        error = self._answer_here(unsigned(leaders[leaders != STOP]), v)
        return error, frozen(kernels.rivals(first, last, self.layout, self.q, choice, margin))

    def _balance(self, v: Floats) -> tuple[Floats, Played]:
        """`improve` when a state's actions share a budget."""
        weights, used = np.ones(self.mdp.n_pairs), self._everything
        if self._holds_nominal and len(weights) >= MANY_ACTIONS * len(self.live):
            # Earlier answers would spend budget, so only the nominal rows can serve as bounds.
            choice, weights[:] = np.empty(len(v), dtype=np.int32), 0.0
            nominal = float(np.abs(v).max()), self.nature.nominal, self.base + self._nominal_each
            for _, rivals in in_ranges(self._screen, len(v), len(self.p), v, *nominal, choice):
                weights[rivals] = 1.0
            weights[choice[self.live]] = 1.0
            used = self.played(weights)
        error = self._jointly(self.set.balance, v, weights, used)
        played = self.played(weights)
        return self._step(v, played, error), played

    @cached_property
    def _everything(self) -> Played:
        rows = self.layout[1]
        return Played(None, rows, np.empty(0), unsigned(self.mdp.pair_state[rows]))

    def chain(self, played: Played) -> System:
        """The Markov chain of the rule under nature's latest answers. Its columns may repeat."""
        start, n = self.nature.start, self.mdp.n_states
        room = int((start[played.rows + 1] - start[played.rows]).sum()) + 1
        first, column, probability = kernels.mix_rows(
            *played[1:], start, self.successor, self.p, room
        )
        P = sp.csr_array((probability, column, first), shape=(len(self.live), n))
        reward = np.bincount(played.state, played.shares * self.reward[played.rows], n)[self.live]
        rows = P, self.live.view(np.int32), self._one_row_each, frozen(reward)
        return System(*rows, frozen(self.terminal), self.discount)

    @cached_property
    def _one_row_each(self) -> Choices:
        first = np.append(0, np.cumsum(~self.mdp.is_terminal)).astype(np.int32)
        return Choices(first, np.arange(len(self.live), dtype=np.int32))

    def model(self, v: Floats, rule: Any, is_optimised: bool) -> MDP:
        """The model that nature picks when the values are v, with every row answered."""
        self._rank(v)
        if not self.is_joint:
            self._answer(self.layout[1], v)
        elif is_optimised and self.side > 0:
            self.p[:] = self.nature.nominal
            self.improve(v)  # a reply to the policy alone need not be a saddle point
        else:
            self.p[:], played = self.nature.nominal, self.played(rule)
            self._jointly(self.set.reply, v, self.weights(played), played)
        return self.outcomes.model(self.p.copy(), self.successor.view(np.int32))

    def _rank(self, v: Floats) -> None:
        """List the states that nature likes most, as many as any row can use or already has."""
        if self._spare_successor is not None:
            score, count = self.side * v, min(self.nature.longest, len(v))
            best = np.argpartition(score, count - 1)[:count]
            self._ranked = unsigned(best[np.argsort(score[best])])

    def _look(self, rows: Ints, v: Floats) -> None:
        start = self.nature.start
        if self._spare_successor is not None:
            kernels.redirect(rows, start, self.outcomes.spare, self._ranked, self._spare_successor)
        kernels.gather(rows, self._table, v, self.z)

    def _record(self, rows: Ints, v: Floats) -> float:
        """Take nature's answers into `q` and `reward`. Returns the rounding error in them."""
        spread = kernels.average(rows, self._table, v, self.p, self.z, self.q, self.reward)
        return self.nature.rounding(spread)

    @property
    def _table(self) -> Any:
        rows = self.nature.start, self.successor, self._state
        return *rows, self.base, self.each, self.discount, self.side

    def _answer_here(self, rows: Ints, v: Floats) -> float:
        """Solve nature's problem on the rows, in this thread."""
        error, step = 0.0, max(1, int(RUN / self._row_length))
        for begin in range(0, len(rows), step):
            run = rows[begin : begin + step]
            self._look(run, v)
            gap = self.set.minimise(self.nature, run, self.z, self.p)
            error = max(error, gap + self._record(run, v))
        return error

    def _answer(self, rows: Ints, v: Floats) -> float:
        work = int(4 * len(rows) * self._row_length)
        return max(in_ranges(lambda i, j: self._answer_here(rows[i:j], v), len(rows), work))

    def _jointly(
        self, step: Callable[..., float], v: Floats, weights: Floats, used: Played
    ) -> float:
        """Run a step of an s-rectangular set on every state, looking at the rows in `used`."""
        count, work = len(self.live), int(len(used.rows) * self._row_length)
        length = max(1, RUN * count // work)

        def run(first: int, last: int) -> float:
            error = 0.0
            for begin in range(first, last, length):
                states = self.live[begin : min(begin + length, last)]
                i, j = used.state.searchsorted(np.array([states[0], states[-1] + 1], np.uint32))
                self._look(used.rows[i:j], v)
                gap = step(self.nature, states, self.z, self.p, weights)
                error = max(error, gap + self._record(used.rows[i:j], v))
            return error

        return max(in_ranges(run, count, 4 * work))

    def _step(self, v: Floats, played: Played, error: float) -> Floats:
        """The rule's value in each state, from those of its rows."""
        q, updated = self.q[played.rows], self.terminal.copy()
        if len(q) == len(self.live):
            updated[self.live] = q
        else:
            own = self.discount * v
            steps = played.shares * (q - own[played.state])
            updated[self.live] = (own + np.bincount(played.state, steps, len(v)))[self.live]
            size = np.bincount(played.state, np.abs(steps)).max()
            error += self.nature.rounding(size) + 2 * EPS * np.bincount(played.state).max() * size
        self._account(v, updated, error)
        return updated

    def _account(self, v: Floats, updated: Floats, error: float) -> None:
        # Only rows near their state's best matter, so a huge penalty elsewhere costs no accuracy.
        step, size = np.abs(updated - self.discount * v)[self.live].max(), np.abs(v).max()
        self.slack = float(error + self.nature.rounding(step) + 2 * EPS * size)
