"""Policies from logged decisions: evaluate them, learn pessimistically, and improve safely."""

from lpmdp.offline.baseline import behaviour_cloning, spibb
from lpmdp.offline.comparing import estimates
from lpmdp.offline.coverage import Overlap, concentrability, overlap
from lpmdp.offline.debiasing import (
    DebiasedEstimate,
    DivergenceWarning,
    Nuisances,
    debiased,
    doubly_robust,
)
from lpmdp.offline.direct import model_based
from lpmdp.offline.fitted_q import QFunction, fitted_q_evaluation, fitted_q_iteration
from lpmdp.offline.importance import ImportanceEstimate, importance_sampling
from lpmdp.offline.pessimism import penalised_planning, robust_planning
from lpmdp.offline.requirements import Mean, no_worse
from lpmdp.offline.results import Estimate, Learned
from lpmdp.offline.seldonian import SafeImprovement, bandit_log, safe_improvement
from lpmdp.offline.support import BestCovered, behaviour_support, best_covered, well_supported

__all__ = [
    "BestCovered",
    "DebiasedEstimate",
    "DivergenceWarning",
    "Estimate",
    "ImportanceEstimate",
    "Learned",
    "Mean",
    "Nuisances",
    "Overlap",
    "QFunction",
    "SafeImprovement",
    "bandit_log",
    "behaviour_cloning",
    "behaviour_support",
    "best_covered",
    "concentrability",
    "debiased",
    "doubly_robust",
    "estimates",
    "fitted_q_evaluation",
    "fitted_q_iteration",
    "importance_sampling",
    "model_based",
    "no_worse",
    "overlap",
    "penalised_planning",
    "robust_planning",
    "safe_improvement",
    "spibb",
    "well_supported",
]
