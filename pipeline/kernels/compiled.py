"""Marks for code that runs compiled. All of it is also plain Python, and none may allocate."""

import contextlib
import contextvars
import functools
import inspect
import threading
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, TypeVar, cast

import numpy as np

from pipeline.core import tracebacks
from pipeline.core.libraries import follow
from pipeline.kernels import backend

__incidental__ = True

Function = TypeVar("Function", bound=Callable[..., Any])

UNREGISTERED: list[Callable[..., Any]] = []
WATCHERS: list[Callable[[str], contextlib.AbstractContextManager[Any]]] = []
"""Each is entered with a kernel's name while it compiles, here or in a process that we wait for."""
_INTERPRETED = contextvars.ContextVar("interpreted", default=False)


class Struct:
    """An object that compiled code can use, methods included.

    Compiled code sees the attributes that hold numbers, lanes, arrays, rows, random generators,
    other structs or tuples of these, and the class's numeric constants. It can change what is
    inside an array or rows, but cannot assign to an attribute.
    """

    def __init_subclass__(cls) -> None:
        follow(cls.__module__)


tracebacks.ROOTS.append(Struct)


class Constant(int):
    """A struct's attribute that is compiled in, so loops over it unroll. Each value recompiles."""


class CallbackFailed(Exception):
    """Carries no detail out of compiled code; the cause waits in `causes`, by thread."""

    causes: ClassVar[dict[int, BaseException]] = {}


def compiled(function: Function) -> Function:
    """Make a function callable from compiled code."""
    follow(function.__module__)
    UNREGISTERED.append(function)
    return function


def kernel(function: Function) -> Function:
    """Make a function an entry to compiled code: it releases the GIL and is cached on disk."""

    vars(function)["compiler"] = backend.NUMERIC  # for its fingerprint

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        try:
            if is_interpreted():
                with np.errstate(all="ignore"):  # overflow is divergence, which is data
                    return function(*arguments)
            from pipeline.kernels.backend import cache

            return cache.call(function, arguments)
        except CallbackFailed:
            raise CallbackFailed.causes.pop(threading.get_ident()) from None

    return cast(Function, call)


def any_width(function: Function) -> Function:
    """Mark a kernel whose results must be the same at every width: a float is treated as one lane."""
    vars(function)["any_width"] = True
    return function


def compiles(entry: Callable[..., Any], *arguments: Any) -> bool:
    """Whether a kernel can be compiled for arguments like these. The answer is cached on disk."""
    from pipeline.kernels.backend import cache

    return cache.compiles(inspect.unwrap(entry), arguments)


@contextlib.contextmanager
def interpreted(active: bool = True) -> Iterator[None]:
    """Run kernels as plain Python, with one lane, so that print and pdb work."""
    token = _INTERPRETED.set(active)
    try:
        yield
    finally:
        _INTERPRETED.reset(token)


def is_interpreted() -> bool:
    return _INTERPRETED.get()
