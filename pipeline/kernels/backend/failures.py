"""Carries a failure's index, size and line out of compiled code, whose exceptions hold none."""

import ctypes
import inspect
import threading
from types import FunctionType
from typing import Any

from llvmlite import binding, ir
from numba.core import cgutils

from pipeline.core import fingerprint, sources, tracebacks
from pipeline.core.digests import digest
from pipeline.core.libraries import is_users
from pipeline.errors import UserError

_WHOLE = ir.IntType(64)
_NOTES: dict[tuple[int, int], tuple[int, int]] = {}
NUMBERS, PLACE = range(2)
"""What can be noted: the two numbers in a message, and a function with one of its statements."""


@ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 3)
def _keep(kind: int, first: int, second: int) -> None:
    _NOTES.setdefault((threading.get_ident(), kind), (first, second))  # the innermost comes first


binding.add_symbol("offtrace_note", ctypes.cast(_keep, ctypes.c_void_p).value)


def note(builder: Any, kind: int, first: Any, second: Any) -> None:
    prototype = ir.FunctionType(ir.VoidType(), [_WHOLE] * 3)
    function = cgutils.get_or_insert_function(builder.module, prototype, "offtrace_note")
    function.attributes.add("cold")
    builder.call(function, [_WHOLE(kind), first, second])


def note_place(builder: Any, function: Any, line: int) -> None:
    """By the statement's number, which no comment or blank line changes."""
    starts = sources.outline(function.__code__).statements
    statement = max(sum(start <= line for start in starts) - 1, 0)
    note(builder, PLACE, _WHOLE(_number(function)), _WHOLE(statement))


def _number(function: Any) -> int:
    code = function.__code__
    return int(digest(code.co_qualname, sources.outline(code).code), 16) >> 1


def explain(error: Exception, classes: list[type]) -> UserError | None:
    """The error that this thread's kernel has just raised, as a mistake at the user's line."""
    numbers, place = (_NOTES.pop((threading.get_ident(), kind), None) for kind in (NUMBERS, PLACE))
    message = f"{type(error).__name__}: {str(error).format(*numbers) if numbers else error}"
    for function, _ in fingerprint.Snapshot().reach(*classes) if place else ():
        if place and isinstance(function, FunctionType) and _number(function) == place[0]:
            line = sources.outline(function.__code__).statements[place[1]]
            return tracebacks.at_line(function.__code__.co_filename, line, message)
    # Otherwise built-in code was given something by one of these methods.
    users = list(filter(is_users, classes)) if numbers else []
    methods = ("observe", "step", "behave", "cell", "encode", "encode_cell")
    suspects = [name for name in methods if f"`{name}`" in message]
    for method in suspects or methods:
        for owner in users:
            if is_users(inspect.unwrap(getattr(owner, method, explain))):
                cause = message if suspects else f"after `{method}`: {message}"
                return tracebacks.mistake_in(owner, cause, method)
    return tracebacks.mistake_in(users[0], message, "setup") if users else None
