"""Calls between compiled functions. A callee is compiled on demand, and inlined."""

import contextlib
import functools
import inspect
import random
from collections.abc import Iterator
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import compiler, compiler_machinery, typed_passes
from numba.core.dispatcher import Dispatcher
from numba.core.errors import TypingError
from numba.core.registry import cpu_target
from numba.core.typing import fold_arguments, signature
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.core.untyped_passes import InlineInlinables
from numba.extending import lower_builtin, register_jitable

from pipeline.core import fingerprint
from pipeline.core.contracts import UNSEEDED
from pipeline.core.libraries import is_library, is_users
from pipeline.kernels import compiled
from pipeline.kernels.backend import functions, lane_loops, passes
from pipeline.kernels.backend.checks import CheckedLower
from pipeline.kernels.backend.lane_types import VectorType
from pipeline.kernels.backend.passes import kernel_is

_CHECKING = [False]
"""Whether each function that is being compiled is checked, with the innermost last."""
_HELPERS: dict[Any, Dispatcher] = {}
_jitted = functools.cache(numba.njit)


def prepare(kernel: Any, now: fingerprint.Snapshot, measuring: bool) -> None:
    """Call before compiling a kernel."""
    functions.snapshot = now
    kernel_is.any_width, kernel_is.measuring = getattr(kernel, "any_width", False), measuring
    while compiled.UNREGISTERED:
        function = compiled.UNREGISTERED.pop()
        infer_global(function, types.Function(template(function)))
    functions.forget_refusals()
    _typing.cache_clear()
    compile_function.cache_clear()


def checking() -> bool:
    """Whether the function that is being compiled checks its subscripts."""
    return _CHECKING[-1]


def callee(function: Any, arguments: tuple[Any, ...]) -> functions.Function:
    """Checked if it is the user's, is called from checked code, or is a user's struct's method."""
    if kernel_is.any_width or any(isinstance(kind, VectorType) for kind in arguments):
        function = getattr(function, "on_lanes", function)
    first = getattr(arguments[0], "is_users", False) if arguments else False
    return compile_function(function, tuple(arguments), checking() or first or is_users(function))


@functools.cache
def template(function: Any, is_method: bool = False) -> type:
    """Teaches Numba to call a function or a method."""
    parameters = inspect.signature(function, follow_wrapped=False)

    class Call(AbstractTemplate):
        key = function
        this = None  # BoundFunction sets it

        def generic(self, args: Any, keywords: Any) -> Any:
            given = fold_arguments(
                parameters,
                (*filter(None, [self.this]), *args),
                keywords,
                lambda _, __, kind: types.unliteral(kind),
                lambda _, __, default: numba.typeof(default),
                lambda _, __, kinds: types.StarArgTuple(list(map(types.unliteral, kinds))),
            )
            if lane_loops.is_per_lane(self.this):
                own = callee(function, lane_loops.own_types(function, given))
                result = lane_loops.gathered_type(own.result, given[0].width)
            else:
                result = callee(function, given).result
            if result is None:
                return None
            found = signature(result, *given).replace(pysig=parameters)
            return found.as_method() if self.this else found

    @lower_builtin(function, types.VarArg(types.Any))
    def call(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        if is_method and lane_loops.is_per_lane(sig.args[0]):
            own = callee(function, lane_loops.own_types(function, sig.args))
            return lane_loops.lower(context, builder, function, own, sig, args)
        return callee(function, sig.args).call(context, builder, sig, args)

    return Call


@functools.cache
def compile_function(
    function: Any, arguments: tuple[Any, ...], checked: bool
) -> functions.Function:
    with _compiling(checked):
        return functions.find(function, arguments, checked, _typing(checked))


@contextlib.contextmanager
def _compiling(checked: bool) -> Iterator[None]:
    _CHECKING.append(checked)
    try:
        yield
    finally:
        _CHECKING.pop()


@functools.cache
def _typing(checked: bool) -> Any:
    """The answers differ for checked code, so each kind of code has its own context."""
    return passes.typing_context(_value_type)


def _value_type(value: Any) -> Any:
    """The type of a global that users' code must not use as it is."""
    if isinstance(getattr(value, "__self__", None), np.random.RandomState | random.Random):
        return types.Function(_refusal(f"Cannot use `{value.__name__}`, which {UNSEEDED}"))
    if isinstance(value, Dispatcher) and not is_library(value.py_func.__module__):
        return types.Dispatcher(_checked_helper(value))
    if inspect.isfunction(value) and not is_library(value.__module__) and _is_jitable(value):
        return types.Dispatcher(_checked_helper(_jitted(value)))
    return None


def _is_jitable(function: Any) -> bool:
    """Whether `register_jitable` has marked it, which Numba records as an overload of its own."""
    templates = getattr(cpu_target.typing_context._lookup_global(function), "templates", ())
    overloads = (getattr(one, "_overload_func", function) for one in templates)
    return any(overload.__module__ == register_jitable.__module__ for overload in overloads)


@functools.cache
def _refusal(message: str) -> type:
    """Stands for a function that must not be called."""

    class Refusal(AbstractTemplate):
        key = _refusal

        def generic(self, args: Any, keywords: Any) -> Any:
            raise TypingError(message)

    return Refusal


def _checked_helper(helper: Any) -> Dispatcher:
    """A user's `numba.njit` function, compiled anew: checked, and with today's constants.

    It keeps its options and signatures, and so may allocate.
    """
    key = (
        helper,
        functions.snapshot.fingerprint(helper.py_func, messages=True),
        *vars(kernel_is).values(),
    )
    if key not in _HELPERS:
        options = helper.targetoptions | {"_nrt": True, "boundscheck": False, "parallel": False}
        twin = _HELPERS[key] = type(helper)(helper.py_func, helper.locals, options, _HelperCompiler)
        if not helper._can_compile:  # it was given signatures, to which arguments are converted
            for known in helper.nopython_signatures:
                twin.compile(known)
            twin.disable_compile()
    return _HELPERS[key]


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _LowerHelper(typed_passes.NativeLowering):
    _name = "offtrace_helper_lowering"
    lowering_class = CheckedLower


class _HelperCompiler(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        self.state.typingctx = _typing(True)
        self.state.targetctx = passes.copying_arrays(self.state.targetctx)
        manager = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        manager.passes = [
            (_LowerHelper if step is typed_passes.NativeLowering else step, text)
            for step, text in manager.passes
            if step is not InlineInlinables
        ]
        manager.finalize()
        return [manager]

    def compile_extra(self, function: Any) -> Any:
        with _compiling(True):
            return super().compile_extra(function)
