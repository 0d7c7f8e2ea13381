"""An MDP is a linear program, a policy is a basis, and policy iteration is the simplex method.

A shop is quiet or busy. Each week it can coast, hand out leaflets or run a campaign. Spending more
earns less now, and makes a busy week likelier.
"""

import numpy as np
import pandas as pd

import lpmdp as lp
from lpmdp import plot, teach

# The week's profit, and the chance that the next week is busy.
CHOICES = {
    ("quiet", "coast"): (2, 0.1),
    ("quiet", "leaflets"): (1, 0.3),
    ("quiet", "campaign"): (-1, 0.4),
    ("busy", "coast"): (12, 0.1),
    ("busy", "leaflets"): (9, 0.6),
    ("busy", "campaign"): (4, 0.8),
}
CRITERION = lp.Discounted(0.8)


def shop():
    rows = [
        (state, action, following, chance, profit)
        for (state, action), (profit, busy) in CHOICES.items()
        for following, chance in (("quiet", 1 - busy), ("busy", busy))
    ]
    columns = ["state", "action", "next_state", "probability", "reward"]
    return lp.MDP.from_frame(pd.DataFrame(rows, columns=columns))


if __name__ == "__main__":
    mdp = shop()

    # 1. The primal asks for the least values that no action can beat. The dual asks how often to
    # use each action. Both reach the same objective, and only a tight row has any occupancy.
    explanation = lp.explain(mdp, CRITERION)
    print(explanation)
    solution = explanation.solution

    # 2. Each is an ordinary Pyomo model, and the duals of one are the variables of the other.
    program = lp.build(mdp, CRITERION, form="dual")
    program.solve("simplex")
    duals = [program.model.dual[program.model.flow[state]] for state in mdp.states]
    print(
        "\nDuals of the flow rows:", np.round(duals, 4), "values:", solution.values.values.round(4)
    )
    program.write("shop.lp")

    # 3. A policy makes one row tight in each state, so its values lie where two lines cross. A
    # simplex pivot changes one state's action, and slides along the other state's line. Policy
    # iteration changes both at once. Value iteration needs no policy, and never quite arrives.
    for method, path in teach.solver_paths(mdp, CRITERION).items():
        print(f"\n{method}, first steps\n{path.head(5).round(2).to_string()}")
    plot.value_polytope(mdp, CRITERION, paths=True).figure.savefig("polytope.png", dpi=88)

    # 4. For the slides.
    plot.transition_graph(solution).figure.savefig("shop_graph.png")
    plot.occupancy(solution).figure.savefig("shop_occupancy.png")
    with open("shop.tex", "w", encoding="utf-8") as file:
        file.write(explanation.latex(standalone=True))
