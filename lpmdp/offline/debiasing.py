"""Doubly robust and deeply debiased intervals."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from lpmdp.core.arrays import Bools, Floats, as_floats
from lpmdp.core.criteria import Criterion, Discounted, FiniteHorizon
from lpmdp.core.errors import DataError, ModelError, UnsupportedError, check_count, warn
from lpmdp.data.basis import Basis, OneHot, as_basis
from lpmdp.data.trajectories import Trajectories
from lpmdp.offline.coverage import overlap
from lpmdp.offline.direct import model_based, normal_estimate
from lpmdp.offline.episodes import check_question
from lpmdp.offline.linear import Design
from lpmdp.offline.results import Estimate, was_learnt_on

HIGHEST_ORDER = 50
# Corrections past the order asked for, made only to see whether they shrink.
PROBES = 4
_DIVERGES = (
    "The corrections to Q grow, so the conditional density ratio is too poor to debias with. "
    "Use order=1, a smaller basis, or more data."
)


class DivergenceWarning(UserWarning):
    """The corrections grow, so a higher order adds bias where it should remove it."""


@dataclass(frozen=True, eq=False)
class Nuisances:
    """The caller's own estimates on finite states, in the order of the log's labels.

    They must not depend on the log. Whatever is None is estimated by cross-fitting.

    Attributes
    ----------
    q : array [state, action]
    ratio : array [state, action]
        The policy's occupancy times 1 - discount, over the pair's share of the data.
    conditional_ratio : array [state, action, state, action]
        The same ratio for a process that begins with the first pair.
    """

    q: Any = None
    ratio: Any = None
    conditional_ratio: Any = None


@dataclass(frozen=True, eq=False, repr=False)
class DebiasedEstimate(Estimate):
    """An `Estimate` of the highest order, with a row for each order up to it in `by_order`."""

    by_order: pd.DataFrame = field(default_factory=pd.DataFrame)


def debiased(
    log: Trajectories,
    policy: Any,
    criterion: Criterion,
    *,
    order: int = 2,
    basis: Basis | str | None = None,
    initial: Any = None,
    nuisances: Nuisances | None = None,
    folds: int | None = None,
    confidence_level: float = 0.95,
    rng: Any = None,
) -> DebiasedEstimate:
    """The deeply debiased estimate and its asymptotic interval (Shi, Wan, Chernozhukov and Song
    2021).

    Q is corrected `order - 1` times by temporal differences weighted with the conditional density
    ratio, and the value once more with the density ratio. The process must be Markov, and the
    policy chosen without these data. No propensities are needed. With a smooth basis, the
    interval assumes that it spans Q or the density ratio.

    Parameters
    ----------
    basis : "one-hot", "polynomial", "spline" or a Basis
        By default one-hot on finite states, and quadratic on continuous ones.
    initial
        A distribution over finite states, or equally likely continuous ones [row, coordinate].
        By default the log's first states, whose sampling error the interval then includes.
    folds
        Parts for cross-fitting, by default 2. With 1, every order equals the least-squares fixed
        point, which for the one-hot basis is the efficient model-based estimate. Without
        `nuisances`, that is the default for this basis, and for another whose halves disagree so
        much that the corrections grow.
    """
    check_question(log, criterion)
    for name, count in (("order", order), ("folds", 1 if folds is None else folds)):
        check_count(name, count, most=HIGHEST_ORDER)
    basis = as_basis(basis, log)
    is_tabular = isinstance(basis, OneHot)
    if nuisances is not None and not (is_tabular and isinstance(criterion, Discounted)):
        raise UnsupportedError("Nuisances are tables for finite states, under Discounted.")
    if is_tabular and nuisances is None and folds in (None, 1):
        plain = model_based(log, policy, criterion, initial=initial, bound="normal", given=True)
        found = [(plain.estimate, plain.standard_error**2)] * order
    elif isinstance(criterion, FiniteHorizon):
        raise UnsupportedError(
            "Under FiniteHorizon this needs finite states and folds=1. Use importance_sampling "
            "or fitted_q_evaluation."
        )
    else:
        if is_tabular:
            overlap(log, policy, criterion, initial=initial).require()
        design = Design.of(log, policy, criterion, basis, initial)
        estimated = partial(_orders, design, order, _flat(nuisances, log, design), initial is None)
        fold = log.folds(folds or 2, rng=rng)
        if len(np.unique(fold)) < (folds or 2) or len(log) < 2:
            raise DataError(f"The log is too short for {folds or 2} folds. Give more data.")
        if folds is None and nuisances is None:
            diverges = True
            with suppress(DataError):  # half the data may not span the basis
                found, diverges = estimated(fold)
            if diverges:
                found, diverges = estimated(np.zeros_like(fold))[0], False
        else:
            found, diverges = estimated(fold)
        if diverges and order > 1:
            warn(_DIVERGES, DivergenceWarning)

    names = ["doubly robust", *(f"debiased, order {m}" for m in range(2, order + 1))]
    each = [normal_estimate(n, *f, confidence_level) for n, f in zip(names, found, strict=True)]
    if was_learnt_on(policy, log):
        each = [estimate.without_interval() for estimate in each]
    table = pd.DataFrame(map(asdict, each), pd.RangeIndex(1, order + 1, name="order"))
    columns = ["estimate", "low", "high", "standard_error"]
    return DebiasedEstimate(**asdict(each[-1]), by_order=table[columns])


def doubly_robust(
    log: Trajectories, policy: Any, criterion: Criterion, **options: Any
) -> DebiasedEstimate:
    """Double reinforcement learning (Kallus and Uehara 2019): `debiased` with order 1."""
    return debiased(log, policy, criterion, order=1, **options)


def _flat(given: Nuisances | None, log: Trajectories, design: Design) -> Nuisances:
    """The caller's tables over the design's coefficients, with ratios divided by 1 - discount."""
    flat: dict[str, Floats] = {}
    for name, table in vars(given or Nuisances()).items():
        if table is None:
            continue
        array, axes = as_floats(table, name), 2 if name == "conditional_ratio" else 1
        shape = (len(log.finite_states("")), len(log.actions)) * axes
        if array.shape != shape or not np.isfinite(array).all():
            raise ModelError(
                f"{name} has shape {array.shape}. Give finite numbers in shape {shape}."
            )
        array = array.reshape((len(design.kept),) * axes)[np.ix_(*[design.kept] * axes)]
        flat[name] = array if name == "q" else array / (1 - design.discount)
    return Nuisances(**flat)


def _orders(
    design: Design, order: int, given: Nuisances, sampled: bool, fold: Any
) -> tuple[list[tuple[float, float]], bool]:
    """Each order's estimate and its variance, and whether the corrections grow."""
    scores = np.empty((order, len(fold)))
    opening = np.zeros((order, len(design.shares)))
    parts, diverges = [fold == number for number in np.unique(fold)], False
    for rows in parts:
        q, weight, spread = _nuisances(design, rows, rows if len(parts) == 1 else ~rows, given)
        now, payoff = design.now[rows], design.payoff[rows]
        change, weight, sizes = design.discount * design.then[rows] - now, now @ weight, []
        for m in range(max(order, 3) + PROBES):
            error = payoff + change @ q
            if m < order:
                scores[m, rows] = design.target @ q + weight * error
                opening[m] += design.starts @ q / len(parts)
            correction = spread(error @ now / len(error))
            sizes.append(np.linalg.norm(now @ correction))
            q = q + correction
        diverges |= sizes[-1] > max(sizes[0], 1e-9 * np.linalg.norm(now @ q))
    variance = scores.var(axis=1, ddof=1) / len(fold)
    if sampled and len(design.shares) > 1:
        variance += opening.var(axis=1, ddof=1) / len(design.shares)
    return list(zip(scores.mean(axis=1).tolist(), variance.tolist(), strict=True)), bool(diverges)


def _nuisances(
    design: Design, rows: Bools, training: Bools, given: Nuisances
) -> tuple[Floats, Floats, Callable[[Floats], Floats]]:
    """Coefficients of Q and of the density ratio, and the map from mean errors to a change in Q."""
    q, weight, table = given.q, given.ratio, given.conditional_ratio
    spread = None if table is None else table.dot
    if q is None or weight is None or spread is None:
        solver, fitted = design.fitted(training)
        q, spread = fitted if q is None else q, spread or solver
        weight = solver(design.target, trans=1) if weight is None else weight
    # Ratios have a known mean only in a table whose process never ends.
    if not design.is_tabular or design.then.sum() < len(rows) - 1e-6 or design.discount == 1:
        return q, weight, spread
    shares = (1 - design.discount) * design.now[rows].mean(axis=0)
    means, unscaled = spread(shares), spread
    means = np.where(means > 0, means, 1.0)
    return q, weight / (shares @ weight or 1.0), lambda errors: unscaled(errors) / means
