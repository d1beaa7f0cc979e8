"""Saves the values that users' code reads, and puts them back for a while.

A notebook goes on after `pipeline.run`: it gives constants new values, edits arrays and defines
classes again. What is computed for that result later must see all of them as they were.
"""

import contextlib
import copy
import os
import sys
import weakref
from collections.abc import Iterator, MutableMapping
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

import numpy as np

from pipeline.core import definitions, fingerprint, opened_files, sources, tracebacks
from pipeline.core.libraries import is_library
from pipeline.core.values import Reader, home
from pipeline.errors import UserError

__incidental__ = True

Place = tuple[Any, str]
"""A dict and a key, or any other object and the name of an attribute."""

AGAIN = "has changed since pipeline.run was called; put it back, or call pipeline.run again"
_ABSENT = object()
_UNCHANGING = (
    type(None), int, float, complex, str, bytes, type, ModuleType, FunctionType, CodeType, property,
    staticmethod, classmethod,
)  # fmt: skip


class _Copy:
    """A deep copy, which all results that saw the same content share."""

    shared: "weakref.WeakValueDictionary[Any, _Copy]" = weakref.WeakValueDictionary()

    def __init__(self, value: Any) -> None:
        self.value = _ABSENT
        with contextlib.suppress(Exception):
            self.value = copy.deepcopy(value)


class _Saved:
    """What one place held, with a copy if that could be changed in place."""

    def __init__(self, place: Place) -> None:
        self.place, self.value = place, _get(place)
        self.content, self.copy = _content(self.value), None
        if self.content:
            self.copy = _Copy.shared.get(self.content) or _Copy(self.value)
            _Copy.shared[self.content] = self.copy

    def as_it_was(self) -> Any:
        if not self.copy or _content(self.value) == self.content:
            return self.value
        if self.copy.value is _ABSENT:
            raise UserError(f"{self.place[1]} {AGAIN}")
        return copy.deepcopy(self.copy.value)


class SavedState:
    """All that `code` can read now, and what the other `places` hold.

    A data file cannot be put back, so one that was changed after `since_ns` is refused.
    """

    def __init__(self, code: list[Any], places: list[Place], since_ns: int) -> None:
        self._snapshot, self._since_ns = fingerprint.current, since_ns
        self._variables, self._folder = dict(os.environ), os.getcwd()
        users = [one for one, node in self._snapshot.reach(*code) if node.is_users]
        places = places + [place for definition in users for place in _places(definition)]
        distinct = {(id(holder), name): (holder, name) for holder, name in places}
        self._saved = [_Saved(place) for place in distinct.values() if _get(place) is not _ABSENT]
        self._watches_files, self.active = bool(users), False

    @contextlib.contextmanager
    def restored(self) -> Iterator[None]:
        """Meanwhile, values, environment variables and the working folder are as they were."""
        if self.active:
            yield
            return
        values = [saved.as_it_was() for saved in self._saved]
        with contextlib.ExitStack() as stack:
            stack.callback(_set_variables, dict(os.environ))
            _set_variables(self._variables)
            if os.path.isdir(self._folder):
                stack.enter_context(contextlib.chdir(self._folder))
            if self._watches_files:
                stack.enter_context(opened_files.reported_to(self._check_file))
            stack.enter_context(self._bound(values))
            yield
            # What the code does to its own values, such as adding to a list of calls, is no edit.
            for number, (saved, value) in enumerate(zip(self._saved, values, strict=True)):
                if value is saved.value and (_get(saved.place) is not value or saved.copy):
                    self._saved[number] = _Saved(saved.place)

    def rebound(self) -> contextlib.AbstractContextManager[None]:
        """A quick form of `restored` for code that is compiled already. It compares no content."""
        values = [saved.value for saved in self._saved]
        return contextlib.nullcontext() if self.active else self._bound(values)

    @contextlib.contextmanager
    def _bound(self, values: list[Any]) -> Iterator[None]:
        places, usual = [saved.place for saved in self._saved], fingerprint.current
        present = list(map(_get, places))
        try:
            list(map(_set, places, values))
            fingerprint.current, self.active = self._snapshot, True
            yield
        finally:
            fingerprint.current, self.active = usual, False
            for place, then, now in zip(places, values, present, strict=True):
                if then is not now:
                    _set(place, now)

    def _check_file(self, path: str, frame: FrameType) -> None:
        if os.stat(path).st_mtime_ns > self._since_ns and opened_files.is_users(frame):
            message = f"{os.path.basename(path)} {AGAIN}"
            raise tracebacks.at_line(frame.f_code.co_filename, frame.f_lineno, message)


def _places(definition: Any) -> Iterator[Place]:
    """Where a user's function, class or module finds its values, and where it is found itself."""
    name = home(definition) or ""
    yield sys.modules, name
    if isinstance(definition, ModuleType):
        yield from ((vars(definition), key) for key in vars(definition) if key[:2] != "__")
        return
    if _get(place := (vars(sys.modules.get(name, sys)), definition.__name__)) is definition:
        yield place
    members = (key for key in vars(definition) if key[:2] != "__" and key != "_abc_impl")
    yield from ((definition, key) for key in members)
    if isinstance(definition, FunctionType):
        yield from ((definition, key) for key in ("__code__", "__defaults__", "__kwdefaults__"))
        yield from ((cell, "cell_contents") for cell in definition.__closure__ or ())
        wanted = sources.outline(definition.__code__).attributes
        for key in definitions.global_names(definition):
            yield definition.__globals__, key
            yield from _attributes(definition.__globals__[key], wanted)
        for imported, _, names in sources.outline(definition.__code__).imports:
            yield sys.modules, imported
            yield from _attributes(sys.modules.get(imported), [*wanted, *(names or ())])


def _attributes(module: Any, wanted: list[str]) -> Iterator[Place]:
    if isinstance(module, ModuleType) and not is_library(module.__name__):
        ours = module.__name__.partition(".")[0] == "pipeline"
        for name in () if ours else vars(module).keys() & wanted:
            yield vars(module), name
            yield from _attributes(vars(module)[name], [one for one in wanted if one != name])


def _content(value: Any) -> tuple[Any, ...] | None:
    """What changes when the value is edited in place. None where it cannot be."""
    read_only = isinstance(value, np.memmap) and not value.flags.writeable
    if read_only or isinstance(value, _UNCHANGING):
        return None
    reader = Reader("", states=True)
    return reader.digest(value), *reader.links


def _get(place: Place) -> Any:
    holder, name = place
    if isinstance(holder, dict | type):
        return (vars(holder) if isinstance(holder, type) else holder).get(name, _ABSENT)
    try:
        return getattr(holder, name, _ABSENT)
    except ValueError:  # a variable of a closure that was deleted
        return _ABSENT


def _set(place: Place, value: Any) -> None:
    holder, name = place
    if _get(place) is value:
        return
    if isinstance(holder, MutableMapping):
        holder.pop(name) if value is _ABSENT else holder.update({name: value})
    else:
        delattr(holder, name) if value is _ABSENT else setattr(holder, name, value)


def _set_variables(variables: dict[str, str]) -> None:
    for name in os.environ.keys() - variables.keys():
        del os.environ[name]
    os.environ.update(variables.items() - os.environ.items())
