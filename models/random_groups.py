"""Random groups, some alike and some not, for studies of pooling.

The recipes are those of section EC.10 of Lee, "Is Separately Modeling Subpopulations Beneficial
for Sequential Decision-Making?". That text leaves some details open. Here `sigma` is a standard
deviation, the first half of an odd number of outcomes has the middle one, negative weights become
0, and a row of zeros is drawn again.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from lpmdp_models.building import check_counts, check_numbers, check_size, generator
from lpmdp_models.groups import Groups

from lpmdp.core.arrays import Floats
from lpmdp.core.disturbance import DisturbanceModel


def different_pair(
    n_states: int = 10,
    n_actions: int = 5,
    n_outcomes: int = 5,
    *,
    tau: float = 0.9,
    sigma: float = 0.1,
    rng: Any = 0,
) -> Groups:
    """Groups "x" and "y" of a random model, which favour opposite halves of the outcomes.

    Successors are uniform over the states, and rewards on [0, 1). In each state "x" has normal
    weights with mean `tau` on the first half of the outcomes, and mean 1 - tau on the rest. For
    "y" the means are swapped. `rng=None` gives a fresh model each time.
    """
    check_counts(1, n_states=n_states, n_actions=n_actions)
    check_counts(2, n_outcomes=n_outcomes)
    check_numbers(0, 1, tau=tau)
    check_numbers(0, sigma=sigma)
    check_size(n_states, n_actions, n_outcomes)
    rng, shape = generator(rng), (n_states, n_actions, n_outcomes)
    model = DisturbanceModel(rng.integers(n_states, size=shape), rng.random(shape))
    means = np.tile(np.where(np.arange(n_outcomes) < n_outcomes / 2, tau, 1 - tau), (n_states, 1))
    x, y = (_disturbed(m, lambda size: rng.normal(0, sigma, size)) for m in (means, 1 - means))
    return Groups(model, {"x": x, "y": y})


def similar_pair(
    n_states: int = 10,
    n_actions: int = 5,
    n_outcomes: int = 5,
    *,
    epsilon: float = 0.1,
    rng: Any = 0,
    **options: float,
) -> Groups:
    """Group "x" of a `different_pair`, which takes `options`, and a group "y" that is like it.

    A fair coin moves each probability up or down by `epsilon`, and the rows are then normalised.
    Lee calls 0.1 similar, and 0.01 very similar.
    """
    rng = generator(rng)
    model, pair = different_pair(n_states, n_actions, n_outcomes, rng=rng, **options)
    return Groups(model, {"x": pair["x"], "y": _similar(pair["x"], epsilon, rng)})


def selection_problem(
    n_states: int = 10,
    n_actions: int = 5,
    n_outcomes: int = 5,
    *,
    epsilon: float = 0.1,
    rng: Any = 0,
    **options: float,
) -> Groups:
    """Four groups: "x" and "z" are a `different_pair`, "y" is like "x", and "w" is like "z".

    `epsilon` is that of `similar_pair`, and `options` are `tau` and `sigma`.
    """
    rng = generator(rng)
    model, pair = different_pair(n_states, n_actions, n_outcomes, rng=rng, **options)
    x, z = pair.values()
    y, w = _similar(x, epsilon, rng), _similar(z, epsilon, rng)
    return Groups(model, {"x": x, "y": y, "z": z, "w": w})


def _similar(probabilities: Floats, epsilon: float, rng: np.random.Generator) -> Floats:
    check_numbers(0, 1, epsilon=epsilon)
    return _disturbed(probabilities, lambda size: rng.choice([-epsilon, epsilon], size))


def _disturbed(centre: Floats, noise: Callable[[tuple[int, ...]], Floats]) -> Floats:
    """Rows of probabilities from `centre` plus noise."""
    weights = np.zeros(centre.shape)
    while (empty := ~weights.any(axis=1)).any():
        weights[empty] = np.maximum(centre[empty] + noise(centre[empty].shape), 0)
    return weights / weights.sum(axis=1, keepdims=True)
