"""Performance profiles (Dolan and Moré, 2002)."""

import numpy as np
import pandas as pd

from lpmdp.core.errors import ModelError, check_option


def performance_ratios(table: pd.DataFrame, metric: str = "solve_time") -> pd.DataFrame:
    """Each method's cost as a multiple of the best on the same model: infinite if not solved.

    `table` comes from `compare`, and `metric` is "solve_time", "total_time" or "iterations". The
    result has a row per model and a column per method. A method's profile is the distribution
    function of its column.
    """
    check_option("metric", metric, ("solve_time", "total_time", "iterations"))
    parts = ["build_time", "solve_time"] if metric == "total_time" else [metric]
    if missing := {"model", "method", "solved", *parts}.difference(table.columns):
        raise ModelError(f"The table has no column {min(missing)!r}. Give one from compare.")
    if table.duplicated(["model", "method"]).any():
        raise ModelError("The table has a method twice on one model. Name the models apart.")
    cost = table[parts].astype(float).sum(axis=1, skipna=False).where(table["solved"])
    # A warm start may need no iterations, and nothing is a multiple of 0.
    cost = cost.clip(lower=1 if metric == "iterations" else 1e-9)
    wide = table.assign(cost=cost).pivot_table(
        "cost", "model", "method", aggfunc="min", dropna=False, sort=False
    )
    return wide.div(wide.min(axis=1), axis=0).fillna(np.inf)
