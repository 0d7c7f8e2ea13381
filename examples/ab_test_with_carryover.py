"""A treatment that pays off only later: the t-test and DML miss it, and `ab_test` does not.

This is the carryover example of Shi, Wang, Luo, Zhu, Ye and Song (2023). The reward is the state,
and the treatment raises the next state. So it never changes the reward of its own period.
"""

import numpy as np
import pandas as pd
from scipy import signal, stats

import lpmdp as lp
from lpmdp import data, inference, plot

CRITERION = lp.Discounted(0.6)
# Values are averaged over these states, which are fixed beforehand and lie within the data.
REFERENCE = stats.norm(0, 0.5).ppf(np.linspace(0.005, 0.995, 199))


def experiment(rng, steps=500, effect=0.1):
    action = rng.integers(2, size=steps)
    shocks = rng.normal(0, 0.5, steps + 1) + effect * np.r_[0, action]
    state = signal.lfilter([1], [1, -0.5], shocks)
    columns = {"state": state[:-1], "action": action, "reward": state[:-1], "next_state": state[1:]}
    return data.Trajectories.from_frame(pd.DataFrame(columns))


def t_test(log):
    treated, control = (log.reward[log.action == action] for action in (1, 0))
    return stats.ttest_ind(treated, control, equal_var=False, alternative="greater").pvalue


def double_machine_learning(log, neighbours=10):
    """The doubly robust test of the immediate effect, with nearest-neighbour outcome models."""
    state, fold = log.state[:, 0], log.folds(2)
    predicted = np.empty((2, len(log)))
    for action, held_out in np.ndindex(2, 2):
        known, asked = (fold != held_out) & (log.action == action), fold == held_out
        nearest = np.abs(state[asked, None] - state[known]).argpartition(neighbours)
        predicted[action, asked] = log.reward[known][nearest[:, :neighbours]].mean(axis=1)
    surprise = log.reward - predicted[log.action, np.arange(len(log))]
    score = predicted[1] - predicted[0] + np.where(log.action == 1, 2, -2) * surprise
    return stats.norm.sf(score.mean() / stats.sem(score))


def long_run_test(log):
    return inference.ab_test(log, CRITERION, reference=REFERENCE, basis=data.Polynomial(1)).pvalue


def power(runs, rng):
    """The share of experiments in which each test finds the effect."""
    tests = {"t-test": t_test, "DML": double_machine_learning, "ab_test": long_run_test}
    logs = [experiment(rng) for _ in range(runs)]
    return {name: np.mean([test(log) <= 0.05 for log in logs]) for name, test in tests.items()}


if __name__ == "__main__":
    rng = np.random.default_rng(1)

    # 1. One look. The true difference is 0.1 * 0.6 / ((1 - 0.6) * (1 - 0.6 * 0.5)) = 0.214.
    result = inference.ab_test(experiment(rng), CRITERION, reference=REFERENCE, basis="cv", rng=0)
    print(result, result.confidence_interval(), sep="\n")

    # 2. How often does each test find it? The published rates are 0.04, 0.06 and 0.73.
    print("\nPower in 100 experiments:", pd.Series(power(100, rng)).to_dict())

    # 3. Several looks, with the data arriving in batches and the test kept in a file between them.
    log = experiment(rng, steps=1000)
    looks = [200, 400, 600, 800, 1000]
    monitor = inference.ABMonitor(CRITERION, looks, reference=REFERENCE, rng=0)
    while not monitor.finished:
        monitor.update(log.rows(monitor.transitions, monitor.transitions + 125))
        monitor.save("monitor.json")
        monitor = inference.ABMonitor.load("monitor.json")
    print(f"\n{monitor.history.drop(columns='reason').round(3).to_string()}\n{monitor}")
    plot.ab_monitor(monitor).figure.savefig("ab_monitor.png")
