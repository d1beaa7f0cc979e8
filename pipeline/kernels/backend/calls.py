"""Calls between compiled functions. A callee is compiled on demand, and inlined."""

import functools
from typing import Any

import numba
from numba import types
from numba.core.typing import signature
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

from pipeline.core import fingerprint
from pipeline.core.libraries import is_users
from pipeline.kernels import compiled
from pipeline.kernels.backend import lane_loops
from pipeline.kernels.backend.lane_types import VectorType
from pipeline.kernels.backend.options import CHECKED, INLINED, checking, kernel_is

snapshot = fingerprint.Snapshot()
"""The code and values as they are while the present kernel compiles."""


def prepare(kernel: Any, now: fingerprint.Snapshot, measuring: bool) -> None:
    global snapshot
    snapshot = now
    kernel_is.any_width, kernel_is.measuring = getattr(kernel, "any_width", False), measuring
    while compiled.UNREGISTERED:
        function = compiled.UNREGISTERED.pop()
        infer_global(function, types.Function(template(function)))


@functools.cache
def template(function: Any, is_method: bool = False) -> type:
    """Teaches Numba to call a function or a method."""

    class Call(AbstractTemplate):
        key = function
        this = None  # BoundFunction sets it

        def generic(self, args: Any, keywords: Any) -> Any:
            plain = (*filter(None, [self.this]), *map(types.unliteral, args))
            callee = _callee(function, plain)
            if lane_loops.is_per_lane(self.this):
                pysig, plain = callee.dispatcher.fold_argument_types(plain, keywords)
                own = callee.get_call_type(self.context, lane_loops.own_types(function, plain), {})
                result = lane_loops.gathered_type(own.return_type, plain[0].width)
                return result and signature(result, *plain).replace(pysig=pysig).as_method()
            found = callee.get_call_type(self.context, plain, keywords)
            return found.as_method() if self.this else found

    @lower_builtin(function, types.VarArg(types.Any))
    def call(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        callee = _callee(function, sig.args)
        if is_method and lane_loops.is_per_lane(sig.args[0]):
            return lane_loops.lower(context, builder, function, callee, sig, args)
        implementation = context.get_function(callee, sig)
        context.add_linking_libs(getattr(implementation, "libs", ()))
        return implementation(builder, args)

    return Call


def _callee(function: Any, arguments: tuple[Any, ...]) -> Any:
    """Checked if it is the user's, is called from checked code, or is a user's struct's method."""
    if kernel_is.any_width or any(isinstance(kind, VectorType) for kind in arguments):
        function = getattr(function, "on_lanes", function)
    first = getattr(arguments[0], "is_users", False) if arguments else False
    checked = checking() or first or is_users(function)
    version = snapshot.fingerprint(function, messages=True), *vars(kernel_is).values()
    return types.Dispatcher(_dispatcher(function, checked, version))


@functools.cache
def _dispatcher(function: Any, checked: bool, version: Any) -> Any:
    return numba.njit(**(CHECKED if checked else INLINED))(function)
