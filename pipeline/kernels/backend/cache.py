"""Compiles each kernel once per machine, for all jobs.

Numba's own cache goes by a file's path and time, and misses edits to callees and to the values
that they freeze. So each kernel is kept under the fingerprints of all the code in it, with a lock.
"""

import contextlib
import gc
import pickle
import threading
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import filelock
import numba
from numba.core import compiler, serialize
from numba.core.compiler_lock import global_compiler_lock
from numba.core.errors import NumbaError
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

from pipeline.core import fingerprint, sources
from pipeline.core.cache_folder import cache_folder
from pipeline.core.digests import digest
from pipeline.kernels.backend import WHOLE, calls, failures
from pipeline.kernels.backend import instructions as instructions  # registers on import
from pipeline.kernels.backend import metric_calls as metric_calls
from pipeline.kernels.backend.options import ENTRY
from pipeline.kernels.backend.struct_types import describe, numba_type
from pipeline.kernels.compiled import CallbackFailed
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
    if signature not in _BY_ARGUMENTS:
        failed = _path(_key(signature, fingerprint.current)).with_suffix(".failed")
        if failed.exists():
            return False
    try:
        _entry_point(signature)
    except (NumbaError, NotImplementedError) as error:
        _path(_key(signature, fingerprint.current)).with_suffix(".failed").write_text(str(error))
        return False
    return True


def _entry_point(signature: Any) -> Any:
    if _BY_ARGUMENTS.get(signature, [None])[0] is not fingerprint.current:
        with _LOCK:
            result = _find(signature, fingerprint.current) or _compile(signature)
            _BY_ARGUMENTS[signature] = fingerprint.current, result
    return _BY_ARGUMENTS[signature][1].entry_point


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

    processor = cpu_target.target_context.codegen().magic_tuple()
    key = digest(plain(signature), WHOLE, numba.__version__, processor)
    return f"{signature[0].__name__}-{key}"


@global_compiler_lock
def _find(signature: Any, snapshot: fingerprint.Snapshot) -> Any:
    """Numba's public way first imports all that it can compile, SciPy included: a third of a second."""
    key, context = _key(signature, snapshot), cpu_target.target_context
    if key not in _BY_KEY:
        with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
            stored = pickle.loads(_path(key).read_bytes())
            rtsys.initialize(context)
            _BY_KEY[key] = compiler.CompileResult._rebuild(context, *stored)
    return _BY_KEY.get(key)


def _compile(signature: Any) -> Any:
    """Compiling freezes the values of this moment, so it is filed under a snapshot of its own."""
    snapshot = fingerprint.Snapshot()
    path = _path(key := _key(signature, snapshot))
    path.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(path.with_suffix(".lock")):
        if not _find(signature, snapshot):
            _BY_KEY[key] = result = _build(*signature, snapshot)
            if not result.library.has_dynamic_globals:  # the address of a large array
                partial = path.with_suffix(f".{uuid.uuid4().hex}")
                partial.write_bytes(serialize.dumps(result._reduce()))
                partial.replace(path)
    return _BY_KEY[key]


def _path(key: str) -> Path:
    return cache_folder(f"kernels-{sources.PYTHON}") / f"{key}.kernel"


@global_compiler_lock
def _build(function: Any, descriptions: tuple[Any, ...], snapshot: fingerprint.Snapshot) -> Any:
    calls.prepare(function, snapshot, MetricLog in _classes(descriptions))
    types = tuple(map(numba_type, descriptions))
    dispatcher: Any = numba.njit(nogil=True, **ENTRY)(function)
    # Lanes are vectors already. LLVM's own vectoriser would only make these kernels longer.
    settings: Any = numba.config
    usual = settings.LOOP_VECTORIZE
    settings.LOOP_VECTORIZE = usual and not hasattr(function, "any_width")
    thresholds = gc.get_threshold()
    gc.set_threshold(200_000)  # at the usual 700, collecting takes a tenth of the time
    try:
        dispatcher.compile(types)
    finally:
        gc.set_threshold(*thresholds)
        settings.LOOP_VECTORIZE = usual
    result = dispatcher.overloads[types]
    for constants in result._find_referenced_environments():
        result.codegen.set_env(constants.env_name, constants)
    return result
