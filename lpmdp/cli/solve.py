"""`lpmdp solve`."""

import re
from pathlib import Path
from typing import Annotated, Any

from typer import Option, echo

import lpmdp as lp
from lpmdp.cli import ambiguity_options, options
from lpmdp.core.errors import ModelError

# Above this many coefficients, writing the Pyomo model takes far longer than the solve.
PYOMO_LIMIT = 100_000

_SOLVING: dict[str, Any] = {"rich_help_panel": "Solving", "show_default": False}
_OUTPUT: dict[str, Any] = {"rich_help_panel": "Output", "show_default": False}
_CONSTRAINT = "Bound a column's expectation with <=, >= or ==, in quotes: 'downtime<=0.08'."
_SOLVERS = "simplex, ipm, pdlp, value-iteration, policy-iteration, or one that Pyomo can drive."


def solve(
    model: options.Model,
    discount: options.Discount = None,
    horizon: options.Horizon = None,
    average: options.Average = False,
    total: options.Total = False,
    terminating: options.Terminating = False,
    settings: options.Settings = None,
    minimize: options.Minimize = None,
    terminal: options.Terminal = None,
    initial: options.Initial = None,
    target: options.Target = None,
    reward: options.Reward = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    ambiguity: ambiguity_options.Ambiguity = None,
    radius: ambiguity_options.Radius = None,
    nature: ambiguity_options.Nature = None,
    rectangular: ambiguity_options.Rectangular = None,
    support: ambiguity_options.Support = None,
    worst_case: ambiguity_options.WorstCase = None,
    constraint: Annotated[
        list[str] | None, Option(metavar="COLUMN<=BOUND", help=_CONSTRAINT, **_SOLVING)
    ] = None,
    deterministic: Annotated[
        bool, Option("--deterministic", help="Do not randomise to meet constraints.", **_SOLVING)
    ] = False,
    form: Annotated[str | None, Option(help="primal (values) or dual (flows).", **_SOLVING)] = None,
    solver: Annotated[str | None, Option(help=_SOLVERS, **_SOLVING)] = None,
    rtol: Annotated[float | None, Option(help="Error allowed, relative.", **_SOLVING)] = None,
    atol: Annotated[float | None, Option(help="Error allowed, absolute.", **_SOLVING)] = None,
    as_json: Annotated[bool, Option("--json", help="Print everything as JSON.", **_OUTPUT)] = False,
    out: Annotated[
        Path | None, Option(help="Write the policy and values as CSV.", **_OUTPUT)
    ] = None,
) -> None:
    """Solve a model, and print its policy, values and certificate.

    An LP of up to 100,000 coefficients goes through Pyomo and HiGHS. A larger one takes the
    fastest route to the same solution, unless --form or --solver asks otherwise.
    """
    from lpmdp.cli import report

    criterion = options.criterion_from(discount, horizon, average, total, terminating)
    reading = {"target": target or None, "reward": reward, "decimal": decimal, "encoding": encoding}
    loading = settings, minimize, terminal, initial
    shape = {"radius": radius, "rectangular": rectangular, "support": support}
    mdp, doubt = ambiguity_options.load_with_set(model, loading, reading, ambiguity, **shape)
    ambiguity_options.check_wishes(doubt, nature, worst_case, horizon, out)
    for option, path in (("--out", out), ("--worst-case", worst_case)):
        if path is not None and path.exists() and Path(model).exists() and path.samefile(model):
            raise ModelError(f"{option} {path} would overwrite the model. Choose another name.")
    is_small = doubt is None and _coefficients(mdp, horizon) <= PYOMO_LIMIT
    if form is None and solver is None and is_small:
        form = "dual"
    route: dict[str, Any] = {"form": form, "solver": solver, "rtol": rtol, "atol": atol}
    route |= {"ambiguity": doubt, "nature": nature or "worst"}
    route |= {"constraints": _limits(constraint or []) or None, "deterministic": deterministic}
    solution: Any = lp.solve(mdp, criterion, **route)
    if worst_case is not None:
        lp.write(solution.worst_case, worst_case)
    if out is not None:
        lp.io.write_table(report.as_table(solution), out)
    echo(report.as_json(solution) if as_json else report.as_text(solution, out))


def _limits(entries: list[str]) -> dict[str, Any]:
    """Constraints named after their columns, or as typed if a column has two."""
    limits = {}
    for entry in entries:
        try:
            column, relation, number = re.split(r"(<=|>=|==?)", entry)
            expected, bound = lp.Expected(column := column.strip()), float(number)
        except ValueError:
            raise ModelError(
                f"--constraint {entry} is not a column, a relation and a number. "
                "Write it in quotes, as in --constraint 'downtime<=0.08'."
            ) from None
        compare = {"<=": expected.__le__, ">=": expected.__ge__}.get(relation, expected.__eq__)
        limits[entry if column in limits else column] = compare(bound)
    return limits


def _coefficients(mdp: lp.MDP, horizon: int | None) -> int:
    return (mdp.P.nnz + mdp.n_pairs) * (horizon or 1)
