"""How everything is compiled."""

import types
from typing import Any

from numba.core import codegen, compiler, compiler_machinery, typed_passes

from pipeline.kernels.backend.checks import CheckedLower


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

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True

    @property
    def codegen(self) -> Any:
        """Its constants get their address with the kernel, in `cache`."""
        return types.SimpleNamespace(set_env=lambda name, environment: None)


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _LowerChecked(typed_passes.NativeLowering):
    _name = "offtrace_checked_lowering"
    lowering_class = CheckedLower


_COMPILING: list[bool] = [False]
"""Whether each function that is being compiled is checked, with the innermost last."""


def checking() -> bool:
    return _COMPILING[-1]


class _Compiler(compiler.CompilerBase):
    replaced: dict[type, type] = {typed_passes.NopythonTypeInference: _InferTypes}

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
