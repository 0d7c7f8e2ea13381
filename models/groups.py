"""Several groups that share dynamics and rewards, and differ in their disturbances."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from lpmdp_models.building import check_counts, generator

from lpmdp.core.arrays import Floats
from lpmdp.core.disturbance import DisturbanceModel
from lpmdp.core.errors import check_option
from lpmdp.core.mdp import MDP

if TYPE_CHECKING:
    from lpmdp.data.fitted import Fit


class Groups(NamedTuple):
    """A disturbance model, and each group's true probabilities as an array [state, z]."""

    model: DisturbanceModel
    probabilities: dict[Hashable, Floats]

    def mdp(self, *groups: Hashable) -> MDP:
        """The true model of one group, or of an equal mixture of several; by default of all."""
        for group in groups:
            check_option("group", group, self.probabilities)
        tables = [self.probabilities[group] for group in groups or self.probabilities]
        return self.model.mdp(np.mean(tables, axis=0))

    def sample(self, draws: int, rng: Any = None) -> dict[Hashable, Fit]:
        """Each group's fit to so many independent draws of z in every state."""
        from lpmdp.data.fitting import fit

        check_counts(1, draws=draws)
        rng = generator(rng)
        return {
            group: fit(self.model, rng.multinomial(draws, table))
            for group, table in self.probabilities.items()
        }
