"""How much better than its clinicians could an intensive care unit do, if the model were right?

ICU-Sepsis is a 716-state model estimated from patient records. Its total reward is the probability
of survival. It is a benchmark, and no guide to treatment. Needs `pip install icu-sepsis`.
"""

import lpmdp as lp

mdp = lp.models.icu_sepsis()
program = lp.build(mdp, lp.Total(), form="dual")
print(mdp, program, sep="\n")

best = program.solve()
print(f"Route: {best.solver}")
print(f"Survival under the optimal policy: {best.objective:.10f}")
print(f"HiGHS's own objective:             {best.solver.objective:.10f}")
print(best.certificate)

clinicians = lp.evaluate(mdp, lp.Total(), lp.models.icu_sepsis_clinicians())
print(f"Survival under the clinicians:     {clinicians.objective:.6f}")

# Occupancies are expected numbers of decisions, so they add up to the length of a stay.
for name, solution in {"optimal policy": best, "clinicians": clinicians}.items():
    print(f"Decisions per patient, {name}: {solution.occupancy.sum():.1f}")
