"""Reading the explicit files of PRISM and of Storm: a .tra file, and those named after it."""

import re
from collections.abc import Hashable, Sequence
from io import StringIO
from itertools import takewhile
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd

from lpmdp.core.arrays import Floats, Ints
from lpmdp.core.errors import DataError, TooLargeError
from lpmdp.io.checker import (
    MOST_REWARD_MODELS,
    CheckerModel,
    Rewards,
    action_labels,
    states_by_label,
)
from lpmdp.io.reading import FilePath, excerpt, fault, open_text
from lpmdp.io.scanning import (
    INDEX,
    PROBABILITY,
    VALUE,
    Field,
    floats,
    probability_ends,
    scan,
    words,
)

# States beyond one per transition are deadlocks, so a count far above that is a mistake.
MOST_UNLISTED_STATES = 100_000

_STATE, _CHOICE, _TO = (rf"(?P<{name}>{INDEX}) ++" for name in ("state", "choice", "to"))


def read_explicit(path: FilePath) -> CheckerModel:
    """Parse a .tra file, with the labels, valuations and rewards that lie beside it."""
    path = Path(path)
    with open_text(path) as file:
        first, line, comments = _first_line(file)
        is_storm = first.lower() in ("mdp", "dtmc")
        if not (is_storm or re.fullmatch(rf"{INDEX}(?:\s+{INDEX}){{1,2}}", first)):
            problem = "Write the numbers of states, choices and transitions, or 'mdp' or 'dtmc'."
            raise fault(path, line, f"Cannot read {excerpt(first)}. {problem}")
        if re.search(r"Transitions \((?!I?(?:MDP|DTMC)\))", comments):
            raise DataError(f"{path} holds another kind of model. Only MDP and DTMC are supported.")
        counts = [] if is_storm else [int(word) for word in first.split()]
        is_chain = first.lower() == "dtmc" or len(counts) == 2
        found = _scan_moves(file, path, line + 1, is_chain)
    moves = found["state"]
    if not moves.lines.size:
        raise DataError(f"{path} lists no transitions. Check that the file is complete.")
    n_states = counts[0] if counts else int(max(moves.values.max(), found["to"].values.max())) + 1
    if n_states > len(moves.lines) + MOST_UNLISTED_STATES:
        raise TooLargeError(
            f"{path} claims {n_states:,} states for {len(moves.lines):,} transitions. "
            "Check that it is complete, and numbers its states from 0."
        )
    keys = _move_keys(path, found, n_states)
    order = np.lexsort(keys[1::-1])
    state, choice, successor = (key[order] for key in keys)
    opens = np.r_[True, (np.diff(state) != 0) | (np.diff(choice) != 0)]
    listed = [len(order)] if is_chain else [int(opens.sum()), len(order)]
    if counts and counts[1:] != listed:
        raise fault(
            path,
            line,
            f"The counts are {excerpt(first)}, but the file has {opens.sum():,} choices and "
            f"{len(order):,} transitions. Check that it is complete.",
        )
    lower, upper = probability_ends(path, found, moves)
    rewards = {}
    for name, files in _reward_files(path).items():
        by_state, by_move = np.zeros(n_states), np.zeros(len(order))
        for file_path, per_move in files:
            given, amounts = _read_rewards(file_path, per_move, is_chain)
            if per_move:
                by_move += _on_moves(
                    file_path, given, amounts, (state, choice, successor), n_states
                )
            else:
                _check_states(file_path, given["state"], n_states)
                by_state += np.bincount(given["state"].values, amounts, n_states)
        rewards[name] = Rewards(by_state, by_move)
    return CheckerModel(
        path=path,
        states=_read_valuations(path.with_suffix(".sta"), n_states),
        choices=Field(moves.lines[order[opens]], state[opens]),
        actions=action_labels(state[opens], found["name"].beside(moves, "")[order[opens]]),
        move_choice=np.cumsum(opens) - 1,
        move_to=successor,
        lower=lower[order],
        upper=upper[order],
        has_intervals=found["low"].lines.size > 0,
        labels=_read_labels(path.with_suffix(".lab"), n_states),
        rewards=rewards,
    )


