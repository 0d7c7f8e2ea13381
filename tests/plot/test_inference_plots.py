import numpy as np
from matplotlib.figure import Figure

from benchmarks.inference_designs import CRITERION, chain, experiment
from lpmdp import inference, plot


def test_the_monitor_plot_shows_statistic_and_boundary():
    monitor = experiment(np.random.default_rng(0), 0.1, "coin")
    ax = plot.ab_monitor(monitor, ax=Figure().subplots())
    lines = {line.get_label(): list(line.get_ydata()) for line in ax.lines}
    assert lines["statistic"] == monitor.history.statistic.tolist()
    assert lines["boundary at level 0.05"] == monitor.history.boundary.tolist()
    assert plot.ab_monitor(inference.ABMonitor(CRITERION, [9]), ax=ax) is ax


def test_the_lag_plot_has_a_bar_per_lag():
    result = inference.markov_test(chain(np.random.default_rng(0), 0.3), rng=0)
    ax = plot.markov_lags(result, ax=Figure().subplots())
    assert [bar.get_height() for bar in ax.patches] == result.by_lag.tolist()
