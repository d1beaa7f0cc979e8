"""How everything is compiled."""

from typing import Any

from numba.core import compiler, compiler_machinery, typed_passes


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


class _Compiler(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        manager = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        usual = typed_passes.NopythonTypeInference
        manager.passes = [
            (_InferTypes if step is usual else step, text) for step, text in manager.passes
        ]
        manager.finalize()
        return [manager]


# Without Numba's runtime nothing is reference counted, so passing structs around is free.
# There is no fastmath: it would hide NaN and let a lane's bits depend on the width.
ENTRY: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
INLINED = ENTRY | {"forceinline": True, "no_cpython_wrapper": True, "pipeline_class": _Compiler}
