"""Trajectories, counts and the models fitted to them."""

from lpmdp.data.basis import Basis, OneHot, Polynomial, Spline
from lpmdp.data.trajectories import Trajectories

__all__ = [
    "Basis",
    "OneHot",
    "Polynomial",
    "Spline",
    "Trajectories",
]
