"""Time and memory of reading a log and testing it, as the log grows."""

import tracemalloc
from functools import partial

import numpy as np

import lpmdp as lp
from benchmarks import inference_designs as designs
from benchmarks.timing import best_time, print_table
from lpmdp import data, inference, models


def measure(name, transitions, call):
    tracemalloc.start()
    seconds, _ = best_time(call, repeats=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return {
        "task": name,
        "transitions": transitions,
        "seconds": seconds,
        "microseconds each": 1e6 * seconds / transitions,
        "peak MB": round(peak / 1e6),
    }


def markov_rows(sizes):
    # Three states use indicators. More use random signs, and order 3 makes most windows rare.
    for n_states, order in ((3, 1), (100, 1), (30, 3)):
        for size in sizes:
            log = designs.chain(np.random.default_rng(0), 0, size // 100, 101, n_states)
            test = partial(inference.markov_test, log, order, rng=0)
            yield measure(f"markov_test, {n_states} states, order {order}", size, test)


def log_rows(sizes):
    mdp = models.forest(5)
    simulate = partial(lp.simulate, mdp, lp.Policy.uniform(mdp), steps=100, rng=0)
    simulate(episodes=1)
    for size in sizes:
        yield measure("simulate", size, partial(simulate, episodes=size // 100))
        frame = simulate(episodes=size // 100).sort_values("step", kind="stable")
        yield measure("from_frame, interleaved", size, partial(data.Trajectories.from_frame, frame))
        log = data.Trajectories.from_frame(frame)
        test = partial(inference.ab_test, log, designs.CRITERION, treatment="cut")
        yield measure("ab_test", size, test)


def main(quick=False):
    sizes = [10_000] if quick else [10_000, 100_000, 1_000_000]
    print_table("The finite-state Markov test", list(markov_rows(sizes)))
    rows = log_rows(sizes if quick else [10 * size for size in sizes])
    print_table("Logs", sorted(rows, key=lambda row: row["task"]))
