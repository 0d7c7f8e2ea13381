"""Treating sepsis in intensive care, estimated from the MIMIC-III patient records."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from lpmdp.core.errors import MissingDependencyError
from lpmdp.core.mdp import MDP
from lpmdp.core.policy import Policy

PATIENT_STATES = 713  # then death, survival and an absorbing state


@cache
def _load() -> tuple[MDP, Any]:
    # The package is only located: importing it would load the unmaintained Gym as well.
    spec = find_spec("icu_sepsis")
    if spec is None or spec.origin is None:
        raise MissingDependencyError("This model's data are a package. Run: pip install icu-sepsis")
    folder = Path(spec.origin).parent / "envs" / "assets"
    lines = (folder / "admissible_actions.txt").read_text().splitlines()[1 : PATIENT_STATES + 1]
    pairs = [(s, a) for s, line in enumerate(lines) for a in sorted(map(int, line.split()))]
    state, action = np.array(pairs).T
    with np.load(folder / "dynamics.npz") as arrays:
        P, reward = arrays["tx_mat"][state, action], arrays["r_mat"][state, action]
        shares = arrays["expert_policy"]
        actions = range(shares.shape[1])
        return MDP.from_pairs(
            state, action, P, reward, actions=actions, initial=arrays["d_0"]
        ), shares


def icu_sepsis() -> MDP:
    """ICU-Sepsis (Choudhary, Gupta and Thomas, 2024), with its admissible actions only.

    There are 713 patient states and 25 combinations of fluid and vasopressor doses. Survival pays
    1, so the total reward is the probability of survival. Needs the package `icu-sepsis`.
    """
    return _load()[0]


def icu_sepsis_clinicians() -> Policy:
    """The clinicians' policy on `icu_sepsis()`.

    The benchmark defines an inadmissible action as the mean of the admissible ones, so the share
    of such actions is spread evenly over those.
    """
    mdp, shares = _load()
    admissible = shares[mdp.pair_state, mdp.pair_action]
    rest = np.maximum(1 - np.bincount(mdp.pair_state, admissible), 0) / np.bincount(mdp.pair_state)
    return Policy.from_weights(mdp, admissible + rest[mdp.pair_state])
