"""Offline methods: time and memory as the log grows, and simulations of their promises."""

from functools import partial

import numpy as np

import lpmdp as lp
from benchmarks import offline_studies as studies
from benchmarks.inference_scaling import measure
from benchmarks.timing import print_table
from lpmdp import data, models, offline


def scaling_rows(sizes):
    mdp, criterion, rng = models.river(200), lp.Discounted(0.9), np.random.default_rng(0)
    policy = lp.Policy.of(mdp, np.tile([0.45, 0.55], (200, 1)))
    for size in sizes:
        frame = lp.simulate(mdp, lp.Policy.uniform(mdp), episodes=size // 50, steps=50, rng=rng)
        log = data.Trajectories.from_frame(frame)
        weighting = partial(offline.importance_sampling, log, policy, criterion)
        tasks = {
            "1. read": partial(data.Trajectories.from_frame, frame),
            "2. fit": partial(data.fit, log),
            "3. importance sampling": weighting,
            "4. with its KL interval": partial(weighting, reward_range=(0, 1)),
        }
        for name, call in tasks.items():
            if size == sizes[0]:
                call()  # loads the compiled kernels
            yield measure(name, size, call)


def circle_rows(runs):
    cases = [
        ("counts, no split", 10, {}),
        ("cross-fitted counts", 50, {"folds": 2}),
        ("noise (1, 0.2, 0.04)", 50, {"scales": (1, 0.2, 0.04)}),
        ("noise (1, 0.2, 0.04)", 450, {"scales": (1, 0.2, 0.04)}),
        ("noise (1, 0.2, 0.4)", 450, {"scales": (1, 0.2, 0.4)}),
    ]
    tables = [(name, n, studies.circle_study(n, runs, **options)) for name, n, options in cases]
    tables += [(f"series, {b}", 1, studies.series_study(runs, b)) for b in ("polynomial", "spline")]
    for name, episodes, table in tables:
        columns = {f"{c} {m}": x for c in ("coverage", "rmse") for m, x in table[c].items()}
        yield {"nuisances": name, "episodes": episodes, **columns}


def main(quick=False):
    sizes = [100_000] if quick else [100_000, 1_000_000, 10_000_000]
    print_table("Long logs", sorted(scaling_rows(sizes), key=lambda row: row["task"]))
    runs = 2 if quick else 100
    for episodes in (200, 2000):
        table = studies.interval_study(episodes, 2 * runs).reset_index()
        print_table(f"95% intervals from {episodes} episodes", table)
    print_table("90% intervals by order", list(circle_rows(4 * runs)))
    print_table("The better action at the rare-state trap", [studies.trap_study(4 * runs)])
    cases = [(1000, 0), (1000, 1), (30, 2), (100, 2), (300, 2), (1000, 2)]
    print_table("A cost limit at 95%", [studies.river_study(*case, runs) for case in cases])
    rows = [studies.fairness_study(size, runs) for size in (1000, 3000, 10_000, 30_000)]
    print_table("Parity at 95%", rows)
