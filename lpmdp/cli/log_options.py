"""The options by which a command names a log, and says what is known beside it."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import lpmdp as lp
from lpmdp.cli.command import panel
from lpmdp.cli.model_options import (
    Decimal,
    Encoding,
    Initial,
    Minimize,
    Terminal,
    numbers_by_name,
    sense_of,
)
from lpmdp.core.errors import ModelError

if TYPE_CHECKING:
    from lpmdp.data import Trajectories

ROLES = (
    *("episode", "state", "action", "reward", "next_state", "time"),
    *("propensity", "group", "terminated", "terminal_value"),
)

Log = Annotated[
    Path,
    Argument(
        help="A CSV file with the columns episode, state, action, reward, next_state.",
        show_default=False,
    ),
]
_LOG, KNOWN = panel("File"), panel("Model")
Columns = Annotated[
    list[str] | None,
    Option(
        "--column",
        metavar="ROLE=NAME",
        help="A column's own name, such as episode=patient or state=x,y. No name means no column.",
        **_LOG,
    ),
]
Continuous = Annotated[
    bool | None,
    Option(
        "--continuous/--finite", help="By default, states with fractions are continuous.", **_LOG
    ),
]
Seed = Annotated[int, Option(min=0, help="The seed of the random draws.")]
ConfidenceLevel = Annotated[float, Option(help="The level of the intervals.")]


@dataclass(frozen=True)
class LogOptions:
    columns: Columns = None
    decimal: Decimal = None
    encoding: Encoding = None

    def load(self, path: Path, minimize: bool | None = None, **options: Any) -> "Trajectories":
        """Read the log. `options` go to `Trajectories.from_csv`, unless --column overrides them."""
        for entry in self.columns or []:
            role, equals, name = entry.partition("=")
            if not equals or (role := role.replace("-", "_")) not in ROLES:
                raise ModelError(
                    f"--column {entry} must be ROLE=NAME. The roles: {', '.join(ROLES)}."
                )
            several = name and role in ("state", "next_state")
            options[role] = [part.strip() for part in name.split(",")] if several else name or None
        options |= {"decimal": self.decimal, "encoding": self.encoding or "utf-8-sig"}
        return lp.data.Trajectories.from_csv(path, sense=sense_of(minimize), **options)


@dataclass(frozen=True)
class FitOptions:
    minimize: Minimize = None
    terminal: Terminal = None
    initial: Initial = None
    reward_range: Annotated[
        tuple[float, float] | None,
        Option(metavar="LOW HIGH", help="The least and most that a step can pay.", **KNOWN),
    ] = None
    placeholders: Annotated[
        bool, Option("--placeholders", help="Keep untried actions, at the worst reward.", **KNOWN)
    ] = False

    @property
    def arguments(self) -> dict[str, Any]:
        """The options as `data.fit` takes them for a log."""
        return {
            "reward_range": self.reward_range,
            "terminal": numbers_by_name(self.terminal, "--terminal"),
            "unseen": "placeholder" if self.placeholders else "error",
        }
