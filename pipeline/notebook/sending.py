"""Sends a notebook's experiments to worker processes, with all that they need from this one.

What a file defines is imported there, and checked against what this process holds. What the
notebook or the main script defines cannot be imported, so cloudpickle copies its code and values.
"""

import functools
import linecache
import marshal
import os
import pickle
import sys
import traceback
import typing
from collections.abc import Sequence
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import cloudpickle
import gymnasium

from pipeline.component import Component
from pipeline.core import definitions, fingerprint, plugins, tracebacks
from pipeline.core.values import home
from pipeline.environments.adapter import making, prototypes
from pipeline.experience.formats import in_memory
from pipeline.experiments.base import Experiment
from pipeline.kernels.compiled import compiled


class NotSent(Exception):
    """Another process cannot be given the same experiments. The message says why."""


class _Package(NamedTuple):
    experiments: list[tuple[str, int, dict[str, Any]]]
    """The name, seed and config of each."""
    imported: list[Any]
    """The user's functions, classes and modules that are found by name."""
    parts: dict[str, str]
    """The pieces of their fingerprints."""
    copied: list[Any]
    """The user's other functions and classes."""
    annotations: dict[type, dict[str, Any]]
    """The copied components' annotations, with any that were written as text resolved."""
    lines: dict[str, list[str]]
    """The source of the user's functions, by file name. A notebook's cell has no file on disk."""
    script: str | None
    """The main script's file, where an agent's `inputs` start."""
    ids: dict[str, Any]
    """Entries of Gymnasium's registry."""
    held: Sequence[Any]
    """The tables and environment objects that the configs have names for."""


class _Pickler(cloudpickle.Pickler):
    """Keeps the file names in code, which cloudpickle drops, and by which an error is traced."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            return marshal.loads, (marshal.dumps(value),)
        return super().reducer_override(value)


def write(path: Path, experiments: list[Experiment], held: Sequence[Any]) -> None:
    """Store the experiments for `read`, or raise NotSent."""
    snapshot = fingerprint.current
    code = [one for experiment in experiments for one in experiment.components.values()]
    code += [one.layers() for one in held if isinstance(one, prototypes.Prototype)]
    users = [one for one, node in snapshot.reach(*code) if node.is_users]
    imported = list(filter(_is_importable, users))
    for name in _being_imported().intersection(map(home, imported)):
        raise NotSent(
            f"importing {name} would train them again; put the call of `pipeline.run` under "
            '`if __name__ == "__main__":`'
        )
    with_imports = {id(one) for one, _ in snapshot.reach(*imported)}
    copied = [one for one in users if id(one) not in with_imports]
    functions = [one for one in users if isinstance(one, FunctionType)]
    ids = {getattr(one.source.environment, "id", "") for one in experiments}
    ids -= {"", *prototypes.HELD}
    package = _Package(
        [(one.name, one.seed, one.config) for one in experiments],
        imported,
        snapshot.parts(imported),
        copied,
        {one: _annotations(one) for one in copied if _is_component(one)},
        {file: linecache.getlines(file) for file in {f.__code__.co_filename for f in functions}},
        getattr(sys.modules["__main__"], "__file__", None),
        _registrations(ids, functions),
        held,
    )
    homes = {getattr(sys.modules.get(home(one) or ""), "__file__", None) for one in users}
    try:
        with open(path, "wb") as file:
            pickle.dump(([one for one in plugins.files() if one in homes], ids), file)
            _Pickler(file).dump(package)
    except Exception as error:
        raise NotSent(f"a value that it uses cannot be pickled ({error})") from error


def read(path: Path) -> list[Experiment]:
    """In a worker: the experiments that `write` stored. It raises NotSent if they would differ."""
    return _unpacked(path)[0]


@functools.cache
def _unpacked(path: Path) -> tuple[list[Experiment], _Package]:
    """The cache also keeps the package's `held` alive."""
    try:
        with open(path, "rb") as file:
            files, ids = pickle.load(file)
            plugins.load(files)
            for id in ids:
                making.register(id)
            package: _Package = pickle.load(file)
    except Exception as error:
        raise NotSent(f"another process cannot load it ({error})") from None
    _install(package)
    fingerprint.refresh()
    for label, _ in sorted(
        package.parts.items() ^ fingerprint.current.parts(package.imported).items()
    ):
        raise NotSent(f"{label} is not as a new import of that file gives it")
    return [Experiment(*arguments) for arguments in package.experiments], package


def _install(package: _Package) -> None:
    """Do what defining the copied code did, since unpickling runs no decorator or class statement."""
    main = vars(sys.modules["__main__"])
    main.update({"__file__": package.script} if package.script else {})
    for definition in package.copied:
        if home(definition) == "__main__" and "." not in definition.__qualname__:
            main[definition.__qualname__] = definition  # so that a model can be pickled by name
        if isinstance(definition, FunctionType):
            compiled(definition)
    for owner, annotations in package.annotations.items():
        owner.__annotations__ = annotations
    for owner in [*package.copied, *package.imported]:
        if _is_component(owner) and "name" in vars(owner):
            owner.registered()[owner.name] = owner
    tracebacks.FILES.update(package.lines)
    for file, lines in package.lines.items():
        if not os.path.isfile(file):
            linecache.cache[file] = 0, None, lines, file
    gymnasium.registry.update(package.ids)
    for one in package.held:
        if isinstance(one, prototypes.Prototype):
            prototypes.HELD[one.id] = one
        else:
            in_memory.HELD[one.name] = one


def _registrations(ids: set[str], functions: list[FunctionType]) -> dict[str, Any]:
    """The specs of these ids, of any that the functions name, and all that unpickle with no import."""
    named = {making.registration(id).id for id in ids}.union(*map(definitions.texts, functions))
    return {
        id: spec
        for id, spec in gymnasium.registry.items()
        if id in named or isinstance(spec.entry_point, str)
    }


def _is_importable(definition: Any) -> bool:
    """Whether pickling gives only its name."""
    if isinstance(definition, ModuleType):
        return True
    found: Any = sys.modules.get(definition.__module__)
    for name in definition.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is definition and definition.__module__ != "__main__"


def _being_imported() -> set[str]:
    """The modules whose top-level code has led to this call."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    return {f.f_globals.get("__name__", "") for f in frames if f.f_code.co_name == "<module>"}


def _is_component(definition: Any) -> bool:
    return isinstance(definition, type) and issubclass(definition, Component)


def _annotations(owner: type) -> dict[str, Any]:
    hints = typing.get_type_hints(owner, include_extras=True)
    return {name: hints[name] for name in owner.__annotations__}
