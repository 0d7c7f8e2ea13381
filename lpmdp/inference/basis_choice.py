"""Choosing a basis by cross-validation."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from lpmdp.core.errors import LpmdpError
from lpmdp.data.basis import Basis, OneHot, Polynomial, Spline, as_basis, live_states
from lpmdp.data.trajectories import Trajectories
from lpmdp.inference.arms import Arm, Rows
from lpmdp.inference.checks import TooLittleData

FOLDS = 5
MOST_ONE_HOT_STATES = 50
SMOOTH_BASES = (*(Polynomial(degree) for degree in (1, 2, 3, 4)), Spline(3), Spline(5))


def choose_basis(
    given: Any, log: Trajectories, actions: tuple[Any, Any], discount: float, rng: Any
) -> tuple[Basis, pd.Series | None]:
    """The fitted basis and, if "cv" or a list asks for a choice, each candidate's score."""
    if isinstance(given, list | tuple):
        candidates = [as_basis(basis, log) for basis in given]
    elif given == "cv":
        candidates = _usual_candidates(log)
    else:
        return as_basis(given, log), None
    if len(candidates) == 1:
        return candidates[0], None
    scores = _held_out_errors(candidates, log, actions, discount, log.folds(FOLDS, rng=rng))
    if not np.isfinite(scores).any():
        raise TooLittleData(
            "No candidate basis can be fitted on every fold. Give more data, or name one basis."
        )
    # Rounding lets the first of two bases with the same span win.
    best = int(np.argmax(scores <= scores.min() * (1 + 1e-9)))
    return candidates[best], pd.Series(scores, list(map(repr, candidates)), name="held-out error")


def _usual_candidates(log: Trajectories) -> list[Basis]:
    candidates: list[Basis] = []
    for basis in SMOOTH_BASES:
        with suppress(LpmdpError):  # text labels have no coordinates
            candidates.append(basis.fitted(log))
    if log.is_finite and (not candidates or len(live_states(log)) <= MOST_ONE_HOT_STATES):
        candidates.insert(0, OneHot().fitted(log))
    return candidates


def _held_out_errors(
    candidates: Sequence[Basis],
    log: Trajectories,
    actions: tuple[Any, Any],
    discount: float,
    fold: Any,
) -> Any:
    """The mean square of the part of held-out temporal differences that any candidate can explain.

    Their plain mean square would include the variance of the next state's value, and so favour
    bases too flat to show the carryover. Projecting on common functions of the state removes it.
    """
    scores = np.zeros(len(candidates))
    everything = np.hstack(
        [basis.features(log)[0] for basis in candidates] or [log.action[:, None]]
    )
    rows = [Rows.by_action(log, basis, actions, discount) for basis in candidates]
    for side, action in enumerate(actions):
        plays = log.action == log.actions.get_loc(action)
        for number in np.unique(fold[plays]):
            held_out = fold[plays] == number
            errors = np.zeros((held_out.sum(), len(candidates)))
            for i, basis in enumerate(candidates):
                try:
                    _, fit = Arm.empty().after(rows[i][side].where(~held_out), basis, action)
                    errors[:, i] = rows[i][side].where(held_out).errors(fit)
                except TooLittleData:
                    scores[i] = np.inf
            functions = everything[plays & (fold == number)]
            explained = functions @ np.linalg.lstsq(functions, errors, rcond=1e-8)[0]
            scores += (explained**2).sum(axis=0) / len(log)
    return scores
