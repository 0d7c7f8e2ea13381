"""Pyomo variables, looked up by the user's own labels."""

from collections.abc import Iterator, Mapping
from typing import Any

from lpmdp.core.errors import ModelError
from lpmdp.core.labels import show, show_some
from lpmdp.core.mdp import MDP
from lpmdp.formulations.pair import Family


class UnknownKey(ModelError, KeyError):
    """A KeyError too, so that `in` and `get` work."""

    __str__ = ModelError.__str__


class Labelled(Mapping[Any, Any]):
    """The members of one family. Unlike Pyomo's own indices, the keys may be any hashables."""

    def __init__(self, family: Family, mdp: MDP, members: list[Any]) -> None:
        parts = [] if family.period is None else [family.period.tolist()]
        parts.append(mdp.states[family.state].tolist())
        if family.action is not None:
            parts.append(mdp.actions[family.action].tolist())
        keys = parts[0] if len(parts) == 1 else zip(*parts, strict=True)
        self._members = dict(zip(keys, members, strict=False))
        self._name = family.variable
        sums_periods = family.period is not None and family.action is not None
        self._horizon = int(family.period[-1]) + 1 if sums_periods else 0  # type: ignore[index]

    def __getitem__(self, key: Any) -> Any:
        if key in self._members:
            return self._members[key]
        if isinstance(key, tuple) and self._horizon and (0, *key) in self._members:
            return sum(self._members[t, *key] for t in range(self._horizon))
        raise UnknownKey(
            f"There is no {self._name} variable for {show(key)}: the labels are unknown, the "
            f"action is not allowed, or the state is terminal. "
            f"Use one of {show_some(list(self), 4)}."
        )

    def __iter__(self) -> Iterator[Any]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)
