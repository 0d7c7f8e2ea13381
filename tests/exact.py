"""Tiny random models in exact fractions, and their answers by enumerating every policy."""

from fractions import Fraction
from itertools import product

import numpy as np
import scipy.sparse as sp
from hypothesis import strategies as st

import lpmdp as lp

WEIGHTS = [1, 1, 1, 2, 3, Fraction(1, 10**6), Fraction(1, 10**11)]
REWARDS = [0, 0, 0, 1, 1, -1, -1, 2, -3, Fraction(1, 10), Fraction(-7, 10), 1000]


class Exact:
    """`rows` lists (state, action, distribution, reward). States without rows are terminal."""

    def __init__(self, n, rows, terminal, sense):
        self.n, self.rows, self.terminal, self.sense = n, rows, terminal, sense
        self.best = max if sense == "max" else min

    def __repr__(self):
        return f"Exact({self.n}, {self.rows}, {self.terminal}, {self.sense!r})"

    def mdp(self):
        state, action, P, reward = zip(*self.rows, strict=True)
        P, reward = sp.csr_array(np.array(P, dtype=float)), np.array(reward, dtype=float)
        return lp.MDP.from_pairs(state, action, P, reward, sense=self.sense, terminal=self.terminal)

    def offered(self, s):
        return [i for i, row in enumerate(self.rows) if row[0] == s]

    def policies(self):
        return product(*(self.offered(s) or [-1] for s in range(self.n)))

    def optimum(self, evaluate):
        worths = [evaluate(policy) for policy in self.policies()]
        return [self.best(worth[s] for worth in worths) for s in range(self.n)]

    def discounted(self, policy, discount):
        system = [
            [(s == t) - (discount * self.rows[i][2][t] if i >= 0 else 0) for t in range(self.n)]
            + [self.rows[i][3] if i >= 0 else self.terminal[s]]
            for s, i in enumerate(policy)
        ]
        return solve_linear(system)

    def finite(self, horizon, discount):
        values = [Fraction(self.terminal.get(s, 0)) for s in range(self.n)]
        for _ in range(horizon):
            q = [r + discount * np.dot(p, values) for _, _, p, r in self.rows]
            values = [
                self.best([q[i] for i in self.offered(s)] or [values[s]]) for s in range(self.n)
            ]
        return values

    # The undiscounted criteria are limits of the discounted one, which fractions can approach.
    NEARLY_ONE = 1 - Fraction(1, 10**120)

    def total(self, policy):
        return self.discounted(policy, self.NEARLY_ONE)

    def gain(self, policy):
        return [(1 - self.NEARLY_ONE) * value for value in self.total(policy)]

    def cycles_with_rewards(self, policy):
        sizes = Exact(self.n, [(*row[:3], abs(row[3])) for row in self.rows], self.terminal, "max")
        return max(sizes.gain(policy)) > 1e-60


def solve_linear(rows):
    rows = [[Fraction(entry) for entry in row] for row in rows]
    for k in range(len(rows)):
        rows[k] = [entry / rows[k][k] for entry in rows[k]]
        for i, row in enumerate(rows):
            if i != k and row[k]:
                rows[i] = [a - row[k] * b for a, b in zip(row, rows[k], strict=True)]
    return [row[-1] for row in rows]


@st.composite
def tiny_models(draw, weights=WEIGHTS, rewards=REWARDS):
    live, n_terminal = draw(st.integers(1, 4)), draw(st.integers(0, 2))
    n, rows = live + n_terminal, []
    for s in range(live):
        for a in range(draw(st.integers(1, 3))):
            mass = draw(
                st.dictionaries(
                    st.integers(0, n - 1), st.sampled_from(weights), min_size=1, max_size=3
                )
            )
            p = [Fraction(mass.get(t, 0)) / sum(mass.values()) for t in range(n)]
            rows.append((s, a, p, draw(st.sampled_from(rewards))))
    terminal = {s: draw(st.sampled_from([0, 0, 5, -2])) for s in range(live, n)}
    return Exact(n, draw(st.permutations(rows)), terminal, draw(st.sampled_from(["max", "min"])))
