"""Where an LP pair's rows and columns ended up once its Pyomo model was compiled."""

import numpy as np
import scipy.sparse as sp

from lpmdp.backends.matrix import Basis, Matrix, Outcome, places
from lpmdp.core.arrays import Floats, Ints
from lpmdp.formulations.components import Components, Form
from lpmdp.formulations.pair import LPPair


class Placement:
    """`column` and `row` give the compiled position of each of the pair's own variables and
    constraints, or -1 for those that the compiler left out."""

    def __init__(
        self, pair: LPPair, form: Form, sense: str, components: Components, matrix: Matrix
    ) -> None:
        self.pair, self.components, self.matrix = pair, components, matrix
        self.is_dual, self.is_reward = form == "dual", sense == "max"
        self.column = places(components.variables, matrix.variables)
        self.row = places(components.constraints, matrix.constraints)

    def is_unedited(self) -> bool:
        """Whether the compiled matrix is still the pair's own, entry for entry."""
        pair, matrix = self.pair, self.matrix
        has_row, has_column = self.row >= 0, self.column >= 0
        if (has_row.sum(), has_column.sum()) != matrix.A.shape or matrix.is_integer.any():
            return False
        if any(v.fixed for v in self.components.variables) or matrix.offset != pair.offset:
            return False
        own = pair.A.T if self.is_dual else pair.A
        cost, bound = (pair.payoff, pair.weight) if self.is_dual else (pair.weight, pair.payoff)
        row, bound = self.row[has_row], bound[has_row]
        compiled = _selector(self.row, matrix.A.shape[0]) @ matrix.A
        compiled = compiled @ _selector(self.column, matrix.A.shape[1]).T
        return bool(
            matrix.maximise == (self.is_dual == self.is_reward)
            and (compiled != own).nnz == 0
            and np.array_equal(_gather(matrix.cost, self.column), cost)
            and (
                matrix.row_low[row] == (bound if self.is_dual or self.is_reward else -np.inf)
            ).all()
            and (
                matrix.row_high[row] == (bound if self.is_dual or not self.is_reward else np.inf)
            ).all()
            and (matrix.low == (0 if self.is_dual else -np.inf)).all()
            and (matrix.high == np.inf).all()
        )

    def basis(self, choice: Ints) -> Basis:
        """A policy's basis. Added rows get a basic slack, and added columns stay at a bound."""
        played, solved = self.pair.basis(choice)
        basic, tight = (played, solved) if self.is_dual else (solved, played)
        columns = np.zeros(self.matrix.A.shape[1], dtype=bool)
        rows = np.ones(self.matrix.A.shape[0], dtype=bool)
        columns[self.column[basic & (self.column >= 0)]] = True
        rows[self.row[tight & (self.row >= 0)]] = False
        return Basis(columns, rows)

    def read(self, outcome: Outcome) -> tuple[Floats | None, Floats | None]:
        """The pair's primal and dual variables: one is the solver's x, the other its duals."""
        x = None if outcome.x is None else _gather(outcome.x, self.column)
        if x is not None:
            for j in np.flatnonzero(self.column < 0):
                variable = self.components.variables[j]
                x[j] = variable.value if variable.fixed else 0.0
        duals = None if outcome.duals is None else _gather(outcome.duals, self.row)
        return (duals, x) if self.is_dual else (x, duals)


def _gather(compiled: Floats, place: Ints) -> Floats:
    return np.append(compiled, 0.0)[place]


def _selector(place: Ints, width: int) -> sp.csr_array:
    present = np.flatnonzero(place >= 0)
    return sp.csr_array((np.ones(len(present)), (present, place[present])), (len(place), width))
