"""Is the logged state enough? Test it, lengthen it, and earn more.

A machine runs "smooth" or "rough". One rough period is usually a blip, but two in a row mean a
fault that stays until a service. The log records only the current period.
"""

import pandas as pd

import lpmdp as lp
from lpmdp import data, inference, models, plot

# The truth, which the analyst does not know: the state is (last period, this period).
CHANCE_OF_ROUGH = {
    ("smooth", "smooth"): 0.3,
    ("rough", "smooth"): 0.3,
    ("smooth", "rough"): 0.15,
    ("rough", "rough"): 0.95,
}
rows = []
for (before, now), chance in CHANCE_OF_ROUGH.items():
    for action, rough, cost in (("run", chance, 0), ("service", 0.05, 5)):
        profit = (10 if now == "smooth" else 4) - cost
        rows.append(((before, now), action, (now, "rough"), rough, profit))
        rows.append(((before, now), action, (now, "smooth"), 1 - rough, profit))
columns = ["state", "action", "next_state", "probability", "reward"]
truth = lp.MDP.from_frame(pd.DataFrame(rows, columns=columns), initial={("smooth", "smooth"): 1})

habit = {state: {"run": 0.8, "service": 0.2} for state in truth.states}
frame = lp.simulate(truth, habit, episodes=200, steps=50, rng=0)
for name in ("state", "next_state"):
    frame[name] = [now for _, now in frame[name]]
log = data.Trajectories.from_frame(frame)

# 1. The first order fails, and the evidence shows where.
test = inference.markov_test(log, rng=0)
print(test, test.evidence, sep="\n")
plot.markov_lags(test).figure.savefig("markov_lags.png")

# 2. Find the shortest history that the data do not reject.
selection = inference.select_order(log, rng=0)
print(f"\n{selection}")

# 3. Fit and solve both models. A second-order state is (last state, last action, state).
criterion = lp.Discounted(0.95)
short = lp.solve(data.fit(log).mdp, criterion).policy.actions
longer_log = inference.with_history(log, selection.order)
long = lp.solve(data.fit(longer_log).mdp, criterion).policy.actions
print(f"\nFirst order: {short.to_dict()}\nSecond order:\n{long.to_string()}")

# 4. Judge both in the truth. There the last action adds nothing, so read the rule for "run".
rule = long.to_dict()
first = lp.evaluate(truth, criterion, lambda state: short[state[1]]).objective
second = lp.evaluate(truth, criterion, lambda state: rule[state[0], "run", state[1]]).objective
best = lp.solve(truth, criterion).objective
print(f"\nTrue value: first order {first:.1f}, second order {second:.1f}, best {best:.1f}")
assert selection.order == 2
assert second > first

# 5. No history is long enough when the state is hidden, as the tiger's side is. Yet the test loses
# power as the order grows, so some order is "not rejected". That does not make it true.
tiger = data.Trajectories.from_frame(models.tiger_reports(100, rng=0))
print(f"\nTiger: {inference.select_order(tiger, rng=0)}")
