"""`lpmdp compare`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, echo

import lpmdp as lp
from lpmdp.cli import options
from lpmdp.core.errors import DataError, ModelError, optional_import

_RUNS: dict[str, Any] = {"rich_help_panel": "Runs"}
_OUTPUT: dict[str, Any] = {"rich_help_panel": "Output", "show_default": False}
_SOLVERS = (
    "Repeat it, or use commas: auto, value-iteration, policy-iteration, simplex, simplex:warm, "
    "primal-simplex, ipm (those by default), pdlp, or one that Pyomo can drive, such as glpk."
)
_SHOWN = ["model", "method", "status", "build_time", "solve_time", "iterations", "error", "solved"]


def compare(
    models: Annotated[list[str], Argument(help="Model files or catalogue names.")],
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
    solver: Annotated[list[str] | None, Option(help=_SOLVERS, **_RUNS)] = None,
    form: Annotated[str | None, Option(help="primal or dual; by default both.", **_RUNS)] = None,
    time_limit: Annotated[float, Option(help="Seconds for each build and solve.", **_RUNS)] = 60,
    repeats: Annotated[int, Option(help="Take the best time of this many.", **_RUNS)] = 1,
    rtol: Annotated[float, Option(help="The error that counts as solved.", **_RUNS)] = 1e-6,
    jobs: Annotated[int, Option(min=1, help="Runs at a time.", **_RUNS)] = 1,
    checkpoint: Annotated[
        Path | None, Option(help="Keep finished runs here, and resume from them.", **_RUNS)
    ] = None,
    out: Annotated[Path | None, Option(help="Write the whole table as CSV.", **_OUTPUT)] = None,
    plot: Annotated[
        Path | None, Option(help="Draw performance profiles to a .png, .pdf or .svg.", **_OUTPUT)
    ] = None,
) -> None:
    """Run solvers on models, and tabulate their times and the errors of their own answers."""
    from lpmdp.comparison.methods import DEFAULT_SOLVERS, FORMS

    criterion = options.criterion_from(discount, horizon, average, total, terminating)
    reading = {"target": target or None, "reward": reward, "decimal": decimal, "encoding": encoding}
    _check_outputs(models, checkpoint, out, plot)
    mdps = {
        m: options.load_model(m, settings, minimize, terminal, initial, **reading) for m in models
    }
    table = lp.compare(
        mdps,
        criterion,
        [name.strip() for entry in solver or DEFAULT_SOLVERS for name in entry.split(",")],
        forms=FORMS if form is None else [form],
        time_limit=time_limit,
        repeats=repeats,
        rtol=rtol,
        n_jobs=jobs,
        checkpoint=checkpoint,
    )
    shown = table[_SHOWN].assign(iterations=table["iterations"].astype("string").fillna("-"))
    echo(shown.to_string(index=False, float_format="{:.3g}".format, na_rep="-"))
    for row in table[~table["solved"] & (table["message"] != "")].itertuples():
        echo(f"{row.model}, {row.method}: {row.message}")
    if out is not None:
        lp.io.write_table(table, out)
    if plot is not None:
        figure = optional_import("matplotlib.figure", "plot").Figure((9, 5), layout="constrained")
        lp.plot.performance_profile(table, ax=figure.subplots())
        with lp.io.replacing(plot) as scratch:
            figure.savefig(scratch, dpi=150)


def _check_outputs(
    models: list[str], checkpoint: Path | None, out: Path | None, plot: Path | None
) -> None:
    """A mistake here would otherwise show only after all the runs."""
    taken = {Path(model).resolve() for model in models if Path(model).is_file()}
    for path in filter(None, (checkpoint, out, plot)):
        if path.resolve() in taken:
            raise ModelError(f"{path} would overwrite a model or an output. Choose another name.")
        if not path.resolve().parent.is_dir():
            raise DataError(f"Cannot write {path}: there is no such folder. Choose another place.")
        taken.add(path.resolve())
    if plot is not None:
        optional_import("matplotlib", "plot")
        if plot.suffix.lower() not in (".png", ".pdf", ".svg"):
            raise DataError(f"Cannot tell a format from {plot}. End it with .png, .pdf or .svg.")
