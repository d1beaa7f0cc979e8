"""How everything is compiled."""

import operator
import types
from typing import Any

from numba import float64
from numba.core import codegen, compiler, compiler_machinery, lowering, typed_passes

from pipeline.kernels import maths
from pipeline.kernels.backend.checks import CheckedLower
from pipeline.kernels.backend.lane_types import LanesType

kernel_is = types.SimpleNamespace(any_width=False, measuring=False)
"""Of the kernel that is being compiled: whether a float is one lane, and whether `metric` logs."""


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _InferTypes(typed_passes.NopythonTypeInference):
    """Lets a function return an array. Nothing can allocate, so it is a view of an argument."""

    _name = "offtrace_type_inference"

    def run_pass(self, state: Any) -> Any:
        context, state.targetctx = state.targetctx, state.targetctx.subtarget(enable_nrt=True)
        try:
            return super().run_pass(state)
        finally:
            state.targetctx = context


class _Inlined(codegen.JITCodeLibrary):
    """Code that is only ever linked into a kernel, and is optimised and assembled there.

    Numba would do both at every level of the calls, which takes longer and gives a slower kernel.
    """

    def _optimize_functions(self, module: Any) -> None:
        """Numba sets up its passes for mere declarations too."""
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                passes, builder = self._codegen._function_pass_manager()
                passes.run(function, builder)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True

    @property
    def codegen(self) -> Any:
        """Its constants get their address with the kernel, in `cache`."""
        return types.SimpleNamespace(set_env=lambda name, environment: None)


class _LaneLower(lowering.Lower):
    """`**` on lanes, or on a float that stands for one, is `maths.power`."""

    def lower_binop(self, kind: Any, expression: Any, function: Any) -> Any:
        is_lanes = isinstance(kind, LanesType) or (kernel_is.any_width and kind == float64)
        if function not in (operator.pow, operator.ipow) or not is_lanes:
            return super().lower_binop(kind, expression, function)
        context, typing = self.context, self.context.typing_context
        operands = [
            context.cast(self.builder, self.loadvar(side.name), self.typeof(side.name), kind)
            for side in (expression.lhs, expression.rhs)
        ]
        power = typing.resolve_value_type(maths.power)
        signature = power.get_call_type(typing, (kind, kind), {})
        return context.get_function(power, signature)(self.builder, operands)


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _Lower(typed_passes.NativeLowering):
    _name = "offtrace_lowering"
    lowering_class = _LaneLower


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _LowerChecked(typed_passes.NativeLowering):
    _name = "offtrace_checked_lowering"

    class lowering_class(CheckedLower, _LaneLower):
        pass


_COMPILING: list[bool] = [False]
"""Whether each function that is being compiled is checked, with the innermost last."""


def checking() -> bool:
    return _COMPILING[-1]


class _Compiler(compiler.CompilerBase):
    replaced: dict[type, type] = {
        typed_passes.NopythonTypeInference: _InferTypes,
        typed_passes.NativeLowering: _Lower,
    }

    def define_pipelines(self) -> list[Any]:
        self.state.library = _Inlined(self.state.targetctx.codegen(), "inlined")
        manager = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        manager.passes = [(self.replaced.get(step, step), text) for step, text in manager.passes]
        manager.finalize()
        return [manager]

    def compile_extra(self, function: Any) -> Any:
        _COMPILING.append(isinstance(self, _CheckedCompiler))
        try:
            return super().compile_extra(function)
        finally:
            _COMPILING.pop()


class _CheckedCompiler(_Compiler):
    replaced = _Compiler.replaced | {typed_passes.NativeLowering: _LowerChecked}


# Without Numba's runtime nothing is reference counted, so passing structs around is free.
# There is no fastmath: it would hide NaN and let a lane's bits depend on the width.
ENTRY: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
INLINED = ENTRY | {"forceinline": True, "no_cpython_wrapper": True, "pipeline_class": _Compiler}
CHECKED = INLINED | {"pipeline_class": _CheckedCompiler}
