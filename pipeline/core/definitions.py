"""Reads one function, class or module: its code, the values it holds, and the definitions it uses."""

import contextlib
import dataclasses
import importlib.util
import inspect
import operator
import os
from collections.abc import Iterator, Mapping
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from pipeline.core import sources
from pipeline.core.libraries import is_library
from pipeline.core.syntax import Outline
from pipeline.core.values import Reader, home, is_constant, is_incidental

__incidental__ = True

_DYNAMIC = {"globals", "eval", "exec"}
"""With these, a function can read any name of its module."""


class Node(NamedTuple):
    """One function, class or module."""

    parts: dict[str, str]
    """Digests of its own code and values, under labels for people."""
    links: list[Any]
    """The definitions that those refer to."""
    messages: str = ""
    namespace: Mapping[str, Any] | None = None
    """Set for this package's own code, which changes no constant in place. `held` is its values."""
    held: tuple[Any, ...] = ()

    def stands(self) -> bool:
        """Whether this reading is still valid: nothing in the namespace has been replaced since."""
        now = self.namespace
        return bool(
            now and len(now) == len(self.held) and all(map(operator.is_, now.values(), self.held))
        )


def read(definition: Any) -> Node:
    own = isinstance(definition, FunctionType | type | ModuleType)
    if not own or is_library(home(definition)) or is_incidental(definition):
        reader = Reader("")
        return Node({"": reader.digest(definition)}, reader.links)
    parts, messages, path = {}, "", _path(definition)
    place = os.path.basename(path) if os.path.isfile(path) else "the notebook"
    if isinstance(definition, FunctionType):
        outline = sources.outline(definition.__code__)
        parts[f"{definition.__code__.co_qualname} in {place}"] = outline.code
        values, messages = _function_values(definition, outline), outline.messages
    elif isinstance(definition, type):
        values = _class_values(definition)
    else:
        values = _public(vars(definition))
    reader = Reader(os.path.dirname(path))
    for name, value in values:
        # A label can come twice: a recursive function is also one of the values that it reads.
        label = f"{name} in {place}"
        parts[label] = parts.get(label, "") + reader.digest(value)
    namespace = getattr(definition, "__globals__", None) or vars(definition)
    ours = (home(definition) or "").startswith("pipeline.")
    return Node(parts, reader.links, messages, namespace if ours else None, (*namespace.values(),))


def _path(definition: Any) -> str:
    if isinstance(definition, FunctionType):
        return definition.__code__.co_filename
    with contextlib.suppress(TypeError, OSError):
        return inspect.getfile(definition)
    return ""


def _public(namespace: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    return ((name, namespace[name]) for name in sorted(namespace) if _is_read(name, namespace))


def _is_read(name: str, namespace: dict[str, Any]) -> bool:
    skipped = name.startswith("__") or name in namespace.get("__incidental__", ())
    return name in namespace and not skipped


def _function_values(function: FunctionType, outline: Outline) -> Iterator[tuple[str, Any]]:
    code, namespace = function.__code__, function.__globals__
    if any(defaults := [function.__defaults__, function.__kwdefaults__]):
        yield f"a default of {code.co_qualname}", defaults
    for name, value in _public(vars(function)):
        yield f"the {name} of {code.co_qualname}", value
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # not yet assigned
            yield name, cell.cell_contents
    if _DYNAMIC & outline.globals.keys():
        yield from _public(namespace)
    for name, dotted in outline.globals.items():
        if _is_read(name, namespace):
            value = namespace[name]
            if dotted and isinstance(value, ModuleType):
                yield from _attributes(name, value, outline.attributes)
            else:
                yield name, value
    for number, (name, level, names) in enumerate(outline.imports):
        yield f"import {number} of {code.co_qualname}", _imported(name, level, names, namespace)


def _attributes(name: str, module: ModuleType, wanted: list[str]) -> Iterator[tuple[str, Any]]:
    """The `wanted` attributes of a module. Of a library only constants, since `os.environ` varies."""
    library = is_library(module.__name__)
    if library:
        yield name, module
    for attribute in () if is_incidental(module) else wanted:
        value = vars(module).get(attribute)
        if isinstance(value, ModuleType):
            if not library:
                others = [other for other in wanted if other != attribute]
                yield from _attributes(f"{name}.{attribute}", value, others)
        elif _is_read(attribute, vars(module)) and (is_constant(value) or not library):
            yield f"{name}.{attribute}", value


def _imported(name: str, level: int, names: list[str] | None, namespace: dict[str, Any]) -> Any:
    """What an import inside a function gives. A library is not imported for this."""
    if not level and is_library(name):
        return name
    try:
        full = importlib.util.resolve_name("." * level + name, namespace.get("__package__"))
        __import__(full, fromlist=names or ())
        module = importlib.import_module(full)
        return [getattr(module, member) for member in names] if names else module
    except Exception:  # the function will raise it, if it ever comes to this import
        return name


def _class_values(owner: type) -> Iterator[tuple[str, Any]]:
    skipped = {name for base in owner.__mro__ for name in vars(base).get("__incidental__", ())}
    members = {name: member for name, member in vars(owner).items() if _counts(owner, name, member)}
    if not owner.__module__.startswith("pipeline."):
        for name, member in members.items():
            if name not in skipped and isinstance(member, FunctionType):
                skipped -= set(sources.outline(member.__code__).attributes)
    yield f"the bases of {owner.__name__}", [b for b in owner.__bases__ if b is not object]
    if dataclasses.is_dataclass(owner):
        fields = [(f.name, f.default, f.default_factory) for f in dataclasses.fields(owner)]
        yield f"the fields of {owner.__name__}", fields
    for name in sorted(members.keys() - skipped):
        yield f"{owner.__name__}.{name}", (name, members[name])


def _counts(owner: type, name: str, member: Any) -> bool:
    """Whether a member is the author's. What Python adds to a class differs between versions."""
    if not (name.startswith("__") and name.endswith("__")):
        return name != "_abc_impl"
    function = inspect.unwrap(member) if callable(member) or hasattr(member, "__func__") else None
    if name in ("__repr__", "__annotate_func__") or not isinstance(function, FunctionType):
        return callable(member) and name in ("__call__", "__init__")
    generated = dataclasses.is_dataclass(owner) or issubclass(owner, tuple)
    return not is_library(home(function)) and not (generated and _path(function) == "<string>")
