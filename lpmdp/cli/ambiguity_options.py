"""The options by which a command names an ambiguity set."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import lpmdp as lp
from lpmdp.cli import options
from lpmdp.core.errors import ModelError, check_option

# Each set's class, and the options that it takes besides --radius.
SETS = {
    "l1": ("L1", ("rectangular", "support")),
    "linf": ("LInf", ("support",)),
    "cvar": ("CVaR", ()),
    "wasserstein": ("Wasserstein", ("support",)),
    "band": ("Band", ("support",)),
    "kl": ("KL", ()),
    "reverse-kl": ("ReverseKL", ("support",)),
    "chi-square": ("ChiSquare", ()),
    "scenarios": ("Scenarios", ("rectangular",)),
}

_PANEL: dict[str, Any] = {"rich_help_panel": "Ambiguity", "show_default": False}
_NAMES = f"{', '.join(SETS)}. An interval file needs none; scenarios reads an idoutcome column."
Ambiguity = Annotated[str | None, Option(metavar="SET", help=_NAMES, **_PANEL)]
Radius = Annotated[float | None, Option(help="The set's size; for cvar, its level.", **_PANEL)]
Nature = Annotated[str | None, Option(help="worst (the default) or best.", **_PANEL)]
Rectangular = Annotated[
    str | None, Option(help="sa (the default), or s for one budget a state.", **_PANEL)
]
Support = Annotated[
    str | None, Option(help="The successors nature may use: nominal, listed or all.", **_PANEL)
]
WorstCase = Annotated[Path | None, Option(help="Write the model that nature picks.", **_PANEL)]


def load_with_set(
    model: str, loading: tuple[Any, ...], reading: dict[str, Any], name: str | None, **given: Any
) -> tuple[lp.MDP, Any]:
    """The model, and its ambiguity set or None. `loading` and `reading` are for `load_model`, and
    `given` holds radius, rectangular and support."""
    given = {option: value for option, value in given.items() if value is not None}
    if name is None:
        if given:
            raise ModelError(f"--{next(iter(given))} needs a set. Add one, such as --ambiguity l1.")
        return _with_own_intervals(model, loading, reading)
    name = name.lower().replace("_", "-")
    check_option("--ambiguity", name, SETS)
    kind, takes = SETS[name]
    if extra := [o for o in given if o not in takes and (o != "radius" or name == "scenarios")]:
        raise ModelError(f"--ambiguity {name} takes no --{extra[0]}. Leave it out.")
    make = getattr(lp.ambiguity, kind)
    if name == "scenarios":
        models = _scenarios(model, loading, reading)
        return models[0], make(models, **given)
    if "radius" not in given:
        raise ModelError(f"--ambiguity {name} needs a size. Add one, such as --radius 0.1.")
    size = [None] * (name == "band") + [given.pop("radius")]
    return options.load_model(model, *loading, **reading), make(*size, **given)


def check_wishes(
    ambiguity: Any,
    nature: str | None,
    worst_case: Path | None,
    horizon: int | None,
    out: Path | None,
) -> None:
    """Refuse options that could have no effect, before any solving."""
    if ambiguity is None and (nature or worst_case):
        option = "--nature" if nature else "--worst-case"
        raise ModelError(f"{option} needs intervals in the file, or a set such as --ambiguity l1.")
    if worst_case and horizon is not None:
        raise ModelError("Nature picks a model for each period, so --horizon has no --worst-case.")
    if worst_case and out and worst_case.resolve() == out.resolve():
        raise ModelError("--out and --worst-case name the same file. Give each its own.")


def _with_own_intervals(model: str, loading: tuple[Any, ...], reading: dict[str, Any]) -> Any:
    settings, *amendments = loading
    may_hold_intervals = Path(model).suffix.lower() in (".drn", ".tra") and Path(model).is_file()
    if not may_hold_intervals or settings or reading["decimal"] or reading["encoding"]:
        return options.load_model(model, *loading, **reading), None
    question = {"target": reading["target"], "reward": reading["reward"]}
    mdp, interval = lp.io.read_interval(model, **options.model_arguments(*amendments), **question)
    return mdp, interval if (interval.lower != interval.upper).nnz else None


def _scenarios(model: str, loading: tuple[Any, ...], reading: dict[str, Any]) -> list[lp.MDP]:
    settings, *amendments = loading
    if settings or reading["target"] or reading["reward"]:
        raise ModelError("Scenarios come from a table. Leave out --set, --target and --reward.")
    asked = options.model_arguments(*amendments)
    text = {name: reading[name] for name in ("decimal", "encoding") if reading[name]}
    models = lp.io.read_scenarios(model, sense=asked["sense"], **text).values()
    changes = {"terminal_values": asked["terminal"], "initial": asked["initial"]}
    return [replace(m, **{name: x for name, x in changes.items() if x}) for m in models]
