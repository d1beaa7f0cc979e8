"""Compiles each kernel once per machine, for all jobs.

Numba's own cache misses edits to a callee in another file, and two processes that add to one
index can swap entries. So each kernel and signature gets a folder of its own, named by a digest
of all the code in it, and a lock.
"""

import threading
from collections.abc import Callable
from typing import Any

import filelock
import numba
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys
from numba.extending import register_jitable

from pipeline.fingerprint import digest
from pipeline.kernels import compiled
from pipeline.kernels.backend import instructions  # noqa: F401  (registers on import)
from pipeline.kernels.backend.options import ENTRY, INLINED
from pipeline.kernels.backend.struct_types import describe, numba_type
from pipeline.kernels.cache_folder import cache_folder

_ENTRY_POINTS: dict[Any, Any] = {}
_LOCK = threading.Lock()


def entry_point(function: Callable[..., Any], code: str, arguments: tuple[Any, ...]) -> Any:
    """The compiled form of `function` for arguments like these."""
    descriptions = tuple(map(describe, arguments))
    if (function, descriptions) not in _ENTRY_POINTS:
        with _LOCK:
            if (function, descriptions) not in _ENTRY_POINTS:
                signature = tuple(map(numba_type, descriptions))
                _ENTRY_POINTS[function, descriptions] = _compile(function, code, signature)
    return _ENTRY_POINTS[function, descriptions].entry_point


def _compile(function: Callable[..., Any], code: str, signature: tuple[Any, ...]) -> Any:
    while compiled.UNREGISTERED:
        register_jitable(**INLINED)(compiled.UNREGISTERED.pop())
    key = digest(code, [kind.name for kind in signature], numba.__version__)
    folder = cache_folder(f"{function.__name__}-{key}")
    folder.mkdir(parents=True, exist_ok=True)
    settings: Any = numba.config
    usual, settings.CACHE_DIR = settings.CACHE_DIR, str(folder)
    try:
        dispatcher = numba.njit(cache=True, nogil=True, **ENTRY)(function)
    finally:
        settings.CACHE_DIR = usual
    with filelock.FileLock(folder / "lock"):
        return _load(dispatcher, signature) or _build(dispatcher, signature)


@global_compiler_lock
def _build(dispatcher: Any, signature: tuple[Any, ...]) -> Any:
    dispatcher.compile(signature)
    result = dispatcher.overloads[signature]
    for constants in result._find_referenced_environments():
        result.codegen.set_env(constants.env_name, constants)
    return result


@global_compiler_lock
def _load(dispatcher: Any, signature: tuple[Any, ...]) -> Any:
    """Numba's public way first imports all that it can compile, SciPy included: a third of a second."""
    rtsys.initialize(dispatcher.targetctx)
    return dispatcher._cache._load_overload(signature, dispatcher.targetctx)
