"""`lpmdp explain`."""

from shutil import get_terminal_size
from typing import Annotated, Any

from typer import Option, echo

import lpmdp as lp
from lpmdp.cli import options

_OUTPUT: dict[str, Any] = {"rich_help_panel": "Output", "show_default": False}


def explain(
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
    latex: Annotated[bool, Option("--latex", help="Print a LaTeX table.", **_OUTPUT)] = False,
    standalone: Annotated[
        bool, Option("--standalone", help="Print a whole LaTeX document.", **_OUTPUT)
    ] = False,
) -> None:
    """Print a small model's primal and dual LP side by side, with the solution and tight rows."""
    criterion = options.criterion_from(discount, horizon, average, total, terminating)
    reading = {"target": target or None, "reward": reward, "decimal": decimal, "encoding": encoding}
    mdp = options.load_model(model, settings, minimize, terminal, initial, **reading)
    explanation = lp.explain(mdp, criterion)
    width = get_terminal_size((110, 24)).columns
    echo(explanation.latex(standalone) if latex or standalone else explanation.text(width))
