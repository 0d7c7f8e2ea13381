"""Every backend goes through the same problems."""

import shutil
from dataclasses import replace

import numpy as np
import pyomo.environ as pyo
import pytest
from pyomo.common.tempfiles import TempfileManager

import lpmdp as lp
from lpmdp.backends.matrix import compile_model
from lpmdp.backends.pyomo_solvers import run_solver
from tests import known


def needing(name, program):
    missing = pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")
    return pytest.param(name, marks=missing)


PROGRAMS = [needing("glpk", "glpsol"), needing("cbc", "cbc")]
SOLVERS = [*PROGRAMS, "appsi_highs"]


def small(domain=pyo.NonNegativeReals):
    """The optimum is x = 3, y = 1.5, where `both` and the top of `band` are tight."""
    model = pyo.ConcreteModel()
    model.x, model.y = pyo.Var(domain=domain), pyo.Var(domain=domain)
    model.both = pyo.Constraint(expr=model.x + 2 * model.y <= 6)
    model.band = pyo.Constraint(expr=(1, model.x, 3))
    model.loose = pyo.Constraint(expr=model.x + model.y >= 1)
    model.objective = pyo.Objective(expr=3 * model.x + 2 * model.y + 10, sense=pyo.maximize)
    return compile_model(model)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("sign", [1, -1])
def test_duals_are_the_change_in_the_objective(solver, sign):
    matrix = small()
    outcome = run_solver(replace(matrix, cost=sign * matrix.cost, maximise=sign > 0), solver)
    assert outcome.status == "optimal"
    assert outcome.x == pytest.approx([3, 1.5])
    assert outcome.duals == pytest.approx(sign * np.array([1, 2, 0]))


@pytest.mark.parametrize("solver", SOLVERS)
def test_integers(solver):
    outcome = run_solver(small(pyo.NonNegativeIntegers), solver)
    assert outcome.x == pytest.approx([3, 1])
    assert outcome.duals is None
    assert outcome.bound == pytest.approx(21)


@pytest.mark.parametrize("solver", SOLVERS)
def test_infeasible_and_unbounded(solver):
    matrix = small()
    infeasible = run_solver(replace(matrix, row_low=np.array([-np.inf, 1, 50])), solver)
    assert (infeasible.status, infeasible.x) == ("infeasible", None)
    assert run_solver(replace(matrix, row_high=np.full(3, np.inf)), solver).status == "unbounded"


@pytest.mark.parametrize("solver", PROGRAMS)
@pytest.mark.parametrize("form", ["primal", "dual"])
@pytest.mark.parametrize(
    "case",
    ["hillier_maintenance_discounted", "forest_finite", "multichain_three", "terminal_value"],
)
def test_the_solver_itself_reaches_the_optimum(solver, form, case):
    mdp, criterion, _ = known.load(case)
    solution = lp.build(mdp, criterion, form).solve(solver, time_limit=30.5)
    assert (solution.solver.method, solution.solver.status) == (solver, "optimal")
    assert solution.solver.objective == pytest.approx(lp.solve(mdp, criterion).objective, rel=1e-6)


@pytest.mark.parametrize("solver", PROGRAMS)
def test_a_user_constraint_is_met(solver):
    objectives = []
    for name in (solver, "simplex"):
        program = lp.build(lp.models.forest(), lp.Discounted(0.9))
        program.model.cap = pyo.Constraint(expr=program.occupancy[2, "wait"] <= 2)
        solution = program.solve(name)
        objectives.append(solution.objective)
        assert solution.occupancy[2, "wait"] == pytest.approx(2)
    assert objectives[0] == pytest.approx(objectives[1], rel=1e-9)


@pytest.mark.parametrize("solver", PROGRAMS[:1])
def test_a_refused_option_is_reported_and_leaves_no_files(solver, tmp_path, monkeypatch):
    monkeypatch.setattr(TempfileManager, "tempdir", str(tmp_path))
    with pytest.raises(lp.SolveError, match="nonsense"):
        lp.solve(lp.models.forest(), lp.Discounted(0.9), solver=solver, options={"nonsense": 1})
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(bool(shutil.which("scip")), reason="scip is installed")
def test_a_missing_solver_says_how_to_get_it(capfd):
    with pytest.raises(lp.MissingDependencyError, match="conda install"):
        lp.solve(lp.models.forest(), lp.Discounted(0.9), solver="scip")
    assert capfd.readouterr() == ("", "")


def test_requests_that_cannot_be_met():
    program = lp.build(lp.models.forest(), lp.Discounted(0.9))
    with pytest.raises(lp.ModelError, match=r"'simplx' is not known.*'simplex'"):
        program.solve("simplx")
    with pytest.raises(lp.UnsupportedError, match="warm_start"):
        program.solve("appsi_highs", warm_start=True)
