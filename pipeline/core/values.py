"""Digests of any Python value, which are the same in every process that holds an equal one."""

import contextlib
import contextvars
import copyreg
import ctypes
import functools
import gc
import io
import os
import random
import sys
import threading
import weakref
from collections.abc import Collection, Iterable, Iterator, Mapping, MappingView
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import xxhash

from pipeline.core import syntax
from pipeline.core.digests import digest, file_digest
from pipeline.core.libraries import is_library

__incidental__ = True

DEEPEST = 100
"""What is nested further is unreadable."""
Generator = random.Random | np.random.RandomState | np.random.Generator
_SCALARS = (type(None), bool, int, float, complex, bytes)
_WITHOUT_CONTENT = (
    type(threading.Lock()),
    type(threading.RLock()),
    threading.Thread,
    random.SystemRandom,
    type(os.environ),  # the variables that are read count one by one
)
_NOT_PICKLED = ("numba.typed.", "h5py.")
"""What these modules' objects give to `pickle` is a handle, and not their content."""
_OPTIONS = ("registry", "otypes", "locals")
"""What `singledispatch`, `numpy.vectorize` and Numba keep beside the function that they wrap."""


def home(definition: Any) -> str | None:
    """The name of the module that a function or class was written in, or a module's own."""
    if isinstance(definition, FunctionType):
        return definition.__globals__.get("__name__", "__main__")
    return getattr(
        definition, "__name__" if isinstance(definition, ModuleType) else "__module__", ""
    )


def is_incidental(definition: Any) -> bool:
    module = sys.modules.get(home(definition) or "")
    return module is not None and vars(module).get("__incidental__") is True


def is_constant(value: Any) -> bool:
    """Whether it is a number, an array or a tuple of such, as compiled code would freeze."""
    if isinstance(value, tuple):
        return all(map(is_constant, value))
    return isinstance(value, int | float | complex | np.generic | np.ndarray)


def generator_state(generator: Any) -> Any:
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    return generator.getstate() if isinstance(generator, random.Random) else generator.get_state()


def seed_of(generator: Any) -> Any:
    """A NumPy generator's seed. It is None if none was given, and () where it is not kept."""
    bits = getattr(generator, "bit_generator", None) or getattr(generator, "_bit_generator", None)
    if bits is vars(np.random.mtrand)["_rand"]._bit_generator:
        return None
    entropy = getattr(getattr(bits, "seed_seq", None), "entropy", ())
    return None if isinstance(entropy, int) and entropy >= 2**96 else entropy  # 128 random bits


class Reader:
    """Digests values.

    Our own and the user's functions, classes and modules are not read, but added to `links`. Paths
    count from `folder`, so that moving a study's folder changes nothing. Random generators count
    by their seed, or with `states` by their state, and the objects in `given` do not count.
    """

    def __init__(self, folder: str, states: bool = False, given: Iterable[Any] = ()) -> None:
        self.folder = folder if os.path.isabs(folder) and folder != os.sep else None
        self.links: list[Any] = []
        self.stateful: list[Any] = []
        """The random generators and the functions compiled by Numba that were met."""
        self.unreadable: list[type] = []
        """The types of the values whose content could not be read."""
        self.texts: set[str] = set()
        """The strings and paths that were met."""
        self._states, self._depth = states, 0
        self._seen: dict[int, tuple[Any, str]] = {id(one): (one, "given") for one in given}

    def digest(self, value: Any) -> str:
        return digest(self._read(value))

    def _read(self, value: Any) -> Any:
        if issubclass(type(value), str | PurePath):
            self.texts.add(text := os.fspath(value))
            inside = self.folder and f"{text}{os.sep}".startswith(self.folder + os.sep)
            return ["path", text.removeprefix(self.folder or "")] if inside else repr(text)
        if type(value) in _SCALARS:
            return hex(value) if type(value) is int else repr(value)
        if issubclass(type(value), FunctionType | type | ModuleType):
            return self._definition(value)
        if id(value) not in self._seen:
            self._seen[id(value)] = value, "itself"
            self._depth += 1
            self._seen[id(value)] = value, digest(list(map(self._read, self._parts(value))))
            self._depth -= 1
        return self._seen[id(value)][1]

    def _parts(self, value: Any) -> list[Any]:
        kind = type(value)
        if issubclass(kind, _WITHOUT_CONTENT):
            return [kind]
        if issubclass(kind, Generator):
            self.stateful.append(value)
            return [kind, generator_state(value) if self._states else seed_of(value)]
        if home(kind) == "numba.core.registry":
            self.stateful.append(value)
        if self._depth <= DEEPEST:
            with contextlib.suppress(Exception):
                return _contents(value)
        self.unreadable.append(kind)
        return [kind]

    def _definition(self, value: Any) -> Any:
        decorated = isinstance(value, FunctionType) and hasattr(value, "__wrapped__")
        if decorated and (is_library(home(value)) or is_incidental(value)):
            options = _options(value)
            return self._read([value.__wrapped__, options] if options else value.__wrapped__)
        if type(value).__name__ == "JitClassType":
            return self._read([value.__bases__, vars(value)["class_type"].struct])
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


