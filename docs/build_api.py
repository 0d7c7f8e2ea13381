"""Write api.md from the docstrings: `python docs/build_api.py`."""

import inspect
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import lpmdp

PAGE = Path(__file__).with_name("api.md")
INTRODUCTION = """# API reference

Each public name, with its arguments and the first paragraph of its docstring. `help(name)` gives
the rest: assumptions, sources and examples. `python docs/build_api.py` writes this page.
"""


def packages() -> dict[str, Any]:
    """The package and its public subpackages, by name."""
    found = {f"lpmdp.{name}": getattr(lpmdp, name) for name in dir(lpmdp)}
    return {"lpmdp": lpmdp} | {name: x for name, x in found.items() if inspect.ismodule(x)}


def public_names(package: Any) -> dict[str, Any]:
    """A package's classes and functions, without those that `lpmdp` itself offers."""
    taken = [] if package is lpmdp else list(public_names(lpmdp).values())
    found = {name: getattr(package, name) for name in sorted(package.__all__, key=str.lower)}
    return {name: x for name, x in found.items() if callable(x) and x not in taken}


def summary(thing: Any) -> str:
    """The first paragraph of the docstring on one line. A dataclass's automatic one is none."""
    text = " ".join(inspect.cleandoc(thing.__doc__ or "").partition("\n\n")[0].split())
    return "" if inspect.isclass(thing) and text.startswith(f"{thing.__name__}(") else text


def members(kind: type) -> Iterator[tuple[str, Any]]:
    """A class's own public methods and properties. Overrides leave the docstring to the base."""
    for name, member in vars(kind).items():
        is_new = not name.startswith("_") and not any(hasattr(b, name) for b in kind.__bases__)
        # An alias of a private method stands for something that the class refuses to do.
        is_new &= not getattr(getattr(member, "fget", member), "__name__", "").startswith("_")
        if is_new and isinstance(member, property | cached_property):
            yield name, member
        elif is_new and inspect.isroutine(member):
            yield name, getattr(kind, name)


def arguments(thing: Any, is_method: bool = False) -> str:
    """The signature without annotations, whose text differs between versions of Python."""
    if not callable(thing) or (inspect.isclass(thing) and issubclass(thing, BaseException)):
        return ""
    listed = list(inspect.signature(thing).parameters.values())[is_method:]
    return str(inspect.Signature([p.replace(annotation=p.empty) for p in listed]))


def entry(name: str, thing: Any) -> Iterator[str]:
    yield f"- **`{name}{arguments(thing)}`** {summary(thing)}"
    for part, member in members(thing) if inspect.isclass(thing) else ():
        is_static = isinstance(vars(thing)[part], staticmethod)
        takes_self = inspect.isfunction(member) and not is_static
        yield f"  - `.{part}{arguments(member, takes_self)}` {summary(member)}".rstrip()


def page() -> str:
    links = " · ".join(f"[{name}](#{name.replace('.', '')})" for name in packages())
    lines = [INTRODUCTION, links]
    for title, package in packages().items():
        lines += ["", f"## {title}", "", summary(package), ""]
        for name, thing in public_names(package).items():
            lines += entry(name, thing)
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
