"""Learn a sepsis treatment from logs alone, and see how little of the gain can be certified.

The logs are simulated from ICU-Sepsis under its clinicians' policy, so each learnt policy's true
chance of survival is known. This needs the package icu-sepsis. It is a benchmark, not medicine.
"""

import pandas as pd

import lpmdp as lp
from lpmdp import data, models, offline, plot

truth, clinicians = models.icu_sepsis(), models.icu_sepsis_clinicians()
survival = lp.Total()


def true_value(policy):
    return lp.evaluate(truth, survival, policy).objective


def patients(count, rng):
    frame = lp.simulate(truth, clinicians, episodes=count, steps=1000, rng=rng)
    return data.Trajectories.from_frame(frame)


def fitted(log):
    """The model lends its admissible actions and its start; all moves and rewards are estimated."""
    options = {"rewards": "estimated", "support": "all", "unseen": "placeholder"}
    return data.fit(truth, log, reward_range=(0, 1), **options)


usual, best = true_value(clinicians), lp.solve(truth, survival).objective
print(f"Survival under the clinicians {usual:.3f}, and at best {best:.3f}\n")

# 1. Each learner's true value, and what it expects of itself, from few patients and from many.
LEARNERS = {
    "fitted Q iteration": lambda fit: offline.fitted_q_iteration(fit, survival),
    "behaviour support": lambda fit: offline.behaviour_support(fit, survival),
    "well supported": lambda fit: offline.well_supported(fit, survival, allowance=2.5),
    "SPIBB": lambda fit: offline.spibb(fit, clinicians, survival),
    "soft SPIBB": lambda fit: offline.spibb(fit, clinicians, survival, variant="soft"),
    "penalised": lambda fit: offline.penalised_planning(fit, survival, penalty=0.2),
}
logs, table = {count: patients(count, rng=0) for count in (1_000, 20_000)}, {}
for count, log in logs.items():
    fit = fitted(log)
    learnt = {name: learn(fit) for name, learn in LEARNERS.items()}
    table[count, "expects"] = {name: each.objective for name, each in learnt.items()}
    learnt["behaviour cloning"] = offline.behaviour_cloning(fit)
    table[count, "true"] = {name: true_value(each.policy) for name, each in learnt.items()}
print(pd.DataFrame(table).rename_axis(columns=["patients", None]).round(3))
# With 1,000 patients the plug-in planner expects more than is possible, and does worse than the
# clinicians. With 20,000 nearly every pair is covered, and caution no longer helps.
assert table[1_000, "true"]["fitted Q iteration"] < usual < table[1_000, "true"]["penalised"]
assert table[1_000, "expects"]["fitted Q iteration"] > best

# 2. An analyst has no true values. Estimate the SPIBB policy's on patients that it never saw.
policy, fresh = learnt["SPIBB"].policy, patients(50_000, rng=1)
print("\n1,000 patients:", offline.overlap(logs[1_000], policy, survival))
print("50,000 patients:", offline.overlap(fresh, policy, survival))
estimates = offline.estimates(fresh, policy, survival, return_range=(0, 1))
print(estimates.round(3).to_string())
plot.off_policy(estimates, truth=true_value(policy)).figure.savefig("sepsis_estimates.png")
assert estimates.loc["per-decision importance sampling", "low"] < usual

# 3. So that policy cannot be certified. One that follows it only now and then has tame weights.
change = policy.weights - clinicians.weights
blends = {
    share: lp.Policy.from_weights(truth, clinicians.weights + share * change)
    for share in (0.02, 0.05, 0.1, 0.2, 0.5, 0.9)
}
# Each log is asked once. Trying again until a test passes would void the promise.
for name, tolerance, rng in (("no worse", 0.0, 2), ("at most one point worse", 0.01, 3)):
    constraints = {name: offline.no_worse(tolerance=tolerance)}
    result = offline.safe_improvement(
        patients(50_000, rng), survival, constraints, candidates=blends, return_range=(0, 1), rng=0
    )
    print(f"\n{name}: {result}")
    if result.found:
        print(f"It follows SPIBB {result.name:.0%} of the time: {true_value(result.policy):.3f}")
        assert true_value(result.policy) >= usual - tolerance

print("""
What 50,000 patients can certify: that a small step from the clinicians loses at most one point.
What they seldom can: that the step is a gain. What they cannot: the learnt policies themselves,
though those gain six points. Their weights leave too few effective patients, and the narrow
intervals are only asymptotic. The model's finite-sample certificate and robust planning need
discounting or a horizon here, since nature could keep a patient in care for ever.
Real records would add what no method here can repair: unknown propensities, and doses that depend
on things which the state leaves out.""")
