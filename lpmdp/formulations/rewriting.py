"""Changing the numbers of a written LP pair in place, so that a user's edits survive."""

from typing import Any

import numpy as np

from lpmdp.backends.rows import linear
from lpmdp.core.errors import UnsupportedError
from lpmdp.formulations.components import Components, Form
from lpmdp.formulations.pair import LPPair


def rewrite_form(block: Any, components: Components, form: Form, old: LPPair, new: LPPair) -> None:
    """Move the objective and the rows' bounds from one pair's numbers to the other's."""
    if old.A.shape != new.A.shape or (old.A != new.A).nnz:
        raise UnsupportedError(
            "The new rewards change which cycles pay nothing, and with that the LP's variables. "
            "Build a new program."
        )
    costs, bounds = ("payoff", "weight") if form == "dual" else ("weight", "payoff")
    before, after, variables = getattr(old, costs), getattr(new, costs), components.variables
    if not np.array_equal(before, after):
        objective = block.component("objective")
        if objective is None or not objective.active:
            raise UnsupportedError("The program's own objective was replaced. Edit yours instead.")
        # Taking the old terms out first keeps the new coefficients exact.
        moved = before != after
        objective.expr = (
            objective.expr + linear(-before * moved, variables) + linear(after * moved, variables)
        )
    for i in np.flatnonzero(getattr(old, bounds) != getattr(new, bounds)):
        row, bound = components.constraints[i], float(getattr(new, bounds)[i])
        if row.equality:
            row.set_value(row.body == bound)
        else:
            row.set_value(row.body <= bound if row.lb is None else row.body >= bound)
