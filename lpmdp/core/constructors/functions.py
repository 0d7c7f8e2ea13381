"""A model from Python functions, by exploring the states that can be reached."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from lpmdp.core.errors import ModelError, TooLargeError
from lpmdp.core.labels import show, unusable_label

if TYPE_CHECKING:
    from lpmdp.core.mdp import MDP, Sense


def from_functions(
    cls: type[MDP],
    start: Hashable | Mapping[Hashable, float],
    actions: Callable[[Any], Iterable[Hashable]] | Iterable[Hashable],
    transitions: Callable[[Any, Any], Any],
    reward: Callable[[Any, Any], float] | None = None,
    *,
    sense: Sense = "max",
    terminal: Callable[[Any], float] | Mapping[Hashable, float] | None = None,
    columns: Mapping[str, Callable[[Any, Any], float]] | None = None,
    max_states: int = 1_000_000,
) -> MDP:
    """Make a model of the states that can be reached from `start`, in the order they are found.

    Parameters
    ----------
    start : a state, or a mapping from states to probabilities
    actions : function of the state, or one list for all states
        A state without actions is terminal.
    transitions : function of state and action
        Gives a mapping from next states to probabilities, or tuples `(next_state, probability)`
        or `(next_state, probability, reward)`.
    reward : function of state and action, optional
        Added to the rewards in those tuples.
    terminal : function of the state, or a mapping, optional
        The values of the terminal states.
    max_states : int
        Exploring stops with an error past this many states.

    Examples
    --------
    >>> import lpmdp as lp
    >>> lp.MDP.from_functions(
    ...     start=2,
    ...     actions=lambda cash: ["bet"] if 0 < cash < 4 else [],
    ...     transitions=lambda cash, _: {cash + 1: 0.4, cash - 1: 0.6},
    ...     terminal={4: 1},
    ... )
    <MDP: 5 states, 3 pairs, 6 transitions, maximise reward>
    """
    try:
        initial = dict(start) if isinstance(start, Mapping) else {start: 1.0}
    except TypeError as error:
        raise unusable_label(error) from None
    everywhere = [] if callable(actions) else list(actions)
    found = list(initial)
    number = {state: i for i, state in enumerate(found)}
    action_number: dict[Hashable, int] = {}
    rows, stops = [], []
    for i, state in enumerate(found):  # `found` grows as it is read
        offered = actions(state) if callable(actions) else everywhere
        if isinstance(offered, str):
            raise ModelError(f"actions gave the text {offered!r}. Return a list of actions.")
        allowed = dict.fromkeys(() if offered is None else offered)
        if not allowed:
            stops.append(state)
        for action in allowed:
            a = action_number.setdefault(action, len(action_number))
            base = 0.0 if reward is None else reward(state, action)
            base = np.nan if base is None else base  # a forgotten return is then refused by name
            for successor, probability, extra in _outcomes(transitions, state, action):
                try:
                    j = number.setdefault(successor, len(found))
                except TypeError as error:
                    raise unusable_label(error) from None
                if j == len(found):
                    found.append(successor)
                rows.append((i, a, j, probability, base + extra))
        if len(found) > max_states:
            raise TooLargeError(
                f"More than {max_states:,} states can be reached; the last found was "
                f"{show(found[-1])}. Bound the state in `transitions`, or raise max_states."
            )
    if not rows:
        raise ModelError(f"The start state {show(found[0])} has no actions. Give it at least one.")
    s, a_codes, successors, p, r = zip(*rows, strict=True)
    mdp = cls.from_transitions(
        *(np.array(s), np.array(a_codes), np.array(successors), p, r),
        states=found,
        actions=list(action_number),
        sense=sense,
        terminal={state: terminal(state) for state in stops} if callable(terminal) else terminal,
        initial=initial,
    )
    return mdp.with_columns(columns) if columns else mdp


def _outcomes(
    transitions: Callable[[Any, Any], Any], state: Hashable, action: Hashable
) -> list[tuple[Hashable, float, float]]:
    """The outcomes that can happen, so that an impossible one does not extend the search."""
    given = transitions(state, action)
    listed = given.items() if isinstance(given, Mapping) else given
    outcomes = []
    for outcome in listed if isinstance(listed, Iterable) else [listed]:
        if not (isinstance(outcome, tuple | list) and len(outcome) in (2, 3)):
            raise ModelError(
                f"transitions gave {outcome!r} for state {show(state)} under action "
                f"{show(action)}. Return a mapping from next states to probabilities."
            )
        if outcome[1] != 0:
            outcomes.append((outcome[0], outcome[1], outcome[2] if len(outcome) == 3 else 0.0))
    return outcomes or [(state, 0.0, 0.0)]  # an empty row is then refused by name
