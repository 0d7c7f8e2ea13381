"""What does reliability cost? A maintenance plan under a cap on breakdowns.

A machine is inspected every week and found as good as new, slightly worn, badly worn or broken.
Wear causes defects; an overhaul or a replacement costs money and output. The model is from Hillier
and Lieberman, *Introduction to Operations Research*. The cap is ours.
"""

import matplotlib.pyplot as plt
import pandas as pd
import pyomo.environ as pyo

import lpmdp as lp

rows = [
    ("new", "run", {"slight": 7 / 8, "bad": 1 / 16, "broken": 1 / 16}, 0),
    ("slight", "run", {"slight": 3 / 4, "bad": 1 / 8, "broken": 1 / 8}, 1000),
    ("slight", "replace", {"new": 1}, 6000),
    ("bad", "run", {"bad": 1 / 2, "broken": 1 / 2}, 3000),
    ("bad", "overhaul", {"slight": 1}, 4000),
    ("bad", "replace", {"new": 1}, 6000),
    ("broken", "replace", {"new": 1}, 6000),
]
table = [(s, a, to, p, cost) for s, a, moves, cost in rows for to, p in moves.items()]
columns = ["state", "action", "next_state", "probability", "cost"]
mdp = lp.MDP.from_frame(pd.DataFrame(table, columns=columns))
weekly = lp.Average()
downtime = lp.Expected({("broken", "replace"): 1})

# 1. The cheapest plan lets the machine break down in almost one week of ten.
cheapest = lp.solve(mdp, weekly)
print(f"Cheapest: {cheapest.objective:.0f} a week, {cheapest.policy}")
print(f"Broken in {cheapest.occupancy['broken', 'replace']:.1%} of weeks")

# 2. Cap that at 8%. The best plan now tosses a coin in one state, since there is one constraint.
cap = {"downtime": downtime <= 0.08}
capped = lp.solve(mdp, weekly, constraints=cap)
print(f"\nCapped: {capped.objective:.0f} a week, {capped.policy}")
print(capped.certificate)

# 3. The shadow price says what one more point of downtime would save, and the range how far.
price, low, high = capped.bound_ranges.loc["downtime", ["price", "low", "high"]]
print(f"\nEach point of the cap is worth {-price / 100:.2f} a week, from {low:.2%} to {high:.2%}")

# 4. A workshop may refuse to toss coins. That is dear here.
fixed = lp.solve(mdp, weekly, constraints=cap, deterministic=True)
print(f"Without coins: {fixed.objective:.0f} a week, {fixed.policy}")

# 5. Some promises cannot be kept, and the error says which can.
try:
    lp.solve(mdp, weekly, constraints={"downtime": downtime <= 0.02})
except lp.InfeasibleError as error:
    print(f"\n{error}")

# 6. The frontier answers for every cap at once.
curve = lp.frontier(mdp, weekly, downtime, name="downtime")
print(f"\n{curve.points}")

# 7. How sure must we be of the costs? Within these ranges the capped plan stays the best.
print(f"\n{lp.sensitivity(capped).reward_ranges().round()}")

# 8. Anything else goes into the Pyomo model. Say that overhauls need a contract, at 50 a week.
print()
for limit in (0.08, 0.1):
    program = lp.build(mdp, weekly, constraints={"downtime": downtime <= limit})
    model = program.model
    model.contract = pyo.Var(domain=pyo.Binary)
    model.needs = pyo.Constraint(expr=program.occupancy["bad", "overhaul"] <= model.contract)
    model.objective.expr += 50 * model.contract
    solution = program.solve()
    verdict = "sign" if solution.variables["contract"] else "decline"
    print(f"With a cap of {limit:.0%}, {verdict} the contract: {solution.objective:.0f} a week")

lp.plot.frontier(curve, bound=0.08)
plt.savefig("maintenance_frontier.png", bbox_inches="tight")
