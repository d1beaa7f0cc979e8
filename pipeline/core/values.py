"""Digests of any Python value, which are the same in every process that holds an equal one."""

import functools
import os
import random
import sys
from collections.abc import Iterator, Mapping
from pathlib import PurePath
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import xxhash

from pipeline.core.digests import digest
from pipeline.core.libraries import is_library

__incidental__ = True

DEEPEST = 40
"""What is nested further, as the parts of a figure or a test runner are, counts by its type."""
_SCALARS = (type(None), bool, int, float, complex, bytes)
_CHANGING = random.Random | np.random.RandomState | np.random.Generator | type(os.environ)
"""Their state differs from one process to the next, so they count by their type."""


def home(definition: Any) -> str | None:
    """The name of the module that a function or class was written in, or a module's own."""
    if isinstance(definition, FunctionType):
        return definition.__globals__.get("__name__", "__main__")
    return definition.__name__ if isinstance(definition, ModuleType) else definition.__module__


def is_incidental(definition: Any) -> bool:
    module = sys.modules.get(home(definition) or "")
    return module is not None and vars(module).get("__incidental__") is True


def is_constant(value: Any) -> bool:
    """Whether it is a number, an array or a tuple of such, as compiled code would freeze."""
    if isinstance(value, tuple):
        return all(map(is_constant, value))
    return isinstance(value, int | float | complex | np.generic | np.ndarray)


class Reader:
    """Digests values.

    Our own and the user's functions, classes and modules are not read, but added to `links`. Paths
    count from `folder`, so that moving a study's folder changes nothing.
    """

    def __init__(self, folder: str) -> None:
        self.folder = folder if os.path.isabs(folder) and folder != os.sep else None
        self.links: list[Any] = []
        self._seen: dict[int, tuple[Any, str]] = {}
        self._depth = 0

    def digest(self, value: Any) -> str:
        return digest(self._read(value))

    def _read(self, value: Any) -> Any:
        if isinstance(value, str | PurePath):
            text = os.fspath(value)
            inside = self.folder and f"{text}{os.sep}".startswith(self.folder + os.sep)
            return ["path", text.removeprefix(self.folder or "")] if inside else repr(text)
        if type(value) in _SCALARS:
            return hex(value) if type(value) is int else repr(value)
        if isinstance(value, FunctionType | type | ModuleType):
            return self._definition(value)
        if id(value) not in self._seen:
            self._seen[id(value)] = value, "itself"
            self._depth += 1
            contents = _contents(value) if self._depth <= DEEPEST else [type(value)]
            self._seen[id(value)] = value, digest(list(map(self._read, contents)))
            self._depth -= 1
        return self._seen[id(value)][1]

    def _definition(self, value: Any) -> Any:
        decorated = isinstance(value, FunctionType) and hasattr(value, "__wrapped__")
        if decorated and (is_library(home(value)) or is_incidental(value)):
            return self._read(value.__wrapped__)
        if is_incidental(value):
            return "incidental"
        if not is_library(home(value)):
            self.links.append(value)
            return "link"
        if isinstance(value, ModuleType):
            return value.__name__
        # A library moves its names between private modules from one version to the next.
        name = [(home(value) or "").partition(".")[0], value.__qualname__]
        return name + list(map(self._read, _closed_over(value)))


def _closed_over(function: Any) -> Iterator[Any]:
    """What a library's function was made from: an optimiser's rates, or the user's function."""
    for cell in function.__closure__ or () if isinstance(function, FunctionType) else ():
        try:
            value = cell.cell_contents
        except ValueError:
            continue
        if is_constant(value) or (isinstance(value, FunctionType) and not is_library(home(value))):
            yield value


def _contents(value: Any) -> list[Any]:
    """What a value is made of."""
    kind = type(value)
    if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        array: Any = np.asarray(value)
        if names := array.dtype.names:  # padding between fields holds anything
            return [*names, *(array[name] for name in names)]
        content = xxhash.xxh3_128_hexdigest(array.tobytes())
        return [kind.__name__, array.dtype.str, *array.shape, content, getattr(value, "mask", None)]
    if kind in (list, tuple):
        return [kind.__name__, *value]
    if isinstance(value, set | frozenset):
        return ["set", *sorted(value, key=lambda item: Reader("").digest(item))]
    if isinstance(value, _CHANGING):
        return [kind]
    if isinstance(value, Mapping) and kind.__module__ == "builtins":
        return ["dict", *(item for pair in value.items() for item in pair)]
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, property):
        return [value.fget, value.fset]
    if isinstance(value, functools.cached_property):
        return [value.func]
    try:
        if is_library(kind.__module__) and hasattr(value, "__wrapped__"):
            return [value.__wrapped__]  # a class method, or a cached or jitted function
        reduced = value.__reduce_ex__(4)
    except Exception:  # a lock or an open file
        return [kind]
    if isinstance(reduced, str):
        return [reduced]
    return [list(part) if isinstance(part, Iterator) else part for part in reduced]
