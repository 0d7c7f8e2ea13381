"""Robust inventory control: what doubting a small sample gains, and what it costs.

A shop has seen 12 weeks of demand. A policy fitted to them trusts that demand never passes the
largest week so far, and a shortage costs far more than a spare unit.
"""

import numpy as np
import pandas as pd
from scipy.stats import nbinom

import lpmdp as lp
from lpmdp import ambiguity, plot

CAPACITY, WEEKS, REPEATS = 15, 12, 60


def cost(stock, order, demand):
    left = stock + order - demand
    return 2 * order + max(left, 0) + 30 * max(-left, 0)


# 1. The dynamics are known. Only the distribution of demand is in doubt.
shop = lp.DisturbanceModel.from_functions(
    states=range(CAPACITY + 1),
    actions=lambda stock: range(CAPACITY + 1 - stock),
    outcomes=range(16),
    next_state=lambda stock, order, demand: max(stock + order - demand, 0),
    reward=cost,
    sense="min",
    initial={0: 1},
)
criterion = lp.Discounted(0.95)
true_demand = nbinom.pmf(range(16), 4, 0.5)
true_demand /= true_demand.sum()
truth = shop.mdp(true_demand)
samples = np.random.default_rng(0).multinomial(WEEKS, true_demand, REPEATS) / WEEKS


def doubt(radius):
    """Demand may be shifted by `radius` units, in root mean square, also to unseen levels."""
    return ambiguity.Wasserstein(radius, order=2)


# 2. One sample: the robust policy stocks more, against the model that nature picks.
fitted = shop.mdp(samples[0])
plain, robust = (lp.solve(fitted, criterion, ambiguity=doubt(radius)) for radius in (0, 0.6))
for name, solution in (("Fitted", plain), ("Robust", robust)):
    true_cost = lp.evaluate(truth, criterion, solution.policy).objective
    print(
        f"{name} policy: order up to {solution.policy.actions[0]}, "
        f"promises {solution.objective:.0f}, truly costs {true_cost:.0f}"
    )
replayed = lp.evaluate(robust.worst_case, criterion, robust.policy)
assert abs(replayed.objective - robust.objective) <= replayed.error + robust.error

# 3. Many samples. The gain is the fall in true cost. The price is what the robust policy would
# lose if the sample were the truth, and a radius that is too large costs more than it saves.
rows = []
for sample in samples:
    fitted = shop.mdp(sample)
    ideal = lp.solve(fitted, criterion).objective
    for radius in (0, 0.3, 0.6, 1, 2):
        solution = lp.solve(fitted, criterion, ambiguity=doubt(radius))
        true_cost = lp.evaluate(truth, criterion, solution.policy).objective
        price = lp.evaluate(fitted, criterion, solution.policy).objective - ideal
        rows.append((radius, solution.objective, true_cost, true_cost <= solution.objective, price))
runs = pd.DataFrame(rows, columns=["radius", "promised", "true cost", "promise kept", "price"])
summary = runs.groupby("radius").mean()
summary["worst tenth"] = runs.groupby("radius")["true cost"].quantile(0.9)
least = lp.solve(truth, criterion).objective
print(f"\nMeans over {REPEATS} samples. The least possible cost is {least:.0f}.")
print(summary.round(2))
assert summary["true cost"][0.6] < summary["true cost"][0] < summary["true cost"][2]

# 4. Without the truth to compare with, this plot shows the trade for the one sample in hand.
ax = plot.robustness(shop.mdp(samples[0]), criterion, doubt, np.linspace(0, 1.5, 16))
ax.figure.savefig("robust_inventory.png")
