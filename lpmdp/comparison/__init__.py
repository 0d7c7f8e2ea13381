"""Many solves as one table: solver comparisons and parameter sweeps."""

from lpmdp.comparison.methods import Method
from lpmdp.comparison.parameters import sweep
from lpmdp.comparison.profiles import performance_ratios
from lpmdp.comparison.solvers import compare

__all__ = ["Method", "compare", "performance_ratios", "sweep"]
