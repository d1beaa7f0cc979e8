"""Marks for code that runs compiled. All of it is also plain Python, and none may allocate."""

import functools
import threading
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar, cast

from pipeline.fingerprint import code_digest, digest

Function = TypeVar("Function", bound=Callable[..., Any])

UNREGISTERED: list[Callable[..., Any]] = []


class Struct:
    """An object that compiled code can use, methods included.

    Compiled code sees the attributes that hold numbers, lanes, arrays, rows, random generators,
    other structs or tuples of these, and the class's numeric constants. It can change what is
    inside an array or rows, but cannot assign to an attribute.
    """

    code: ClassVar[str] = ""
    """Digest of the class's source and all beneath it, as it was when imported."""

    def __init_subclass__(cls) -> None:
        cls.code = digest(code_digest(cls), [getattr(base, "code", "") for base in cls.__bases__])


class Constant(int):
    """A struct's attribute that is compiled in, so loops over it unroll. Each value recompiles."""


class CallbackFailed(Exception):
    """Carries no detail out of compiled code; the cause waits in `causes`, by thread."""

    causes: ClassVar[dict[int, BaseException]] = {}


def compiled(function: Function) -> Function:
    """Make a function callable from compiled code."""
    UNREGISTERED.append(function)
    return function


def kernel(function: Function) -> Function:
    """Make a function an entry to compiled code: it releases the GIL and is cached on disk."""
    code = code_digest(function)

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        from pipeline.kernels.backend import cache

        try:
            return cache.entry_point(function, code, arguments)(*arguments)
        except CallbackFailed:
            raise CallbackFailed.causes.pop(threading.get_ident()) from None

    return cast(Function, call)
