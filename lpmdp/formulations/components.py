"""Either form of an LP pair as a plain Pyomo model, indexed by the user's labels."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import pyomo.environ as pyo

from lpmdp.backends.rows import add_rows, add_variables, linear, paused_collection
from lpmdp.core.mdp import MDP
from lpmdp.formulations.pair import Family, LPPair

Form = Literal["primal", "dual"]


class Components(NamedTuple):
    """The model's variables and constraints, in the order of the pair's matrix."""

    variables: list[Any]
    constraints: list[Any]


def write_form(block: Any, pair: LPPair, form: Form, mdp: MDP) -> Components:
    """Fill a Pyomo block. Rows keep their variables on the left, which fixes the duals' signs."""
    is_dual, is_reward = form == "dual", mdp.sense == "max"
    across, down = (pair.rows, pair.columns) if is_dual else (pair.columns, pair.rows)
    matrix = pair.A.T.tocsr() if is_dual else pair.A
    costs, bounds = (pair.payoff, pair.weight) if is_dual else (pair.weight, pair.payoff)
    relation: Any = "==" if is_dual else ">=" if is_reward else "<="
    domain = pyo.NonNegativeReals if is_dual else pyo.Reals
    variables: list[Any] = []
    constraints: list[Any] = []
    with paused_collection():
        for family in across:
            variables += add_variables(block, family.variable, pyomo_keys(family, mdp), domain)
        for family in down:
            run = slice(len(constraints), len(constraints) + family.size)
            rows = matrix if len(down) == 1 else matrix[run]
            keys = pyomo_keys(family, mdp)
            constraints += add_rows(
                block, family.constraint, keys, rows, variables, relation, bounds[run]
            )
        low, high = pair.dual_rows() if is_dual else pair.primal_bounds(is_reward)
        for j in np.flatnonzero(pair.slack):
            ends = [float(end[j]) if np.isfinite(end[j]) else None for end in (low, high)]
            if is_dual:
                constraints[j].set_value((ends[0], constraints[j].body, ends[1]))
            else:
                variables[j].bounds = ends
        block.objective = pyo.Objective(
            expr=linear(costs, variables, pair.offset),
            sense=pyo.maximize if is_dual == is_reward else pyo.minimize,
        )
    return Components(variables, constraints)


def pyomo_keys(family: Family, mdp: MDP) -> list[Any] | None:
    """The Pyomo index of each member, or None for a scalar."""
    if family.state is None:
        return list(family.names) or None
    parts: list[Sequence[Any]] = [] if family.period is None else [family.period.tolist()]
    for labels, codes in ((mdp.states, family.state), (mdp.actions, family.action)):
        if codes is not None:
            positions = codes.tolist()
            parts += [[part[i] for i in positions] for part in _label_parts(labels)]
    return list(parts[0]) if len(parts) == 1 else list(zip(*parts, strict=True))


def _label_parts(index: pd.Index) -> list[Sequence[Any]]:
    """Labels as Pyomo can hold them: tuples of one length flattened, and the unusual as text."""
    labels = index.tolist()
    are_tuples = all(isinstance(label, tuple) and label for label in labels)
    same_length = are_tuples and len(set(map(len, labels))) == 1
    parts: list[Sequence[Any]] = list(zip(*labels, strict=True)) if same_length else [labels]
    if all(isinstance(item, str | int | float) for part in parts for item in part):
        return parts
    texts = [repr(label) for label in labels]
    return [texts if len(set(texts)) == len(texts) else range(len(texts))]
