"""Is the treatment better than the control in the long run? One look at the data."""

from __future__ import annotations

from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr

from lpmdp.core.criteria import Discounted
from lpmdp.core.errors import check_option
from lpmdp.core.labels import as_index, show
from lpmdp.data.basis import Basis
from lpmdp.data.radii import risk_of
from lpmdp.data.trajectories import Trajectories, check_log
from lpmdp.inference.basis_choice import choose_basis
from lpmdp.inference.checks import check_alpha
from lpmdp.inference.contrast import (
    compare,
    discount_of,
    mean_features,
    plain_reference,
    two_actions,
)

Alternative = Literal["better", "worse", "two-sided"]
CLAIMS = {"better": "better than", "worse": "worse than", "two-sided": "different from"}


class ConfidenceInterval(NamedTuple):
    low: float
    high: float


@dataclass(frozen=True, eq=False, repr=False)
class ABTestResult:
    """The outcome of `ab_test`.

    Attributes
    ----------
    estimate, standard_error : float
        The treatment's value less the control's, in the log's own units.
    statistic : float
        Their ratio, with the sign turned for costs, so that positive favours the treatment.
    values : pandas.Series
        The value of always playing the control, and then the treatment.
    basis, basis_scores
        The fitted basis and, after cross-validation, each candidate's held-out error.
    """

    statistic: float
    pvalue: float
    estimate: float
    standard_error: float
    values: pd.Series
    alpha: float
    alternative: Alternative
    basis: Basis
    basis_scores: pd.Series | None

    @property
    def reject(self) -> bool:
        """Whether the null hypothesis is rejected at level `alpha`."""
        return self.pvalue <= self.alpha

    def confidence_interval(self, confidence_level: float = 0.95) -> ConfidenceInterval:
        """A two-sided, asymptotic interval for the difference in value."""
        half = NormalDist().inv_cdf(1 - risk_of(confidence_level) / 2) * self.standard_error
        return ConfidenceInterval(self.estimate - half, self.estimate + half)

    def __repr__(self) -> str:
        control, treatment = map(show, self.values.index)
        return (
            f"Action {treatment} is {'' if self.reject else 'not shown to be '}"
            f"{CLAIMS[self.alternative]} action {control} at level {self.alpha:g} "
            f"(p = {self.pvalue:.3g}, asymptotic).\nIts value differs by {self.estimate:+.4g}, "
            f"with standard error {self.standard_error:.3g}, using {self.basis}."
        )


def ab_test(
    log: Trajectories,
    criterion: Discounted,
    *,
    treatment: Any = None,
    control: Any = None,
    reference: Any = None,
    basis: Any = None,
    alternative: Alternative = "better",
    alpha: float = 0.05,
    rng: Any = None,
) -> ABTestResult:
    """Test whether always playing the treatment is better than always playing the control.

    This is the test of Shi, Wang, Luo, Zhu, Ye and Song (2023) with one look. It counts effects
    that carry over into later periods, and needs no propensities: actions may be randomised,
    alternating or adaptive. The level is asymptotic. It assumes a Markov state that holds whatever
    carries over and whatever drove the choice of action, and values that the basis can express.

    Parameters
    ----------
    treatment, control
        Action labels. Of two numbers the greater is the treatment, as is "B" beside "A".
    reference
        The distribution of states over which the values are averaged. It is part of the hypothesis,
        and should lie within the data. For finite states: probabilities as a mapping or an array,
        uniform by default. For continuous states it must be given: a sample [state, coordinate] or
        a SciPy distribution. "observed" stands for the states in the log.
    basis
        A `data.Basis`, or "one-hot", "polynomial" or "spline". The default is one-hot for finite
        states and quadratic for continuous ones. "cv", or a list, chooses by cross-validation.
    alternative
        "better" means a higher value for rewards, and a lower one for costs.

    Raises
    ------
    DataError
        With the reason, if the data are too few or the design is singular.
    """
    check_log(log)
    check_alpha(alpha)
    check_option("alternative", alternative, CLAIMS)
    discount, rng = discount_of(criterion), np.random.default_rng(rng)
    actions = two_actions(log, control, treatment)
    basis, scores = choose_basis(basis, log, actions, discount, rng)
    means = mean_features(plain_reference(reference, rng), log, basis)
    contrast = compare(log, basis, actions, means, discount)
    z = log.sign * contrast.estimate / contrast.standard_error
    tails = {"better": ndtr(-z), "worse": ndtr(z), "two-sided": 2 * ndtr(-abs(z))}
    return ABTestResult(
        statistic=z,
        pvalue=float(tails[alternative]),
        estimate=contrast.estimate,
        standard_error=contrast.standard_error,
        values=pd.Series(contrast.values, as_index(actions, "action"), name="value"),
        alpha=alpha,
        alternative=alternative,
        basis=basis,
        basis_scores=scores,
    )
