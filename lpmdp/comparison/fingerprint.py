"""A digest of what an object holds, which stays the same from one Python process to the next."""

import inspect
import sys
from collections.abc import Iterator, Mapping
from hashlib import sha256
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any
from uuid import uuid4

import numpy as np
import pandas as pd
import scipy.sparse as sp

_LIBRARIES = {
    "lpmdp",
    "lpmdp_models",
    "numpy",
    "pandas",
    "scipy",
    "pyomo",
    *sys.stdlib_module_names,
}


def fingerprint(thing: Any) -> str:
    """Equal for equal contents. A user's function counts by its code and all that it refers to.

    What cannot be looked into gets a random digest, so that it is never taken for something else.
    """
    digest = sha256()
    try:
        for chunk in _chunks(thing, ()):
            digest.update(len(chunk).to_bytes(8, "little"))
            digest.update(chunk)
    except (TypeError, ValueError, OSError, RecursionError):
        return uuid4().hex
    return digest.hexdigest()


def _chunks(thing: Any, within: tuple[int, ...]) -> Iterator[Any]:
    yield type(thing).__qualname__.encode()
    if id(thing) in within:
        yield str(within.index(id(thing))).encode()
    elif isinstance(thing, str | bytes | int | float | complex | np.generic | None):
        yield repr(thing).encode()
    elif type(thing) is np.ndarray and not thing.dtype.hasobject:
        yield f"{thing.dtype}{thing.shape}".encode()
        yield np.ascontiguousarray(thing).reshape(-1).view(np.uint8)
    else:
        for part in _parts(thing):
            yield from _chunks(part, (*within, id(thing)))
        yield b"end"


def _parts(thing: Any) -> Any:
    if isinstance(thing, list | tuple):
        return thing
    if isinstance(thing, set | frozenset):
        return sorted(map(fingerprint, thing))
    if isinstance(thing, Mapping):
        return [*thing.items(), getattr(thing, "default_factory", None)]
    if isinstance(thing, pd.Index):
        return [repr(thing.tolist()) if thing.dtype.kind == "O" else thing.to_numpy()]
    if isinstance(thing, pd.Series | pd.DataFrame):
        return [*thing.axes, thing.to_numpy()]
    if isinstance(thing, np.ndarray):
        return [thing.tolist()]
    if sp.issparse(thing):
        rows = sp.csr_array(thing)
        return [rows.shape, rows.indptr, rows.indices, rows.data]
    if isinstance(thing, CodeType):
        names = thing.co_names, thing.co_varnames
        return [thing.co_code, thing.co_consts, thing.co_exceptiontable, *names]
    if isinstance(thing, ModuleType | FunctionType | type):
        return _definition(thing)
    if isinstance(thing, staticmethod | classmethod | property):
        return [getattr(thing, "fget", None) or thing.__func__]  # type: ignore[union-attr]
    # What pickle would store, which leaves out caches.
    reduced = thing.__reduce_ex__(4)
    return [list(part) if isinstance(part, Iterator) else part for part in reduced]


def _definition(thing: Any) -> list[Any]:
    is_module = isinstance(thing, ModuleType)
    home = thing.__name__ if is_module else thing.__module__ or ""
    closure = [cell.cell_contents for cell in getattr(thing, "__closure__", None) or ()]
    if _is_library(home):
        return [home, getattr(thing, "__qualname__", ""), closure]
    source = getattr(thing if is_module else sys.modules.get(home), "__file__", None) or ""
    # `__main__` may be an installed launcher, whose file says nothing of the user's code.
    if is_module or ("site-packages" in source and home != "__main__"):
        return [
            home,
            getattr(thing, "__qualname__", ""),
            closure,
            source and Path(source).read_bytes(),
        ]
    if isinstance(thing, type):
        own = vars(thing).items()
        kept = {name: x for name, x in own if not name.startswith(("__", "_abc")) or callable(x)}
        return [
            thing.__bases__,
            {n: x for n, x in kept.items() if not inspect.ismemberdescriptor(x)},
        ]
    names = sorted(_names(thing.__code__))
    referred = _named(names, thing.__globals__)
    # A script may set a module's attribute, which its source would not show.
    modules = [x for x in (*closure, *referred.values()) if isinstance(x, ModuleType)]
    attributes = [_named(names, vars(m)) for m in modules if not _is_library(m.__name__)]
    defaults = thing.__defaults__, thing.__kwdefaults__
    return [thing.__code__, defaults, vars(thing), closure, referred, attributes]


def _is_library(module: str) -> bool:
    return module.partition(".")[0] in _LIBRARIES


def _named(names: list[str], scope: Mapping[str, Any]) -> dict[str, Any]:
    return {name: scope[name] for name in names if name in scope}


def _names(code: CodeType) -> set[str]:
    inner = (_names(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*inner)
