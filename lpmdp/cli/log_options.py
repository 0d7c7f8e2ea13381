"""The options by which a command names a log and its columns."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import lpmdp as lp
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
_LOG: dict[str, Any] = {"rich_help_panel": "Log", "show_default": False}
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
Minimize = Annotated[
    bool | None, Option("--minimize/--maximize", help="Read the rewards as costs, or not.", **_LOG)
]
Decimal = Annotated[
    str | None, Option(metavar="MARK", help="The decimal mark, if it is unclear.", **_LOG)
]
Encoding = Annotated[str | None, Option(help="The encoding, if not UTF-8.", **_LOG)]
Seed = Annotated[int, Option(min=0, help="The seed of the random draws.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]


def load_log(
    path: Path,
    columns: list[str] | None,
    *,
    minimize: bool | None = None,
    encoding: str | None = None,
    **options: Any,
) -> Trajectories:
    """Read the log. `options` go to `Trajectories.from_csv`, unless `columns` overrides them."""
    for entry in columns or []:
        role, equals, name = entry.partition("=")
        if not equals or (role := role.replace("-", "_")) not in ROLES:
            raise ModelError(f"--column {entry} must be ROLE=NAME. The roles: {', '.join(ROLES)}.")
        several = name and role in ("state", "next_state")
        options[role] = [part.strip() for part in name.split(",")] if several else name or None
    sense = None if minimize is None else "min" if minimize else "max"
    return lp.data.Trajectories.from_csv(
        path, sense=sense, encoding=encoding or "utf-8-sig", **options
    )
