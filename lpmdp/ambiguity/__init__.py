"""Sets of transition probabilities that nature may choose from.

Give one to `solve`, `evaluate` or `build` as `ambiguity=...`. On bare arrays, `expectation` gives
each row's worst or best mean and the distribution that attains it.
"""

from lpmdp.ambiguity.band import Band
from lpmdp.ambiguity.base import AmbiguitySet
from lpmdp.ambiguity.chi_square import ChiSquare
from lpmdp.ambiguity.interval import CVaR, Interval, LInf
from lpmdp.ambiguity.kl import KL, ReverseKL
from lpmdp.ambiguity.l1 import L1
from lpmdp.ambiguity.nature import Extreme, Nature
from lpmdp.ambiguity.outcomes import Outcomes
from lpmdp.ambiguity.polytope import Polytope
from lpmdp.ambiguity.rewards import Rewards
from lpmdp.ambiguity.scenarios import Scenarios
from lpmdp.ambiguity.transport import Wasserstein, WeightedL1

__all__ = [
    "KL",
    "L1",
    "AmbiguitySet",
    "Band",
    "CVaR",
    "ChiSquare",
    "Extreme",
    "Interval",
    "LInf",
    "Nature",
    "Outcomes",
    "Polytope",
    "ReverseKL",
    "Rewards",
    "Scenarios",
    "Wasserstein",
    "WeightedL1",
]
