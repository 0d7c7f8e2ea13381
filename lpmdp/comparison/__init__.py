"""Many solves at once: solver comparisons and parameter sweeps."""
