"""Compiles each kernel once per machine, for all jobs.

Numba's own cache goes by a file's path and time, and misses edits to callees and to the values
that they freeze. So each kernel is kept under the fingerprints of all the code in it, with a lock.
"""

import contextlib
import gc
import threading
from collections.abc import Callable, Iterator
from typing import Any

import filelock
from numba.core import codegen
from numba.core.compiler_lock import global_compiler_lock
from numba.core.environment import Environment
from numba.core.errors import NumbaError
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

from pipeline.core import fingerprint
from pipeline.core.digests import digest
from pipeline.core.libraries import is_users
from pipeline.kernels.backend import calls, failures, functions, passes
from pipeline.kernels.backend import instructions as instructions  # registers on import
from pipeline.kernels.backend import metric_calls as metric_calls
from pipeline.kernels.backend.struct_types import describe, numba_type
from pipeline.kernels.compiled import WATCHERS, CallbackFailed
from pipeline.kernels.metrics import MetricLog

_BY_ARGUMENTS: dict[Any, tuple[fingerprint.Snapshot, Any]] = {}
_BY_KEY: dict[str, Any] = {}
_LOCK = threading.Lock()


def call(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    """Run the compiled form of `function` for arguments like these."""
    signature = function, tuple(map(describe, arguments))
    entry_point = _entry_point(signature)
    try:
        return entry_point(*arguments)
    except Exception as error:
        mistake = failures.explain(error, list(_classes(signature)))
        if not mistake or isinstance(error, CallbackFailed):
            raise
    raise mistake


def compiles(function: Callable[..., Any], arguments: tuple[Any, ...]) -> bool:
    signature = function, tuple(map(describe, arguments))
    key = _key(signature, fingerprint.current)
    if key not in _BY_KEY and functions.stored(key, "refusal"):
        return False
    try:
        _entry_point(signature)
    except (NumbaError, NotImplementedError) as error:
        functions.store(key, "refusal", str(error))
        return False
    return True


def _entry_point(signature: Any) -> Any:
    if _BY_ARGUMENTS.get(signature, [None])[0] is not fingerprint.current:
        with _LOCK:
            found = _find(_key(signature, fingerprint.current)) or _compile(signature)
            _BY_ARGUMENTS[signature] = fingerprint.current, found
    return _BY_ARGUMENTS[signature][1]


def _classes(description: Any) -> Iterator[type]:
    if isinstance(description, type):
        yield description
    for part in description if isinstance(description, tuple) else ():
        yield from _classes(part)


def _key(signature: Any, snapshot: fingerprint.Snapshot) -> str:
    def plain(part: Any) -> Any:
        if isinstance(part, tuple):
            return list(map(plain, part))
        return snapshot.fingerprint(part, messages=True) if callable(part) else str(part)

    return f"{signature[0].__name__}_{digest(plain(signature), functions.machine())}"


@global_compiler_lock
def _find(key: str) -> Any:
    """Numba's public way first imports all that it can compile, SciPy included: a third of a second."""
    if key not in _BY_KEY and (stored := functions.stored(key, "kernel")):
        code, descriptor, environments = stored
        rtsys.initialize(cpu_target.target_context)
        library = cpu_target.target_context.codegen().unserialize_library(code)
        _BY_KEY[key] = _executable(library, descriptor, environments)
    return _BY_KEY.get(key)


def _compile(signature: Any) -> Any:
    """Compiling freezes the values of this moment, so it is filed under a snapshot of its own."""
    snapshot = fingerprint.Snapshot(fingerprint.current)
    key = _key(signature, snapshot)
    with contextlib.ExitStack() as stack:
        for watcher in WATCHERS:
            stack.enter_context(watcher(signature[0].__name__))
        with contextlib.suppress(OSError):  # a read-only cache has no locks
            stack.enter_context(filelock.FileLock(functions.path_of(key, "lock")))
        if not _find(key):
            stack.callback(gc.set_threshold, *gc.get_threshold())
            gc.set_threshold(200_000)  # at the usual 700, collecting takes a tenth of the time
            _BY_KEY[key] = _build(key, *signature, snapshot)
    return _BY_KEY[key]


@global_compiler_lock
def _build(key: str, function: Any, descriptions: Any, snapshot: fingerprint.Snapshot) -> Any:
    """Link a function with all that it calls, and give it an entry from Python."""
    calls.prepare(function, snapshot, MetricLog in _classes(descriptions))
    (_, target), arguments = passes.contexts(), tuple(map(numba_type, descriptions))
    compiled = calls.compile_function(function, arguments, is_users(function))
    descriptor = compiled.descriptor(arguments)
    library = _Kernel(target.codegen(), key)
    # Lanes are vectors already. LLVM's own vectoriser would only make these kernels longer.
    library.vectorizes = not hasattr(function, "any_width")
    library.enable_object_caching()
    with target.push_code_library(library):
        environment = Environment.from_fndesc(descriptor)
        target.create_cpython_wrapper(library, descriptor, environment, None, release_gil=True)
    library.add_linking_library(compiled)
    library.add_linking_library(rtsys.library)
    library.finalize()
    environments = [environment, *(one for part in compiled.reach() for one in part.environments)]
    if not library.has_dynamic_globals:  # the address of a large array
        # Only its names are needed, and struct types are slow to pickle.
        stored = library.serialize_using_object_code(), compiled.descriptor(()), environments
        functions.store(key, "kernel", stored)
    return _executable(library, descriptor, environments)


def _executable(library: Any, descriptor: Any, environments: list[Any]) -> Any:
    for environment in environments:
        library.codegen.set_env(environment.env_name, environment)
    return cpu_target.target_context.get_executable(library, descriptor, environments[0])


class _Kernel(codegen.JITCodeLibrary):
    """Optimised once, as a whole."""

    vectorizes = True

    def add_ir_module(self, entry: Any) -> None:
        """With the kernel inlined into its entry, the fields that it never reads cost nothing."""
        for block in (block for function in entry.functions for block in function.blocks):
            for instruction in block.instructions:
                getattr(instruction, "attributes", set()).discard("noinline")
        super().add_ir_module(entry)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        manager, builder = self._codegen._module_pass_manager(loop_vectorize=self.vectorizes)
        manager.run(self._final_module, builder)
