"""How many samples does a policy need? Run a pilot, size the study, and check the promise.

A boat can drift down a river to a small reward or row up to a large one. A simulator draws next
states, and each draw costs money. We want the policy's value to within 0.1.
"""

import lpmdp as lp
from lpmdp import bounds, data, models

truth = models.river()  # stands in for the simulator
criterion = lp.Discounted(0.9)
WANTED = 0.1

# 1. A pilot of 200 draws for each state and action gives a policy, but says little of its value.
pilot = data.sample(truth, 200, rng=0)
policy = lp.solve(pilot.mdp, criterion)
print("The pilot's policy:", policy.policy)
print(bounds.value_interval(pilot, policy))

# 2. On fresh draws that policy is a given one. How many of them does each bound ask for?
print(f"\nDraws a pair for an error of at most {WANTED}:")
for method in ("simulation_lemma", "li", "lee", "weissman", "kl", None, "delta"):
    draws = bounds.sample_size(pilot, policy, WANTED, method=method, given=True)
    print(f"  {method or 'default':<18}{draws:>14,}")

# The worst-case bounds assume that every step is as noisy as can be. This river is calmer.
print(bounds.variance_functional(policy))

# 3. The delta method asks for least, but promises nothing: after 100 steps without a failure, it
# is sure that this machine never fails.
machine = lp.DisturbanceModel([[[0, 1]], [[1, 1]]], [[1], [0]], initial={0: 1})
lucky = data.fit(machine, [[100, 0], [0, 0]])
running = lp.solve(lucky.mdp, criterion)
worth = lp.solve(machine.mdp([0.99, 0.01]), criterion).objective
print(f"\nAt a failure rate of 1% the machine is worth {worth:.3f}.")
print(bounds.value_interval(lucky, running, method="delta"))
print(bounds.value_interval(lucky, running))

# 4. So take the default's number, with a margin because the pilot only forecasts the noise.
draws = round(1.25 * bounds.sample_size(pilot, policy, WANTED, given=True))
study = data.sample(truth, draws, rng=1)
interval = bounds.value_interval(study, policy, given=True)
true_value = lp.evaluate(truth, criterion, policy.policy).objective
print(f"\nWith {draws:,} draws a pair: {interval}\nThe true value is {true_value:.4f}.")
print(bounds.interval_table(study, policy, given=True, rng=2).round(3))
assert interval.low <= true_value <= interval.high <= interval.low + 2 * WANTED

# 5. Is the policy also nearly the best? No model in a confidence set allows more than its
# optimistic optimum. The two statements together hold with probability 90%.
ceiling = lp.solve(study.mdp, criterion, ambiguity=study.confidence_set("box"), nature="best")
print(f"\nThe policy loses at most {ceiling.objective - interval.low:.2f}.")

# Li, Wei, Chi and Chen's planner promises a loss before seeing any data, and pays for that.
draws = bounds.planner_sample_size(truth, criterion, accuracy=0.3)
plan = bounds.perturbed_plan(truth, criterion, accuracy=0.3, draws=draws, rng=3)
print(f"Promising 0.3 beforehand takes {draws:,} draws a pair: {plan}")
