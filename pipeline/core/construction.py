"""Digests what building users' components produces, whichever way the numbers got there.

A fingerprint follows code, and cannot see the file, the variable or the generator that `setup`
reads. So the components are built on trial, and their attributes and the files that they opened
are digested. Those are part of each result's key, beside the fingerprints.
"""

import contextlib
import contextvars
import os
import pickle
import random
import re
import sys
import time
import weakref
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from types import FrameType, FunctionType
from typing import Any, NamedTuple

import numpy as np

from pipeline.core import definitions, fingerprint, jitted, opened_files, sources, tracebacks
from pipeline.core.digests import digest, file_digest
from pipeline.core.libraries import is_users
from pipeline.core.values import Generator, Reader, generator_state, home, is_constant, seed_of
from pipeline.errors import UserError

__incidental__ = True

Record = dict[str, str | None]
"""Digests under labels for people. None marks what differs each time and changes no number."""

FILE = "the file "
"""How the label of a file begins."""
BUILDS, SECONDS = 12, 0.02
"""How many trial builds to compare at most, and how long to go on after the second."""

_OF_A_JOB = re.compile(
    r".+_(NUM_THREADS|VISIBLE_DEVICES)|SLURM_(?!ARRAY_).+|PJRT_NPROC|PYTHONPATH|TMPDIR|HOSTNAME"
)
"""Variables that say where a job runs and with what. The scheduler sets them after the plan is made."""
_ENGINE_MODELS = (".xml", ".urdf", ".mjb")
_OPENED_IN_C = (
    ".h5", ".hdf5", ".nc", ".parquet", ".feather", ".arrow", ".duckdb", ".safetensors", ".onnx",
    *_ENGINE_MODELS,
)  # fmt: skip
"""A file of these kinds counts if the code or a component so much as holds its name."""
_MADE = contextvars.ContextVar[list[Any] | None]("made", default=None)
_READ_IN: "weakref.WeakKeyDictionary[Any, fingerprint.Snapshot]" = weakref.WeakKeyDictionary()
_COUNTED_FILES: set[str] = set()
_PASSED: dict[str, Record] = {}
_LATEST: "weakref.WeakKeyDictionary[Any, str]" = weakref.WeakKeyDictionary()


class Built(NamedTuple):
    """What a trial build says of itself, beside the users' components that it made."""

    given: list[Any]
    """Objects that those may refer to, and that count elsewhere."""
    shown: Mapping[str, Any] = {}
    """More values that count, by label, unless they differ from one build to the next."""


def announce(component: Any) -> None:
    """Every user's component calls this as it is made."""
    prepare(type(component))
    if (made := _MADE.get()) is not None:
        made.append(component)


def prepare(definition: Any) -> None:
    """Read a class or function before its use: what it then does to its own values is no edit."""
    if _READ_IN.get(definition) is not fingerprint.current:
        jitted.recompile_edited(definition)
        _READ_IN[definition] = fingerprint.current


def version(owner: type) -> Any:
    """A key for caching what a component builds. A trial build never finds a user's in the cache."""
    if is_users(owner) and _MADE.get() is not None:
        return object()
    return fingerprint.fingerprint(owner), _LATEST.get(owner)