def _options(wrapper: Any) -> list[Any]:
    """What decides a wrapped function's result beside its code, such as a declared signature."""
    options = [getattr(wrapper, name) for name in _OPTIONS if hasattr(wrapper, name)]
    if hasattr(wrapper, "targetoptions"):  # checking indices changes no number
        options.append(wrapper.targetoptions | {"boundscheck": None})
    if not getattr(wrapper, "_can_compile", True):
        options += map(str, wrapper.nopython_signatures)
    return options + (wrapper.types if getattr(wrapper, "_frozen", False) else [])


def _contents(value: Any) -> list[Any]:
    """What a value is made of. It raises an error for a value that does not tell."""
    kind = type(value)
    if kind in (list, tuple):
        return [kind.__name__, *value]
    if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        array: Any = np.asarray(value)
        if names := array.dtype.names:  # padding between fields holds anything
            return [*names, *(array[name] for name in names)]
        content = xxhash.xxh3_128_hexdigest(np.ravel(array).view(np.uint8).data)
        return [kind.__name__, array.dtype.str, *array.shape, content, getattr(value, "mask", None)]
    if isinstance(value, set | frozenset):
        return ["set", *sorted(value, key=lambda item: Reader("").digest(item))]
    if isinstance(value, Mapping) and kind.__module__.startswith(("builtins", "numba.", "numpy.")):
        return ["dict", *(item for pair in value.items() for item in pair)]
    if kind.__module__.startswith("numba.core.types"):
        return [str(value)]
    if kind.__module__.startswith("pipeline.") and hasattr(value, "address"):
        return [kind, vars(value) | {"address": None}]  # of its own memory, for compiled code
    if (held := _held_by_callable(value)) is not None:
        return held
    if not (isinstance(value, MappingView) or kind.__module__.startswith(_NOT_PICKLED)):
        with contextlib.suppress(Exception):
            return _pickled_parts(value)
    return _unpicklable_parts(value)


def _held_by_callable(value: Any) -> list[Any] | None:
    """The code and the data behind a callable object, where pickling would give only its name."""
    match value:
        case MethodType():
            return [value.__func__, value.__self__]
        case property():
            return [value.fget, value.fset]
        case functools.cached_property():
            return [value.func]
        case functools.partial():
            return [value.func, value.args, value.keywords]
        case np.ufunc():  # one from `frompyfunc` refers to its function
            return [value.__name__, *filter(callable, gc.get_referents(value))]
        case ctypes.CDLL():
            return [file_digest(value._name) if os.path.isfile(value._name or "") else value._name]
        case ctypes._CFuncPtr():  # type: ignore[attr-defined]
            return [getattr(value, "__name__", None), value.restype, value.argtypes, value._objects]
    if is_library(type(value).__module__) and hasattr(value, "__wrapped__"):
        return [value.__wrapped__, *_options(value)]  # a class method, or a cached or jitted one
    return None


def _pickled_parts(value: Any) -> list[Any]:
    reducer = copyreg.dispatch_table.get(type(value))
    reduced = reducer(value) if reducer else value.__reduce_ex__(4)
    if not isinstance(reduced, str):
        return [list(part) if isinstance(part, Iterator) else part for part in reduced]
    module = getattr(value, "__module__", None)
    path = "" if is_library(module) else getattr(sys.modules.get(module or ""), "__file__", "")
    return [reduced, file_digest(path)] if path.endswith(".so") else [reduced]


def _unpicklable_parts(value: Any) -> list[Any]:
    match value:
        case Mapping():  # such as an HDF5 file
            return [dict(value.items()), getattr(value, "attrs", None)]
        case weakref.ref():
            return [value()]
        case contextvars.ContextVar():
            return [value.get(None)]
        case threading.local():
            return [vars(value)]
        case CodeType():
            return [syntax.bytecode(value)]
        case io.IOBase():  # what is written to, or closed, gives no numbers
            is_input = not value.closed and value.readable() and not value.writable()
            return [file_digest(value.name)] if is_input else [io.IOBase]  # type: ignore[attr-defined]
    if hasattr(value, "__array__"):
        return [np.asarray(value), getattr(value, "attrs", None)]
    return [*value] if isinstance(value, Collection) else [bytes(memoryview(value))]
