"""Fingerprints of code. They name results and compiled kernels, so that neither can go stale.

A fingerprint covers a class or function, and all that it can reach: bases, methods, the functions
that they call, and the present values of the constants, closures and defaults that they read. It
stops at libraries, which count by name.

What cannot change a number is declared with `__incidental__`: `True` for a whole module, or a tuple
of names in a module or a class. A class's tuple holds for its subclasses too.
"""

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
from pipeline.core.digests import digest
from pipeline.core.libraries import is_library
from pipeline.core.syntax import Outline
from pipeline.core.values import Reader, home, is_constant, is_incidental

__incidental__ = True

_DYNAMIC = {"globals", "eval", "exec"}
"""With these, a function can read any name of its module."""


class _Node(NamedTuple):
    """One function, class or module."""

    parts: dict[str, str]
    """Digests of its own code and values, under labels for people."""
    links: list[Any]
    """The definitions that those refer to."""
    messages: str = ""
    namespace: Mapping[str, Any] | None = None
    """Of this package's own code, which changes no constant in place; and what it `held`."""
    held: tuple[Any, ...] = ()

    def stands(self) -> bool:
        now = self.namespace
        return bool(
            now and len(now) == len(self.held) and all(map(operator.is_, now.values(), self.held))
        )


class Snapshot:
    """Reads each definition once, so its answers hold still while a program changes its values."""

    def __init__(self, earlier: "Snapshot | None" = None) -> None:
        """What `earlier` has read is reused, where it is this package's and was not replaced."""
        self._earlier = earlier._nodes if earlier else {}
        self._nodes: dict[int, tuple[Any, _Node]] = {}
        self._digests: dict[tuple[int, bool], str] = {}

    def fingerprint(self, definition: Any, messages: bool = False) -> str:
        """With `messages`, the texts of errors count too, as they do in compiled code."""
        if (key := (id(definition), messages)) not in self._digests:
            reached = self.reach(definition)
            numbers = {id(one): number for number, (one, _) in enumerate(reached)}
            graph = [
                [*node.parts.values(), [numbers[id(link)] for link in node.links]]
                + [node.messages] * messages
                for _, node in reached
            ]
            self._digests[key] = digest(graph)
        return self._digests[key]

    def parts(self, definitions: list[Any]) -> dict[str, str]:
        """The pieces of their fingerprints, such as "GAMMA in mine.py", to tell what has changed."""
        found: dict[str, set[str]] = {}
        for _, node in self.reach(*definitions):
            for label, value in node.parts.items():
                found.setdefault(label, set()).add(value)
        return {
            label: digest(sorted(values))[:8] for label, values in sorted(found.items()) if label
        }

    def reach(self, *definitions: Any) -> list[tuple[Any, _Node]]:
        """Each definition that these lead to, in an order that does not depend on its location."""
        found: dict[int, tuple[Any, _Node]] = {}
        waiting = list(definitions)
        while waiting:
            if (key := id(definition := waiting.pop())) not in found:
                if key not in self._nodes:
                    self._nodes[key] = definition, self._node(definition)
                found[key] = self._nodes[key]
                waiting += found[key][1].links
        return list(found.values())

    def _node(self, definition: Any) -> _Node:
        _, node = self._earlier.get(id(definition), (None, None))
        return node if node and node.stands() else _read(definition)


current = Snapshot()


def refresh() -> None:
    """Read all definitions again, since the user may have given their constants new values."""
    global current
    current = Snapshot(current)


def fingerprint(definition: Any) -> str:
    """Of a class, a function, or any value that holds some."""
    return current.fingerprint(definition)


def _read(definition: Any) -> _Node:
    own = isinstance(definition, FunctionType | type | ModuleType)
    if not own or is_library(home(definition)) or is_incidental(definition):
        reader = Reader("")
        return _Node({"": reader.digest(definition)}, reader.links)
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
    parts |= {f"{name} in {place}": reader.digest(value) for name, value in values}
    namespace = getattr(definition, "__globals__", None) or vars(definition)
    ours = (home(definition) or "").startswith("pipeline.")
    return _Node(parts, reader.links, messages, namespace if ours else None, (*namespace.values(),))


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
    """Of a library, only constants: its other attributes, such as `os.environ`, come and go."""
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
    """Not what Python itself adds to a class, which differs between its versions."""
    if not (name.startswith("__") and name.endswith("__")):
        return name != "_abc_impl"
    function = inspect.unwrap(member) if callable(member) or hasattr(member, "__func__") else None
    if name in ("__repr__", "__annotate_func__") or not isinstance(function, FunctionType):
        return callable(member) and name in ("__call__", "__init__")
    generated = dataclasses.is_dataclass(owner) or issubclass(owner, tuple)
    return not is_library(home(function)) and not (generated and _path(function) == "<string>")
