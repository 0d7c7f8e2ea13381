"""The options by which every command names a model and a criterion."""

import inspect
from ast import literal_eval
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import lpmdp as lp
from lpmdp.core.criteria import Criterion
from lpmdp.core.errors import DataError, ModelError

Model = Annotated[
    str, Argument(help="A model file, or a catalogue name such as inventory.", show_default=False)
]
_MODEL: dict[str, Any] = {"rich_help_panel": "Model", "show_default": False}
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="A catalogue model's parameter.", **_MODEL),
]
Minimize = Annotated[
    bool | None,
    Option("--minimize/--maximize", help="Read the rewards as costs, or not.", **_MODEL),
]
Terminal = Annotated[
    list[str] | None, Option(metavar="STATE=VALUE", help="A terminal state's value.", **_MODEL)
]
Initial = Annotated[
    list[str] | None, Option(metavar="STATE[=PROBABILITY]", help="Where to start.", **_MODEL)
]
Target = Annotated[
    list[str] | None,
    Option(metavar="LABEL", help="Target states of a .drn or .tra file.", **_MODEL),
]
Reward = Annotated[
    str | None, Option(metavar="NAME", help="The reward model of a .drn or .tra file.", **_MODEL)
]
Decimal = Annotated[
    str | None, Option(metavar="MARK", help="A table's decimal mark, if it is unclear.", **_MODEL)
]
Encoding = Annotated[str | None, Option(help="A table's encoding, if not UTF-8.", **_MODEL)]

_CRITERION: dict[str, Any] = {"rich_help_panel": "Criterion", "show_default": False}
Discount = Annotated[float | None, Option(help="Discounted reward, such as 0.95.", **_CRITERION)]
Horizon = Annotated[
    int | None, Option(help="This many decisions; takes --discount too.", **_CRITERION)
]
Average = Annotated[bool, Option("--average", help="Long-run reward per period.", **_CRITERION)]
Total = Annotated[bool, Option("--total", help="Undiscounted total reward.", **_CRITERION)]
Terminating = Annotated[
    bool, Option("--terminating", help="Total reward of policies that stop.", **_CRITERION)
]


def criterion_from(
    discount: float | None,
    horizon: int | None,
    average: bool,
    total: bool,
    terminating: bool = False,
) -> Criterion:
    """The one criterion that the options name."""
    if (discount is not None or horizon is not None) + average + (total or terminating) != 1:
        raise ModelError("Name one criterion: --discount 0.95, --horizon 12, --average or --total.")
    if horizon is not None:
        return lp.FiniteHorizon(horizon, 1.0 if discount is None else discount)
    if discount is None:
        return lp.Average() if average else lp.Total(terminating)
    if not 0 <= discount < 1:
        raise ModelError(
            f"--discount must be at least 0 and below 1, not {discount:g}. "
            "For no discounting, use --total or --average."
        )
    return lp.Discounted(discount)


def model_arguments(
    minimize: bool | None = None,
    terminal: list[str] | None = None,
    initial: list[str] | None = None,
) -> dict[str, Any]:
    """The options as the readers take them."""
    bare = [
        entry if "=" in entry else f"{entry}={1 / len(initial or [])}" for entry in initial or []
    ]
    return {
        "sense": None if minimize is None else "min" if minimize else "max",
        "terminal": numbers_by_name(terminal, "--terminal") or None,
        "initial": numbers_by_name(bare, "--initial") or None,
    }


def load_model(
    model: str,
    settings: list[str] | None = None,
    minimize: bool | None = None,
    terminal: list[str] | None = None,
    initial: list[str] | None = None,
    **reading: Any,
) -> lp.MDP:
    """Read the file of that name or else make the catalogue model. `reading` goes to `lp.read`."""
    arguments = model_arguments(minimize, terminal, initial)
    if Path(model).exists() and not Path(model).is_dir():
        if settings:
            raise ModelError(f"--set is for catalogue models, and {model} is a file. Leave it out.")
        return lp.read(model, **arguments, **reading)
    mdp = _from_catalogue(model, settings or [])
    if unused := [name for name, value in reading.items() if value]:
        raise ModelError(
            f"--{unused[0]} is for files, and {model} is in the catalogue. Leave it out."
        )
    arguments["terminal_values"] = arguments.pop("terminal")
    return replace(mdp, **{name: value for name, value in arguments.items() if value is not None})


def _from_catalogue(name: str, settings: list[str]) -> lp.MDP:
    catalogue = lp.models.CATALOGUE
    if (make := catalogue.get(name.replace("-", "_"))) is None:
        raise DataError(
            f"There is no file {name}. Check the path, or name a catalogue model: "
            f"{', '.join(catalogue)}."
        )
    known, parameters = inspect.signature(make).parameters, {}
    for key, text in _split(settings, "--set"):
        if (key := key.replace("-", "_")) not in known:
            raise ModelError(f"{name} has no parameter {key!r}. Use one of {', '.join(known)}.")
        try:
            parameters[key] = literal_eval(text)
        except (ValueError, SyntaxError):
            parameters[key] = {"true": True, "false": False}.get(text, text)
    return make(**parameters)


def numbers_by_name(entries: list[str] | None, option: str) -> dict[str, float]:
    """Read entries of the form NAME=NUMBER."""
    numbers = {}
    for name, text in _split(entries or [], option):
        try:
            numbers[name] = float(text)
        except ValueError:
            raise ModelError(f"{option} {name}={text} needs a number after the = sign.") from None
    return numbers


def _split(entries: list[str], option: str) -> list[tuple[str, str]]:
    for entry in entries:
        if "=" not in entry:
            raise ModelError(f"{option} {entry} has no value. Write {option} {entry}=VALUE.")
    return [entry.rpartition("=")[::2] for entry in entries]
