"""Should slow, medium and fast HIV patients start therapy by one rule, or by their own?

The patients are simulated, so at the end the truth can judge the decision. The model is the
illustration in Lee, "Is Separately Modeling Subpopulations Beneficial for Sequential
Decision-Making?", and is no medical advice.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import lpmdp as lp
from lpmdp import data, models, stratify

truth = models.hiv_groups()
criterion = lp.FiniteHorizon(50)  # months
rng = np.random.default_rng(0)


def registry(patients):
    """A row per patient and month, from clinics that start therapy in 2% of months."""
    habit = {cd4: {"wait": 0.98, "initiate": 0.02} for cd4 in truth.model.states[1:5]}
    tables = [
        lp.simulate(truth.mdp(pace), habit, episodes=patients, steps=50, rng=rng).assign(pace=pace)
        for pace in truth.probabilities
    ]
    table = pd.concat(tables, ignore_index=True)
    table["patient"] = table["pace"] + " " + table["episode"].astype(str)
    return data.Trajectories.from_frame(table, episode="patient", group="pace")


# 1. A pilot. The model declares the rewards and what can happen, and the log supplies how often.
pilot = data.fit(truth.model, registry(20), shared=True)
print(f"A pilot of 20 patients a group\n\n{stratify.report(pilot, criterion, rng=rng)}\n")

# 2. The full study.
study = data.fit(truth.model, registry(2000), shared=True)
report = stratify.report(study, criterion, rng=rng)
print(f"A study of 2,000 patients a group\n\n{report}\n")

# 3. Lee's bound could certify that pooling is harmless. Here it rightly cannot.
fits = study.by_group()
others = data.pool([fits["medium"], fits["fast"]])
print(stratify.benefit_bound(fits["slow"], others, criterion, variant="b"))

# 4. His bootstrap shows what the slow patients stand to gain.
resamples = stratify.bootstrap_benefit(fits["slow"], others, criterion, rng=rng)
figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
lp.plot.benefit_histograms(resamples, ax=left)
lp.plot.benefit_histograms(resamples, paired=True, ax=right)
figure.savefig("pool_or_split.png")

# 5. The decision, and what it is really worth in quality-adjusted months.
first_month = {pace: policy.actions for pace, policy in report.policies.items()}
print(f"\nThe recommended rules in the first month\n{pd.DataFrame(first_month)}\n")
pooled = lp.solve(study.mdp, criterion).policy
for pace, policy in report.policies.items():
    mdp = truth.mdp(pace)
    recommended, one_rule = (lp.evaluate(mdp, criterion, p).objective for p in (policy, pooled))
    best = lp.solve(mdp, criterion).objective
    print(f"{pace:>6}: {recommended:.2f} as recommended, {one_rule:.2f} pooled, {best:.2f} at best")
    assert recommended >= one_rule - 1e-9
