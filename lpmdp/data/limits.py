"""The sizes of a fit's confidence sets, as arrays over its rows or cells.

Each function's limits hold in all rows at once, except with probability `risk`. On logged counts
they hold at every sample size at once, which makes them valid at the random size that occurred.
"""

import numpy as np

from lpmdp.core.arrays import Floats, Ints
from lpmdp.core.errors import UnsupportedError, check_option
from lpmdp.data import radii
from lpmdp.data.fitted import Fit


def n_sampled(fit: Fit) -> int:
    """How many rows could mislead, counted without regard to which of them got data."""
    return max(int(fit.needed.sum() + fit.offered.sum() - fit.mdp.n_pairs), 1)


def n_outcomes(fit: Fit) -> Ints:
    """The size of each row's alphabet. An estimated reward is a mixture of its range's two ends."""
    rows = fit.rows
    if fit.support != "listed":
        successors = np.full(rows.n_rows, fit.mdp.n_states + (fit.support == "open"))
    else:
        successors = np.diff(rows.start if fit.known_rewards else fit.mdp.P.indptr)
    return successors * (1 if fit.known_rewards else 2)


def row_risk(fit: Fit, risk: float, events: float | None = None) -> Floats:
    """Each row's share when `risk` is split among `events`, by default the rows."""
    n = np.maximum(fit.totals, 1)
    sizes = n * (n + 1) if fit.sampling == "logged" else np.ones_like(n)
    return risk / (events or n_sampled(fit)) / sizes


def kl_budgets(fit: Fit, risk: float, draws: Floats | None = None) -> Floats:
    """Bounds on n KL(frequencies || truth), by row, at the fit's sample sizes or at `draws`."""
    n = fit.totals if draws is None else draws
    return np.log(n_sampled(fit) / risk) + radii.mixture_regret(n, n_outcomes(fit))


def l1_radii(fit: Fit, risk: float, events: float | None = None) -> Floats:
    """Bounds on the L1 distance between frequencies and truth, by row."""
    _require_known_rewards(fit, "An L1 ball")
    return radii.weissman_radius(fit.totals, row_risk(fit, risk, events), n_outcomes(fit))


def dkw_radii(fit: Fit, risk: float, events: float | None = None) -> Floats:
    """Bounds on the largest error of the distribution function, by row."""
    require_listed(fit, "A band")
    free = np.diff(fit.rows.start) > 1
    return radii.hoeffding_radius(fit.totals, row_risk(fit, risk, events)) * free


def box_limits(
    fit: Fit, risk: float, events: float | None = None, *, bernstein: bool = False
) -> tuple[Floats, Floats]:
    """Limits on the probability of each cell: Clopper-Pearson, or empirical Bernstein."""
    require_listed(fit, "A box")
    row = fit.rows.cell_row
    share = row_risk(fit, risk, events) / n_outcomes(fit)
    ends = radii.bernstein_limits if bernstein else radii.binomial_limits
    return ends(fit.counts, fit.totals[row], share[row])


def band_limits(fit: Fit, risk: float, kind: str = "binomial") -> tuple[Floats, Floats]:
    """Limits on the distribution function at each cell. Both are 1 at a row's last cell.

    "dkw" puts one margin around a row's frequencies. "binomial" gives each cumulative count its
    own Clopper-Pearson limits, which are far tighter for rare outcomes.
    """
    check_option("kind", kind, ("binomial", "dkw"))
    require_listed(fit, "A band")
    rows, row = fit.rows, fit.rows.cell_row
    n = fit.totals[row]
    below = np.cumsum(fit.counts) - (np.cumsum(fit.totals) - fit.totals)[row]
    if kind == "dkw":
        centre, margin = below / np.maximum(n, 1), dkw_radii(fit, risk)[row]
        lower, upper = np.maximum(centre - margin, 0), np.minimum(centre + margin, 1)
    else:
        cuts = np.diff(rows.start) - 1
        # Dropped rows are gone, but their share of the risk must not go to the others.
        share = row_risk(fit, risk * max(fit.needed.sum(), 1) / n_sampled(fit), 1)
        lower, upper = radii.binomial_limits(below, n, share[row] / max(cuts[fit.needed].sum(), 1))
    idle = ~fit.needed[row]  # no risk was spent on rows whose outcomes all do the same
    lower[idle], upper[idle] = 0.0, 1.0
    lower[rows.start[1:] - 1] = upper[rows.start[1:] - 1] = 1.0
    return lower, upper


def require_listed(fit: Fit, what: str) -> None:
    """Refuse a fit whose outcomes were not all declared beforehand."""
    _require_known_rewards(fit, what)
    if fit.support != "listed":
        raise UnsupportedError(
            f"{what} needs every possible outcome listed. Fit with a model that declares them."
        )


def _require_known_rewards(fit: Fit, what: str) -> None:
    if not fit.known_rewards:
        raise UnsupportedError(f"{what} needs known rewards. With estimated ones, use 'kl'.")
