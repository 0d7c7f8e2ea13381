"""What the estimators and the learners return."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from lpmdp.core.errors import UnsupportedError
from lpmdp.solving.api import build
from lpmdp.solving.solution import Solution

if TYPE_CHECKING:
    from lpmdp.solving.program import Program


@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """An estimate of a policy's objective, in the data's own sense.

    Attributes
    ----------
    low, high : the interval's ends, infinite where nothing is claimed
    guarantee : "finite-sample", "asymptotic", "plug-in" or "none"
        Only the first holds at its level for every sample size.
    """

    method: str
    estimate: float
    low: float = -np.inf
    high: float = np.inf
    confidence_level: float = np.nan
    guarantee: str = "none"
    standard_error: float = np.nan

    @property
    def note(self) -> str:
        """What else a reader of the number should know."""
        return ""

    def __repr__(self) -> str:
        ends = f"[{self.low:.6g}, {self.high:.6g}] at {100 * self.confidence_level:g}%"
        interval = "no interval" if self.guarantee == "none" else f"{ends}, {self.guarantee}"
        note = f"; {self.note}" if self.note else ""
        return f"<Estimate: {self.estimate:.6g} by {self.method}, {interval}{note}>"


@dataclass(frozen=True, eq=False, repr=False)
class Learned:
    """A policy learnt from data.

    Attributes
    ----------
    policy : a Policy for the fitted model's pairs or, on continuous states, a function
    solution : Solution or None
        That of the problem which the learner posed. Its model may have the extra terminal state
        "(unknown)", where pairs without enough data lead.
    unsupported : pandas.Index
        The states in which no action had enough data, so that the policy there is a guess.
    """

    method: str
    policy: Any
    solution: Solution | None = None
    unsupported: pd.Index = field(default_factory=lambda: pd.Index([], name="state"))

    @property
    def objective(self) -> float:
        """The optimum of the learner's own problem. It is a bound only if the learner says so."""
        return self._solved().objective

    def build(self, form: Literal["primal", "dual"] = "dual") -> Program:
        """The learner's problem as a Pyomo model, to read, edit or export."""
        problem = self._solved().problem
        names = ("initial", "constraints", "ambiguity", "nature", "policies")
        return build(
            problem.mdp, problem.criterion, form, **{n: getattr(problem, n) for n in names}
        )

    def _solved(self) -> Solution:
        if self.solution is None:
            raise UnsupportedError(
                f"This policy, by {self.method}, solves no LP. Estimate its value on other data."
            )
        return self.solution

    def __repr__(self) -> str:
        objective = "" if self.solution is None else f", objective {self.objective:.6g}"
        count = len(self.unsupported)
        guesses = f", states without support: {count:,}" if count else ""
        return f"<Learned: {self.method}{objective}{guesses}>"
