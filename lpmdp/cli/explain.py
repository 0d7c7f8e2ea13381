"""`lpmdp explain`."""

from shutil import get_terminal_size
from typing import Annotated

from typer import Option, echo

import lpmdp as lp
from lpmdp.cli.criterion_options import CriterionOptions
from lpmdp.cli.model_options import Model, ModelOptions
from lpmdp.cli.outputs import OUTPUT


def explain(
    model: Model,
    goal: CriterionOptions,
    source: ModelOptions,
    latex: Annotated[bool, Option("--latex", help="Print a LaTeX table.", **OUTPUT)] = False,
    standalone: Annotated[
        bool, Option("--standalone", help="Print a whole LaTeX document.", **OUTPUT)
    ] = False,
) -> None:
    """Print a small model's primal and dual LP side by side, with the solution and tight rows."""
    criterion = goal.criterion()
    explanation = lp.explain(source.load(model), criterion)
    width = get_terminal_size((110, 24)).columns
    echo(explanation.latex(standalone) if latex or standalone else explanation.text(width))
