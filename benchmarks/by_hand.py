"""`build(...).solve()` beside the same occupancy LP typed into Pyomo and given to HiGHS."""

import numpy as np
import pyomo.environ as pyo

import lpmdp as lp
from benchmarks import peers
from benchmarks.families import FAMILIES
from benchmarks.timing import best_time, geometric_mean, print_table

SIZES = {"random": 2_000, "grid": 10_000, "inventory": 501, "tandem": 10_000}
DISCOUNT = 0.99
TIME_LIMIT = 60


def by_hand(mdp):
    """What a careful user would write: sparse sums over plain Python lists, and default HiGHS."""
    pairs, states, reward = range(mdp.n_pairs), range(mdp.n_states), mdp.reward.tolist()
    leaving = [part.tolist() for part in np.split(mdp.choices.pair, mdp.choices.start[1:-1])]
    columns = mdp.P.T.tolil()
    entering = [
        list(zip(*column, strict=True)) for column in zip(columns.rows, columns.data, strict=True)
    ]

    def call():
        model = pyo.ConcreteModel()
        model.x = pyo.Var(pairs, domain=pyo.NonNegativeReals)
        model.objective = pyo.Objective(
            expr=sum(reward[i] * model.x[i] for i in pairs),
            sense=pyo.maximize if mdp.sense == "max" else pyo.minimize,
        )

        def flow(model, s):
            inflow = sum(DISCOUNT * p * model.x[i] for i, p in entering[s])
            return sum(model.x[i] for i in leaving[s]) - inflow == 1 / mdp.n_states

        model.flow = pyo.Constraint(states, rule=flow)
        pyo.SolverFactory("highs").solve(model)
        return pyo.value(model.objective)

    return call


def race(name, mdp, theirs, objective):
    criterion = lp.Discounted(DISCOUNT)
    ours, solution = best_time(lambda: lp.build(mdp, criterion).solve(), repeats=3, budget=5)
    assert not solution.solver.repaired
    return {
        "model": name,
        "nonzeros": mdp.P.nnz,
        "lpmdp": ours,
        "by hand": theirs,
        "its relative error": np.nan
        if objective is None
        else abs(objective / solution.objective - 1),
        "speed-up": min(theirs, TIME_LIMIT) / ours,
    }


def main(quick: bool = False) -> None:
    mdps = {name: make(100 if quick else SIZES[name]) for name, make in FAMILIES.items()}
    theirs = {name: peers.timed(by_hand, (mdp,), TIME_LIMIT) for name, mdp in mdps.items()}
    lp.build(lp.models.forest(), lp.Discounted(DISCOUNT)).solve()  # imports
    rows = [race(name, mdp, *theirs[name]) for name, mdp in mdps.items()]
    print_table(f"Through Pyomo: seconds (inf: unfinished, and counted as {TIME_LIMIT} s)", rows)
    print(f"Geometric mean: {geometric_mean(row['speed-up'] for row in rows):.1f}")
