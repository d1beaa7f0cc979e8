"""Reads one function, class or module: its code, the values it holds, and the definitions it uses."""

import contextlib
import dataclasses
import importlib.util
import inspect
import operator
import os
from collections.abc import Iterator, Mapping
from pathlib import PurePath
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from pipeline.core import sources, syntax
from pipeline.core.libraries import is_library
from pipeline.core.syntax import Outline
from pipeline.core.values import Reader, home, is_constant, is_incidental

__incidental__ = True

_DYNAMIC = {"globals", "eval", "exec"}
"""With these, a function can read any name of its module."""
_PYTHONS_OWN = {
    "__name__", "__doc__", "__file__", "__cached__", "__loader__", "__spec__", "__package__",
    "__path__", "__builtins__", "__builtin__", "__annotations__", "__annotate__", "__all__",
    "__incidental__", "__warningregistry__", "__wrapped__", "__conditional_annotations__",
}  # fmt: skip
"""Names in a module that say where it lies and how it was loaded."""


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
    is_users: bool = False
    stateful: tuple[tuple[str, Any], ...] = ()
    """The random generators and Numba's functions among its values, each with its label."""
    unreadable: tuple[str, ...] = ()
    """A message for each value whose content is not in `parts`."""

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
    parts, messages = {}, ""
    if isinstance(definition, FunctionType):
        outline = sources.outline(definition.__code__)
        parts[f"{definition.__code__.co_qualname} in {_place(definition)}"] = outline.code
        messages = outline.messages
    reader, stateful, unreadable = Reader(os.path.dirname(_path(definition))), [], []
    for label, value in values(definition):
        # A label can come twice: a recursive function is also one of the values that it reads.
        parts[label] = parts.get(label, "") + reader.digest(value)
        stateful += [(label, one) for one in reader.stateful]
        name = label.rpartition(" in ")[0].rpartition(".")[2]
        unreadable += [why_unreadable(label, name, kind) for kind in reader.unreadable]
        reader.stateful, reader.unreadable = [], []
    if (home(definition) or "").startswith("pipeline."):
        namespace = getattr(definition, "__globals__", None) or vars(definition)
        return Node(parts, reader.links, messages, namespace, (*namespace.values(),))
    return Node(parts, reader.links, messages, None, (), True, (*stateful,), (*unreadable,))


def values(definition: Any) -> Iterator[tuple[str, Any]]:
    """The values that a function, class or module holds or reads now, under labels for people."""
    if isinstance(definition, FunctionType):
        named = _function_values(definition, sources.outline(definition.__code__))
    elif isinstance(definition, type):
        named = _class_values(definition)
    else:
        named = _public(vars(definition))
    place = _place(definition)
    return ((f"{name} in {place}", value) for name, value in named)


def attributes_of(instance: Any) -> Iterator[tuple[str, Any]]:
    """An object's own attributes, less those that its class declares incidental."""
    skipped = _incidental_members(type(instance))
    return (pair for pair in vars(instance).items() if pair[0] not in skipped)


def global_names(function: FunctionType) -> list[str]:
    """The names in its module that a function can read."""
    named, namespace = sources.outline(function.__code__).globals, function.__globals__
    return [n for n in (namespace if _DYNAMIC & named.keys() else named) if _is_read(n, namespace)]


def texts(function: FunctionType, beside: set[str] | None = None) -> list[str]:
    """The strings and paths that a function holds or reads, if it uses one of the names `beside`."""
    outline = sources.outline(function.__code__)
    if beside and beside.isdisjoint([*outline.globals, *outline.attributes]):
        return []
    held = [constant for code in syntax.nested(function.__code__) for constant in code.co_consts]
    held += [*map(function.__globals__.get, outline.globals), *(function.__defaults__ or ())]
    return sorted({str(text) for text in held if isinstance(text, str | PurePath)})


def why_unreadable(label: str, name: str, kind: type) -> str:
    return (
        f"{label} holds a {kind.__module__}.{kind.__name__}, whose content offtrace cannot read, "
        "so an edit of it would go unseen. Copy what you need from it into numbers or arrays. If it "
        f'cannot change a number, write __incidental__ = ("{name}",) in its module or class'
    )


def _place(definition: Any) -> str:
    path = _path(definition)
    return os.path.basename(path) if os.path.isfile(path) else "the notebook"


def _path(definition: Any) -> str:
    if isinstance(definition, FunctionType):
        return definition.__code__.co_filename
    with contextlib.suppress(TypeError, OSError):
        return inspect.getfile(definition)
    return ""


def _public(namespace: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    return ((name, namespace[name]) for name in sorted(namespace) if _is_read(name, namespace))


def _is_read(name: str, namespace: dict[str, Any]) -> bool:
    skipped = name in _PYTHONS_OWN or name in namespace.get("__incidental__", ())
    return name in namespace and not skipped


def _function_values(function: FunctionType, outline: Outline) -> Iterator[tuple[str, Any]]:
    code, namespace = function.__code__, function.__globals__
    if any(defaults := [function.__defaults__, function.__kwdefaults__]):
        yield f"a default of {code.co_qualname}", defaults
    for name, value in _public(vars(function)):
        if not name.startswith("__"):
            yield f"the {name} of {code.co_qualname}", value
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # not yet assigned
            yield name, cell.cell_contents
    for name in sorted(global_names(function)):
        value = namespace[name]
        if outline.globals.get(name) and isinstance(value, ModuleType):
            yield from _attributes(name, value, outline.attributes)
        else:
            yield name, value
    if not (home(function) or "").startswith("pipeline."):
        for name in texts(function, syntax.IMPORTERS):
            if all(map(str.isidentifier, name.split("."))):
                yield f"the module {name}", _imported(name, 0, None, namespace)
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
    skipped = _incidental_members(owner)
    members = {name: member for name, member in vars(owner).items() if _counts(owner, name, member)}
    if not owner.__module__.startswith("pipeline."):
        for name, member in members.items():
            if name not in skipped and isinstance(member, FunctionType):
                skipped -= set(sources.outline(member.__code__).attributes)
        skipped |= set(vars(owner).get("__incidental__", ()))
    yield f"the bases of {owner.__name__}", [b for b in owner.__bases__ if b is not object]
    if dataclasses.is_dataclass(owner):
        fields = [(f.name, f.default, f.default_factory) for f in dataclasses.fields(owner)]
        yield f"the fields of {owner.__name__}", fields
    for name in sorted(members.keys() - skipped):
        yield f"{owner.__name__}.{name}", members[name]
    yield f"the members of {owner.__name__}", sorted(members.keys() - skipped)


def _incidental_members(owner: type) -> set[str]:
    return {name for base in owner.__mro__ for name in vars(base).get("__incidental__", ())}


def _counts(owner: type, name: str, member: Any) -> bool:
    """Whether a member is the author's. What Python adds to a class differs between versions."""
    if not (name.startswith("__") and name.endswith("__")):
        return name != "_abc_impl"
    function = inspect.unwrap(member) if callable(member) or hasattr(member, "__func__") else None
    if name in ("__repr__", "__annotate_func__") or not isinstance(function, FunctionType):
        return callable(member) and name in ("__call__", "__init__")
    generated = dataclasses.is_dataclass(owner) or issubclass(owner, tuple)
    return not is_library(home(function)) and not (generated and _path(function) == "<string>")
