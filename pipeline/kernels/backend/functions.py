"""Compiled functions, each kept on disk by itself, so that an edit recompiles only what it changes.

A function is compiled once for each combination of argument types. It is kept as LLVM bitcode that
only names the functions it calls; those are linked in, and inlined, when a kernel is assembled.
"""

import contextlib
import functools
import pickle
import re
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numba
import numpy as np
from llvmlite import binding
from numba import types
from numba.core import codegen, imputils, serialize
from numba.core.environment import lookup_environment
from numba.core.errors import TypingError
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

from pipeline.core import fingerprint, sources
from pipeline.core.cache_folder import cache_folder, read_cached, write_cached
from pipeline.core.digests import digest
from pipeline.core.libraries import is_users
from pipeline.kernels.backend import WHOLE, passes

snapshot = fingerprint.Snapshot()
"""The code and values as they are while the present kernel compiles."""

_THIS_PROCESS = uuid.uuid4().hex
_KNOWN: dict[str, "Function"] = {}
_REFUSED: dict[str, Exception] = {}


@dataclass(eq=False)
class Function:
    """To Numba it also serves as a library, which can be linked into one of its own."""

    key: str
    title: str
    result: Any
    """The Numba type that it returns."""
    bitcode: bytes
    callees: list[str]
    """Their keys."""
    environments: list[Any]
    """Numba's holders of Python objects, which code that prints needs."""

    _reload_init = ()

    def descriptor(self, arguments: tuple[Any, ...]) -> Any:
        return passes.describe_function(self.key, self.title, arguments, self.result)

    def call(self, context: Any, builder: Any, signature: Any, values: Any) -> Any:
        """Emit a call of it."""
        context.active_code_library.add_linking_library(self)
        emit = imputils.user_function(self.descriptor(signature.args), ())
        return emit(context, builder, signature, values)

    def reach(self) -> list["Function"]:
        """It, and all that it calls at any depth."""
        keys = [self.key]
        for key in keys:
            keys += [callee for callee in _KNOWN[key].callees if callee not in keys]
        return [_KNOWN[key] for key in keys]

    def _ensure_finalized(self) -> None:
        pass

    def _get_module_for_linking(self) -> Any:
        module, *others = (binding.parse_bitcode(one.bitcode) for one in self.reach())
        for other in others:
            module.link_in(other)
        for function in module.functions:
            if not function.is_declaration and function.linkage == binding.Linkage.external:
                function.linkage = "linkonce_odr"
        return module


@functools.cache
def machine() -> str:
    """A digest of all that shapes compiled code, besides the code and its arguments."""
    processor = cpu_target.target_context.codegen().magic_tuple()
    return digest(WHOLE, numba.__version__, np.__version__, binding.llvm_version_info, processor)


def find(function: Any, arguments: tuple[Any, ...], checked: bool, typing: Any) -> Function:
    """The function for these argument types: from memory, from the disk, or compiled now."""
    code, flags = snapshot.fingerprint(function, messages=True), vars(passes.kernel_is)
    spelled = str(list(map(_spelled, arguments)))
    name = re.sub(r"\W", "", function.__name__, flags=re.ASCII)
    key = f"{name}_{digest(code, spelled, checked, flags, machine())}"
    if key in _REFUSED:
        raise _REFUSED[key]
    if not _load(key):
        with _remembering_refusal(key, function):
            library = _Library(cpu_target.target_context.codegen(), key)
            result = passes.lower(function, arguments, key, typing, library, checked).restype
        _KNOWN[key] = made = library.function(key, function.__qualname__, result)
        if _THIS_PROCESS not in spelled + _spelled(result) and not library.has_addresses:
            store(key, "function", made)
    return _KNOWN[key]


def store(key: str, kind: str, value: Any) -> None:
    write_cached(path_of(key, kind), serialize.dumps(value))


def stored(key: str, kind: str) -> Any:
    """What `store` was given, or None. It may refer to a plugin that is no longer loaded."""
    with contextlib.suppress(ImportError, AttributeError):
        return (content := read_cached(path_of(key, kind))) and pickle.loads(content)
    return None


def path_of(key: str, kind: str) -> Path:
    return cache_folder(f"{kind}s-{sources.PYTHON}") / f"{key}.{kind}"


def forget_refusals() -> None:
    """A refusal names lines, which an edit can move without changing a key."""
    _REFUSED.clear()


@contextlib.contextmanager
def _remembering_refusal(key: str, function: Any) -> Iterator[None]:
    """Inference retries a failed call at every level, which would take exponential time."""
    _REFUSED[key] = TypingError(f"Cannot compile {function.__name__}, which calls itself")
    try:
        yield
    except Exception as error:
        _REFUSED[key] = error
        raise
    del _REFUSED[key]


def _load(key: str) -> bool:
    if key not in _KNOWN and (found := stored(key, "function")) and all(map(_load, found.callees)):
        _KNOWN[key] = found
    return key in _KNOWN


def _spelled(kind: Any) -> str:
    """A type as a text that tells it from all others. Some are told apart in this process only."""
    if isinstance(kind, types.BaseNamedTuple) and not is_users(kind.instance_class):
        return f"{kind.instance_class.__name__}{kind.fields}{list(map(_spelled, kind))}"
    if isinstance(kind, types.BaseAnonymousTuple):
        return f"{type(kind).__name__}{list(map(_spelled, kind))}"
    plain = types.Number | types.Boolean | types.NoneType | types.Array | types.UnicodeType
    if isinstance(kind, plain) or type(kind).__module__.startswith("pipeline."):
        return kind.name
    return f"{_THIS_PROCESS}-{kind._code}"


class _Library(codegen.JITCodeLibrary):
    """Collects one function's code. Numba's own helpers are copied in, and ours only named."""

    has_addresses = False
    """Whether it holds the address of a large constant array, which is only valid in this process."""

    def _optimize_functions(self, module: Any) -> None:
        """Numba sets up its passes for mere declarations too."""
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                manager, builder = self._codegen._function_pass_manager()
                manager.run(function, builder)

    def function(self, key: str, title: str, result: Any) -> Function:
        module, used = self._final_module, self._linking_libraries
        own = {function.name for function in module.functions if not function.is_declaration}
        for library in dict.fromkeys(one for one in used if isinstance(one, codegen.CodeLibrary)):
            if library is not rtsys.library:
                module.link_in(library._get_module_for_linking(), preserve=True)
        # Numba numbers its helpers in each process, so one name may mean two things on the disk.
        for function in module.functions:
            if not function.is_declaration and (
                function.name not in own or key not in function.name
            ):
                function.linkage = "internal"
        names = [variable.name for variable in module.global_variables]
        self.has_addresses = any(name.startswith("numba.dynamic.globals") for name in names)
        environments = list(filter(None, map(lookup_environment, names)))
        text = str(module) if environments else ""
        environments = [one for one in environments if text.count(one.env_name) > 1]
        callees = list(dict.fromkeys(one.key for one in used if isinstance(one, Function)))
        return Function(key, title, result, module.as_bitcode(), callees, environments)