class Construction:
    """One way of building some components, which `build` performs and `code` is the code of.

    `key` stands for the code and the parameters. If `in_python`, the components' methods are not
    compiled, and so can use any attribute at all. With `counts_names`, the `files_named` count. An
    agent may write those, so its cells find out which of them are inputs.
    """

    def __init__(
        self, key: str, code: list[Any], build: Callable[[], Built], in_python: bool = False,
        counts_names: bool = True,
    ) -> None:  # fmt: skip
        self.key, self.build = key, build
        self.in_python, self.counts_names = in_python, counts_names
        self.reached = fingerprint.current.reach(*code)
        self.users = [one for one, node in self.reached if node.is_users]
        self._attributes: dict[str, tuple[type, str]] = {}

    def record(self, passed: MutableMapping[str, Any]) -> Record:
        """Refuses what is built differently each time. `passed` keeps records, to save builds."""
        for definition, node in self.reached if self.in_python else ():
            # No trial runs these methods, so holding such a generator must count as drawing.
            for label in _seeded_generators(node) if definition.__name__ != "setup" else ():
                raise self._shared_generator(label)
        first = self._trial()
        known = passed.get(self.key) or _PASSED.get(self.key)
        if not (known and known.keys() == first.keys() and not changes(known, first)):
            known = self._repeated()
        passed[self.key] = _PASSED[self.key] = known
        _LATEST.update(dict.fromkeys(self.users, digest(known)))
        return known

    def changes_since(self, record: Record) -> list[str]:
        """The labels of what a new build gives otherwise."""
        return changes(record, self._trial()) and changes(record, self._repeated())

    def _repeated(self) -> Record:
        """An earlier build has filled the user's caches, so these all do the same work."""
        with _repeatable():
            began, record, states = time.monotonic(), self._trial(), self._generator_states()
            for _ in range(BUILDS - 1):
                other = self._trial()
                for label, state in self._generator_states().items():
                    if state != states[label]:
                        raise self._shared_generator(label)
                for label in {label for label, _ in record.items() ^ other.items()}:
                    self._check_unused(label)
                    record[label] = None
                if time.monotonic() - began > SECONDS:
                    break
        return dict(sorted(record.items()))

    def _trial(self) -> Record:
        made: list[Any] = []
        paths: set[str] = set()
        token = _MADE.set(made)
        try:
            with opened_files.reported_to(lambda path, _: paths.add(path)):
                built = self.build()
        finally:
            _MADE.reset(token)
        found, texts = list[tuple[str, str]](), set[str]()
        for label, value in [*built.shown.items(), *_constants(self.users), *self._variables()]:
            found.append((label, _digest(value, Reader(os.getcwd(), True, built.given), texts)))
        for component in made:
            found += self._fields(component, built.given, texts)
        paths.update(_files_named(self.users, texts) if self.counts_names else ())
        _COUNTED_FILES.update(paths)
        found += [(FILE + os.path.basename(p), file_digest(p)) for p in paths if os.path.isfile(p)]
        labelled: dict[str, list[str]] = {}
        for label, value in found:
            labelled.setdefault(label, []).append(value)
        return {label: digest(sorted(values)) for label, values in labelled.items()}

    def _fields(
        self, component: Any, given: list[Any], texts: set[str]
    ) -> Iterator[tuple[str, str]]:
        owner = type(component)
        folder = os.path.dirname(getattr(sys.modules.get(owner.__module__), "__file__", None) or "")
        folder = os.getcwd() if f"{folder}/".startswith(os.getcwd() + "/") else folder
        for name, value in definitions.attributes_of(component):
            reader, label = Reader(folder, True, [*given, component]), f"{owner.__name__}.{name}"
            self._attributes[label] = owner, name
            yield label, _digest(value, reader, texts)
            if self.in_python and reader.unreadable and self._is_read(name):
                message = definitions.why_unreadable(f"`self.{name}`", name, reader.unreadable[0])
                raise tracebacks.mistake_in(owner, message, "setup")

    def _variables(self) -> Iterator[tuple[str, str]]:
        """The environment variables that the code names, and may read after it was built."""
        for function in self.users:
            if isinstance(function, FunctionType) and function.__name__ != "setup":
                for name in definitions.texts(function, {"environ", "getenv"}):
                    if name.isidentifier() and name in os.environ and not _OF_A_JOB.fullmatch(name):
                        yield f"the variable {name}", os.environ[name]

    def _generator_states(self) -> dict[str, bytes]:
        """Of the generators that outlive a component. One that a build seeds ends the same way."""
        shared = {"numpy.random": vars(np.random.mtrand)["_rand"], "random": vars(random)["_inst"]}
        for _, node in self.reached:
            shared |= _seeded_generators(node)
        return {label: pickle.dumps(generator_state(one)) for label, one in shared.items()}

    def _shared_generator(self, label: str) -> UserError:
        names = sorted({one.__name__ for one in self.users if isinstance(one, type)})
        return UserError(
            f"{' or '.join(names) or 'this'} comes out differently each time, as it draws from "
            f"{label}, which all cells share. Draw into a constant at the top of the file, or make "
            "a generator with a fixed seed in `setup`. A Gymnasium environment has `self.np_random`"
        )

    def _is_read(self, attribute: str) -> bool:
        functions = (one for one, _ in self.reached if isinstance(one, FunctionType))
        return any(
            not {attribute, "__dict__"}.isdisjoint(outline.attributes)
            or (is_users(one) and not {"getattr", "vars"}.isdisjoint(outline.globals))
            for one in functions
            if one.__name__ != "setup"
            for outline in [sources.outline(one.__code__)]
        )

    def _check_unused(self, label: str) -> None:
        """What differs between builds may be a time or a count, but then no method may read it."""
        if label in self._attributes and self._is_read(self._attributes[label][1]):
            owner, name = self._attributes[label]
            message = (
                f"`setup` gives another `self.{name}` each time, so cells would not be comparable. "
                "Give its random generators a fixed seed, and start its arrays with numpy.zeros"
            )
            raise tracebacks.mistake_in(owner, message, "setup")


