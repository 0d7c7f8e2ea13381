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
    },
    "solver": {
        "Call lpmdp.solve without a form or an LP solver": "Leave out --form and --solver",
        "Call lpmdp.solve or lpmdp.evaluate without a form or an LP solver": "Leave out --form "
        "and --solver",
        "Use lpmdp.solve.": "Leave out --form and --solver.",
        "Build with form=": "Use form=",
        "Leave out ambiguity": "Leave out --ambiguity",
        "Call solve or evaluate with the default method": "Leave out --form and --solver",
        "Solve without ambiguity and check that policy with evaluate(..., ambiguity=...). To bar "
        "actions, use MDP.select": "Leave out --ambiguity or --constraint",
    },
    "latex": {
        "Use lpmdp.solve,": "Use `lpmdp solve`,",
        "export the LP with lpmdp.build": "export the LP in Python with lpmdp.build",
    },
    "target": {
        "Set reward to": "Set --reward to",
        ", or make it terminal with MDP.stop_at": ", or leave it out of --terminal",
        "with MDP.stop_at": "by removing its rows from the file",
        "Read it with lpmdp.io.read_interval, which gives the model and its ambiguity set": "Use "
        "`lpmdp solve`, which reads intervals",
        "Read it with lpmdp.io.read_scenarios": "Use `lpmdp solve --ambiguity scenarios`",
    },
    "decimal": {"decimal='.' or ','": "--decimal '.' or --decimal ','", "',', None": "','"},
    "method": {"one of None, ": "one of "},
    "max_order": {"Raise n_resamples to": "Raise --alpha, or in Python n_resamples to"},
    "continuous": {"continuous=False": "--finite", "read them as continuous": "give --continuous"},
    "columns": {
        "with group=...": "with --column group=NAME",
        ". Add it.": ". Add it, or name its column with --column ROLE=NAME.",
        "Name the episode and time columns": "Give --column episode=NAME and --column time=NAME",
    },
    "looks": {" For no discounting, use Total() or Average().": ""},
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
# A word that is no part of a label, a path or an option, with its value or before its verb.
_KEYWORD = re.compile(
    r"(?<![\w'\"./\\-])(?P<name>[a-z_]+)"
    r"(?:=(?P<value>'[^']*'|True|\.\.\.)|(?= (?:is|must|has) ))"
)


def as_options(message: str, parameters: Collection[str]) -> str:
    """Reword a message for a command with these parameters: form='dual' becomes --form dual."""
    for parameter, phrases in _PHRASES.items():
        if parameter in parameters:
            for advice, wording in phrases.items():
                message = message.replace(advice, wording)

    def reword(match: re.Match[str]) -> str:
        name, value = match["name"], match["value"]
        # A plain word is an option only as the subject of the message.
        is_keyword = value is not None or "_" in name or match.start() == 0
        if name not in parameters or not is_keyword:
            return match[0]
        option = "--" + name.replace("_", "-")
        return option if value in (None, "True") else option + " " + value.strip("'")

    return _KEYWORD.sub(reword, message)