def _scan_moves(file: TextIO, path: Path, line: int, is_chain: bool) -> dict[str, Field]:
    """The fields of the transitions, from lines that hold one each or, as rows, a choice each."""
    start = file.tell()
    by_rows = re.match(r"\d+\s+\S+:", _first_line(file)[0])
    file.seek(start)
    name, numbers = r"(?: ++(?P<name>\S++))?+", dict.fromkeys(("p", "low", "high"), floats)
    if not by_rows:
        form = rf"{_STATE}{'' if is_chain else _CHOICE}{_TO}{PROBABILITY}{name}"
        expected = f"'state {'' if is_chain else 'choice '}successor probability'"
        return scan(file, path, line, form, expected, name=words, **numbers)
    entry = rf"(?:{VALUE}|\[{VALUE},{VALUE}\]):{INDEX}(?=\s)"
    form = rf"(?P<state>{INDEX})(?P<row>(?: ++{entry})++)(?![^\n]*:){name}"
    rows = scan(file, path, line, form, "'state probability:successor ...'", name=words, row=words)
    state, texts = rows["state"], rows["row"].values
    entries = StringIO("".join(texts).replace(" ", "\n"))
    found = scan(entries, path, 0, rf"{PROBABILITY}:(?P<to>{INDEX})", "", **numbers)
    row = np.repeat(np.arange(len(texts)), [text.count(":") for text in texts])
    choice = pd.Series(state.values).groupby(state.values).cumcount().to_numpy()
    columns = {key: f.beside(found["to"], 0) for key, f in found.items() if f.lines.size}
    columns |= {"state": state.values[row], "choice": choice[row] * (not is_chain)}
    columns["name"] = rows["name"].beside(state, "")[row]
    return found | {key: Field(state.lines[row], values) for key, values in columns.items()}


def _first_line(file: TextIO) -> tuple[str, int, str]:
    """The first line that is no comment, its number, and the comments above it."""
    comments: list[str] = []
    for text in map(str.strip, iter(file.readline, "")):
        if text and not text.startswith("#"):
            return text, len(comments) + 1, "\n".join(comments)
        comments.append(text)
    return "", len(comments) + 1, "\n".join(comments)


def _check_states(path: FilePath, states: Field, n_states: int) -> None:
    problem = f"There is no state {{}}. Use 0 to {n_states - 1}."
    states.refuse(path, states.values >= n_states, problem)


def _move_keys(path: FilePath, found: dict[str, Field], n_states: int) -> tuple[Ints, Ints, Ints]:
    """The state, choice and successor on each line."""
    for name in ("state", "to"):
        _check_states(path, found[name], n_states)
    state = found["state"].values
    return state, found["choice"].values if "choice" in found else 0 * state, found["to"].values


def _reward_files(path: Path) -> dict[str, list[tuple[Path, bool]]]:
    """Each reward model's files, and whether each is by transition."""
    form = re.escape(path.stem) + r"(?:(\d*)\.(s|t)rew|(?:\.(.+?))??(?:\.(state|trans))?\.rew)"
    matches = [m for file in path.parent.iterdir() if (m := re.fullmatch(form, file.name))]
    files: dict[str, list[tuple[Path, bool]]] = {}
    for match in sorted(matches, key=lambda match: (int(match[1] or 0), match[0])):
        tail = match[1] or (f".{match[3]}" if match[3] else "")
        if tail and path.with_stem(path.stem + tail).exists():
            continue  # robot2.srew belongs to robot2.tra, if there is one
        with open_text(path.with_name(match[0])) as file:
            title = re.search(r'Reward structure:? "([^"\n]+)"', _first_line(file)[2])
        name = title[1] if title else match[3] or f"reward{match[1] or ''}"
        entry = path.with_name(match[0]), (match[2] or match[4]) in ("t", "trans")
        if any(entry[1] == per_move for _, per_move in files.setdefault(name, [])):
            raise DataError(f"{entry[0]} repeats the rewards {name!r}. Remove one of the files.")
        files[name].append(entry)
    if len(files) > MOST_REWARD_MODELS:
        raise TooLargeError(f"{path} has over {MOST_REWARD_MODELS} reward models. Export fewer.")
    return files