def changes(before: Record, after: Record) -> list[str]:
    """The labels of what differs. Files and variables, which are the causes, come first."""
    labels = sorted(before | after, key=lambda label: (not label.startswith("the "), label))
    pairs = ((label, before.get(label, ""), after.get(label, "")) for label in labels)
    return [label for label, old, new in pairs if old != new and None not in (old, new)]


def refusing_other_files() -> contextlib.AbstractContextManager[None]:
    """For work that is stored: a file that no trial build opened is no part of its key."""

    def check(path: str, frame: FrameType) -> None:
        if path not in _COUNTED_FILES and opened_files.is_users(frame):
            message = (
                f"{os.path.basename(path)} is first opened here, after the run was planned, so an "
                "edit of it would go unseen. Read it in `setup`, in a Gymnasium environment's "
                "`__init__`, or into a constant at the top of the file"
            )
            raise tracebacks.at_line(frame.f_code.co_filename, frame.f_lineno, message)

    return opened_files.reported_to(check)


def files_named(component: Any) -> Iterator[str]:
    """The files that its code or attributes name, and that a library would open unseen."""
    users = [one for one, node in fingerprint.current.reach(type(component)) if node.is_users]
    reader = Reader(os.getcwd(), True, [component])
    for _, value in [*_constants(users), *definitions.attributes_of(component)]:
        reader.digest(value)
    return _files_named(users, reader.texts)


def _files_named(users: list[Any], held: set[str]) -> Iterator[str]:
    for function in users:
        for text in definitions.texts(function) if isinstance(function, FunctionType) else ():
            if text.endswith(_OPENED_IN_C):
                for folder in (os.getcwd(), os.path.dirname(function.__code__.co_filename)):
                    yield os.path.abspath(os.path.join(folder, text))
    for path in (os.path.abspath(text) for text in held if text.endswith(_OPENED_IN_C)):
        # A model that a constructor has written for its engine may have a new name each time.
        if not (path.endswith(_ENGINE_MODELS) and opened_files.was_written(path)):
            yield path


def _constants(users: list[Any]) -> Iterator[tuple[str, Any]]:
    """`setup` may also leave numbers in a module or a class, where compiled code finds them."""
    for definition in users:
        yield from (pair for pair in definitions.values(definition) if is_constant(pair[1]))


def _digest(value: Any, reader: Reader, texts: set[str]) -> str:
    """Adds the value's strings to `texts`.

    Our own classes count by name here. What they compute has a fingerprint of its own.
    """
    content = reader.digest(value)
    texts |= reader.texts
    linked = [
        one.__name__ if (home(one) or "").startswith("pipeline.") else fingerprint.fingerprint(one)
        for one in reader.links
    ]
    return digest(content, linked)


def _seeded_generators(node: definitions.Node) -> dict[str, Any]:
    held = (pair for pair in node.stateful if isinstance(pair[1], Generator))
    return {label: one for label, one in held if seed_of(one) is not None}


@contextlib.contextmanager
def _repeatable() -> Iterator[None]:
    """Removes two differences that would pass for a random build.

    Scratch space from `numpy.empty` holds anything, and BLAS rounds by its number of threads.
    """
    from threadpoolctl import threadpool_limits

    usual = {name: vars(np)[name] for name in ("empty", "empty_like")}
    vars(np).update(empty=np.zeros, empty_like=np.zeros_like)
    try:
        with threadpool_limits(1):
            yield
    finally:
        vars(np).update(usual)
