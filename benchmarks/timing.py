"""What every benchmark shares: a clock, geometric means, and tables."""

import gc
from time import perf_counter

import numpy as np
import pandas as pd


def best_time(call, repeats=5, budget=2.0):
    """The least wall time of up to `repeats` calls within `budget` seconds, and the last result."""
    times = []
    while len(times) < repeats and sum(times) < budget:
        gc.collect()
        began = perf_counter()
        result = call()
        times.append(perf_counter() - began)
    return min(times), result


def geometric_mean(ratios):
    return float(np.exp(np.mean(np.log(list(ratios)))))


def print_table(title, rows):
    """Print a list of dictionaries, with three significant digits."""
    table = pd.DataFrame(rows).to_string(index=False, float_format="{:.3g}".format, na_rep="-")
    print(f"\n{title}\n{table}", flush=True)