def _read_rewards(path: Path, per_move: bool, is_chain: bool) -> tuple[dict[str, Field], Floats]:
    place = _STATE + (("" if is_chain else _CHOICE) + _TO if per_move else "")
    expected = "state" + (("" if is_chain else " choice") + " successor" if per_move else "")
    with open_text(path) as file:
        has_counts = path.suffix != ".rew"  # Storm's files have none
        first, line, _ = _first_line(file) if has_counts else ("", 0, "")
        form = rf"{place}(?P<amount>{VALUE})"
        found = scan(file, path, line + 1, form, f"'{expected} reward'", amount=floats)
    amounts = found.pop("amount")
    if has_counts and first.split()[-1:] != [str(len(amounts.lines))]:
        problem = f"The counts are {excerpt(first)}, but {len(amounts.lines):,} rewards follow."
        raise fault(path, line, f"{problem} Check that the file is complete.")
    amounts.refuse(path, ~np.isfinite(amounts.values), "Give a finite number as the reward.")
    places = pd.DataFrame({name: found[name].values for name in found if name != "unmatched"})
    amounts.refuse(
        path, places.duplicated().to_numpy(), "This reward is given twice. Give it once."
    )
    return found, amounts.values


def _on_moves(
    path: Path, found: dict[str, Field], amounts: Floats, moves: Sequence[Ints], n_states: int
) -> Floats:
    """The reward of each move, from the lines of a file of rewards by transition."""
    given = pd.MultiIndex.from_arrays(_move_keys(path, found, n_states))
    line = given.get_indexer(pd.MultiIndex.from_arrays(moves))
    unused = np.bincount(line[line >= 0], minlength=len(amounts)) == 0
    found["state"].refuse(path, unused, "The model has no such transition. Remove the line.")
    return np.append(amounts, 0.0)[line]


def _read_labels(path: Path, n_states: int) -> dict[str, Ints]:
    if not path.exists():
        return {}
    with open_text(path) as file:
        first, line, comments = _first_line(file)
        if "#DECLARATION" in comments:
            more = list(takewhile(lambda text: "#END" not in text, iter(file.readline, "")))
            names = {name: name for name in " ".join([first, *more]).split()}
            line += len(more) + 1
        else:
            names = dict(re.findall(r'(?<!\d)(\d++)="([^"]*+)"', first))
        if not names:
            raise fault(path, line, 'No labels are declared. Write them as 0="init" 1="goal".')
        form = rf"(?P<state>{INDEX})(?::| |(?=\n))(?P<labels>[^\n]*+)"
        found = scan(file, path, line + 1, form, "a state and its labels", labels=words)
    states = found["state"]
    _check_states(path, states, n_states)
    marked = states_by_label(states.values, found["labels"].beside(states, ""))
    if unknown := [key for key in marked if key not in names]:
        problem = f"The label {excerpt(unknown[0])} is not declared. Add it at the top."
        states.refuse(path, np.isin(states.values, marked[unknown[0]]), problem)
    return {name: marked.get(key, np.empty(0, dtype=int)) for key, name in names.items()}


def _read_valuations(path: Path, n_states: int) -> Sequence[Hashable]:
    """The values of the variables in each state, as its label; or the states' numbers."""
    if not path.exists():
        return range(n_states)
    with open_text(path) as file:
        form = rf"(?P<state>{INDEX}) *+: *+\((?P<values>[^()\n]++)\)"
        line = _first_line(file)[1]
        found = scan(file, path, line + 1, form, "'state:(value,value)'", values=words)
    if not np.array_equal(found["state"].values, np.arange(n_states)):
        raise DataError(
            f"{path} does not list states 0 to {n_states - 1} in turn. Export it again."
        )
    rows = [tuple(map(_value, text.split(","))) for text in found["values"].values]
    return [row[0] if len(row) == 1 else row for row in rows]


def _value(text: str) -> Any:
    text = text.strip()
    if text.removeprefix("-").isdecimal() and len(text) < 19:
        return int(text)
    return {"true": True, "false": False}.get(text, text)
