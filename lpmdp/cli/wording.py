"""The library's advice, which names Python calls and keywords, in the command line's words."""

import re
from collections.abc import Collection

# By the parameter that a command must have for the advice to apply.
_PHRASES = {
    "discount": {
        "Discounted(0.9999)": "--discount 0.9999",
        "Discounted or Average": "--discount or --average",
        "Discounted or FiniteHorizon": "--discount or --horizon",
        "needs Discounted": "needs --discount",
        "Total() or Average()": "a discount below 1",
    },
    "solver": {
        "Call lpmdp.solve without a form or an LP solver": "Leave out --form and --solver",
        "Call lpmdp.solve or lpmdp.evaluate without a form or an LP solver": "Leave out --form "
        "and --solver",
        "Use lpmdp.solve.": "Leave out --form and --solver.",
        "Build with form=": "Use form=",
        "Leave out ambiguity": "Leave out --ambiguity",
    },
    "latex": {
        "Use lpmdp.solve,": "Use `lpmdp solve`,",
        "export the LP with lpmdp.build": "export the LP in Python with lpmdp.build",
    },
    "target": {
        "with MDP.stop_at": "by removing its rows from the file",
        "Read it with lpmdp.io.read_interval, which gives the model and its ambiguity set": "Use "
        "`lpmdp solve`, which reads intervals",
        "Read it with lpmdp.io.read_scenarios": "Use `lpmdp solve --ambiguity scenarios`",
    },
    "decimal": {"decimal='.' or ','": "--decimal . or --decimal ,"},
    "continuous": {"continuous=False": "--finite"},
    "columns": {"with group=...": "with --column group=NAME"},
    "placeholders": {
        "declare it terminal": "declare it with --terminal STATE=VALUE",
        "unseen='placeholder'": "--placeholders",
        "unseen='drop' to forbid such pairs or 'placeholder'": "--placeholders",
        "Fit with reward_range=(low, high)": "Give --reward-range LOW HIGH",
        "reward_range=(low, high)": "--reward-range LOW HIGH",
        ", or read the log with continuous=False if the numbers are labels": "",
    },
    "known_rewards": {
        "interval_table shows": "--compare shows",
        "use rewards='estimated'": "leave out --known-rewards",
        "fit with support='all'": "give --all-states",
    },
    "resamples": {"n_resamples": "--resamples"},
}
# A word that is no part of a label, a path or an option.
_WORD = r"(?<![\w'\"./\\-])"


def as_options(message: str, parameters: Collection[str]) -> str:
    """Reword a message for a command with these parameters: form='dual' becomes --form dual."""
    for parameter, phrases in _PHRASES.items():
        if parameter in parameters:
            for advice, wording in phrases.items():
                message = message.replace(advice, wording)

    def reword(match: re.Match[str]) -> str:
        name, value = match["name"], match["value"]
        if name not in parameters or (value is None and "_" not in name):
            return match[0]
        option = "--" + name.replace("_", "-")
        return option if value in (None, "True") else option + " " + value.strip("'")

    return re.sub(
        rf"{_WORD}(?P<name>[a-z_]+)(?:=(?P<value>'[^']*'|True|\.\.\.)|(?= ))", reword, message
    )
