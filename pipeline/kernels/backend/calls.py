"""Calls between compiled functions. A callee is compiled on demand, and inlined."""

import functools
from typing import Any

import numba
from numba import types
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

from pipeline.core import fingerprint
from pipeline.core.libraries import is_users
from pipeline.kernels import compiled
from pipeline.kernels.backend.options import CHECKED, INLINED, checking

snapshot = fingerprint.Snapshot()
"""The code and values as they are while the present kernel compiles."""


def prepare(now: fingerprint.Snapshot) -> None:
    global snapshot
    snapshot = now
    while compiled.UNREGISTERED:
        function = compiled.UNREGISTERED.pop()
        infer_global(function, types.Function(template(function)))


@functools.cache
def template(function: Any) -> type:
    """Teaches Numba to call a function, or a method if the template is bound to a struct."""

    class Call(AbstractTemplate):
        key = function
        this = None  # BoundFunction sets it

        def generic(self, args: Any, keywords: Any) -> Any:
            plain = (*filter(None, [self.this]), *map(types.unliteral, args))
            found = _callee(function, plain).get_call_type(self.context, plain, keywords)
            return found.as_method() if self.this else found

    @lower_builtin(function, types.VarArg(types.Any))
    def call(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        implementation = context.get_function(_callee(function, sig.args), sig)
        context.add_linking_libs(getattr(implementation, "libs", ()))
        return implementation(builder, args)

    return Call


def _callee(function: Any, arguments: tuple[Any, ...]) -> Any:
    """Checked if it is the user's, is called from checked code, or is a user's struct's method."""
    first = getattr(arguments[0], "is_users", False) if arguments else False
    checked = checking() or first or is_users(function)
    return types.Dispatcher(_dispatcher(function, checked, snapshot.fingerprint(function, True)))


@functools.cache
def _dispatcher(function: Any, checked: bool, version: str) -> Any:
    return numba.njit(**(CHECKED if checked else INLINED))(function)
