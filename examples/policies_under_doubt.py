"""How good is a policy that was optimal for the wrong model? A walk through Lee's section EC.5.

Lee ("Is Separately Modeling Subpopulations Beneficial for Sequential Decision-Making?") asks for
the best and worst value, under one ambiguity set, of the policies that are optimal for some model
in another. The answer gives the benefit of stratifying an interval that closes.
"""

import matplotlib.pyplot as plt
import pandas as pd
import pyomo.environ as pyo

import lpmdp as lp
from lpmdp import ambiguity, plot, policy_sets, stratify

# 1. The policy set. From s1, take a sure 2.5 (a2), or go on (a1) to choose between two gambles in
# s2. The chance p of the gambles is only known to lie between 0.1 and 0.9.
model, chances = lp.models.linked_choices_groups(0.5)
two = lp.FiniteHorizon(2)
band = ambiguity.Band(chances[0.5], 0.4)
members = policy_sets.members(model, two, optimal_for=band)
print("Optimal for some p, in s1 and then in s2:", members.choices([(0, "s1"), (1, "s2")]))

# 2. Why it is not rectangular. Both actions can be optimal in each place, but not in every
# combination: going on needs p >= 0.75, and the second gamble needs p <= 0.25.
print(policy_sets.rectangularity(members))
spliced = {"s1": "a1", "s2": "a2", "s3": "a1"}
print("Go on, then a2:", policy_sets.membership(model, two, spliced, optimal_for=band))

# 3. The range of values if p is really 0.5. The outer bound treats each choice by itself, and so
# cannot rule out 1.7. A search finds a member that earns 2.
question = {"optimal_for": band, "evaluated_under": chances[0.5]}
print("\nIn polynomial time:", policy_sets.value_range(model, two, **question))

# 4. The MILP ties the choices to one model, and closes the gap. It is a plain Pyomo model.
proven = policy_sets.value_range(model, two, time_limit=10, **question)
print("With the MILP:     ", proven)
print(f"The worst member is optimal if p = {proven.low.optimal_for.probabilities[1, 1, 1]:.2f}.")
milp = policy_sets.range_model(model, two, "low", **question)
pyo.SolverFactory("highs").solve(milp)
print(f"{milp.nvariables()} variables, {milp.nconstraints()} rows, optimum {milp.objective():.4g}")

# 5. With data. Slow patients can get a therapy policy of their own, or one for their mixture with
# medium patients. Both sets become confidence bands, which shrink as the draws grow.
hiv, months, start = lp.models.hiv_groups(), lp.FiniteHorizon(50), {"200-349": 1}
slow, pooled = hiv.mdp("slow"), lp.solve(hiv.mdp("slow", "medium"), months).policy
truth = lp.solve(slow, months, initial=start).objective
truth -= lp.evaluate(slow, months, pooled, initial=start).objective
rows = {}
for draws in [10**power for power in range(2, 10)]:
    fits = hiv.sample(draws, rng=1)
    pair = fits["slow"], fits["medium"]
    interval = stratify.benefit_interval(*pair, months, initial=start)
    rows[draws] = interval.low, interval.high, stratify.benefit_bound(*pair, months).bound
table = pd.DataFrame(rows, index=["low", "high", "Theorem 1(a)"]).T.rename_axis("draws")
print(f"\nMonths gained by stratifying, truly {truth:.4f}:\n{table.round(2)}")

figure, (left, right) = plt.subplots(1, 2, figsize=(12, 4.2), layout="constrained")
mixture = (hiv.probabilities["slow"] + hiv.probabilities["medium"]) / 2
actions = policy_sets.optimal_actions(hiv.model, months, optimal_for=ambiguity.Band(mixture, 0.001))
plot.optimal_actions(actions, ax=left).set_title("Actions for the mixture, known to within 0.001")
right.plot(table["Theorem 1(a)"], "C1o-", label="Theorem 1(a)")
right.fill_between(table.index, table.low, table.high, alpha=0.4, label="95% interval")
right.axhline(truth, color="black", linewidth=1, label="true benefit")
right.set_yscale("symlog", linthresh=10)
right.set(xscale="log", xlabel="draws per state and group", ylabel="months", ylim=(0, 10_000))
right.set_title("The interval closes, and the bound levels off")
right.legend()
figure.savefig("policies_under_doubt.png", dpi=110)
