"""Takes one Python function through Numba's passes, to LLVM's intermediate code.

Numba's usual pipeline has thirty passes, and optimises and assembles each function with all that it
calls. Here a function gets the few passes that it needs, and only whole kernels are assembled.
"""

import collections
import contextlib
import copy
import functools
import hashlib
import operator
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
from llvmlite import ir as llvm
from numba import types
from numba.core import analysis, bytecode, compiler, funcdesc, ir, ir_utils, lowering, rewrites, ssa
from numba.core.compiler_machinery import PassManager
from numba.core.errors import TypingError
from numba.core.registry import cpu_target
from numba.core.targetconfig import ConfigStack
from numba.core.typed_passes import PreLowerStripPhis, type_inference_stage
from numba.core.untyped_passes import InlineInlinables

from pipeline.core.libraries import is_users
from pipeline.kernels import maths
from pipeline.kernels.backend.checks import CheckedLower
from pipeline.kernels.backend.lane_types import LanesType, as_scalar

# Without Numba's runtime nothing is reference counted, so passing structs around is free.
# There is no fastmath: it would hide NaN and let a lane's bits depend on the width.
OPTIONS = {"_nrt": False, "error_model": "numpy", "forceinline": True, "no_cpython_wrapper": True}

kernel_is = SimpleNamespace(any_width=False, measuring=False)
"""Whether, in the kernel that is being compiled, a float is one lane, and whether `metric` logs."""
_CONSTANT_ARRAYS: dict[str, np.ndarray] = {}


def contexts() -> tuple[Any, Any]:
    """Numba's flags and target for our `OPTIONS`, with all that has been registered so far."""
    flags = cpu_target.options.parse_as_flags(compiler.Flags(), dict(OPTIONS))
    cpu_target.target_context.refresh()
    return flags, copying_arrays(compiler._make_subtarget(cpu_target.target_context, flags))


def copying_arrays(target: Any) -> Any:
    """A copy of a target, whose code reads constant arrays from copies that are never freed.

    Numba compiles in the address of a large or strided array. Code is reused whenever the values
    are the same, by which time the user's own array may have been changed or freed.
    """
    own = copy.copy(target)

    def make_constant_array(builder: Any, kind: Any, array: np.ndarray) -> Any:
        kept = np.array(array, order="F" if kind.layout == "F" else "C")
        key = f"{kept.dtype}{kept.shape}{kept.strides}{hashlib.sha256(kept.tobytes()).hexdigest()}"
        kept = _CONSTANT_ARRAYS.setdefault(key, kept)
        return type(own).make_constant_array(own, builder, kind, kept)

    own.make_constant_array = make_constant_array
    return own


def lower(
    function: Any, arguments: tuple[Any, ...], name: str, typing: Any, library: Any, checked: bool
) -> Any:
    """Add the function to `library` under the symbol `name`, and return its descriptor.

    `typing` is the context that infers types. With `checked`, every subscript is checked.
    """
    flags, target = contexts()
    with ConfigStack().enter(flags), target.push_code_library(library):
        state = compiler.CompilerBase(typing, target, library, arguments, None, flags, {}).state
        state.func_id = bytecode.FunctionIdentity.from_function(function)
        code = _untyped_in_full(state) if is_users(function) else _untyped(state)
        typemap, result, calls, _ = type_inference_stage(typing, target, code, arguments, None)
        ir_utils.raise_on_unsupported_feature(code, typemap)
        code = PreLowerStripPhis()._strip_phi_nodes(code)
        code._definitions = ir_utils.build_definitions(code.blocks)
        descriptor = describe_function(name, code.func_id.func_qualname, arguments, result)
        descriptor.typemap, descriptor.calltypes = typemap, calls
        lowerer = (_CheckedLower if checked else _Lower)(target, library, descriptor, code)
        lowerer.lower()
        library.environment = lowerer.env  # Numba itself keeps only a weak reference
    return descriptor


def describe_function(name: str, title: str, arguments: tuple[Any, ...], result: Any) -> Any:
    """What Numba needs to declare or call the function whose symbol is `name`."""
    return funcdesc.PythonFunctionDescriptor(
        native=True, modname="builtins", qualname=title, unique_name=name, doc="", typemap=None,
        restype=result, calltypes=None, args=tuple(map(str, range(len(arguments)))), kws=(),
        mangler=lambda *_, **__: f"_ZN8offtrace{len(name)}{name}E", argtypes=arguments, inline=True,
        env_name=f"_ZN08NumbaEnv{len(name)}{name}E",
    )  # fmt: skip


def _untyped(state: Any) -> Any:
    """Enough for this package's own code, which has no closures, generators or `with`."""
    code = state.func_ir = compiler.run_frontend(state.func_id.func)
    analysis.rewrite_semantic_constants(code, state.args)
    analysis.dead_branch_prune(code, state.args)
    rewrites.rewrite_registry.apply("before-inference", state)
    code = ssa.reconstruct_ssa(code)
    code._definitions = ir_utils.build_definitions(code.blocks)
    return code


def _untyped_in_full(state: Any) -> Any:
    state.bc, state.lifted, state.lifted_from = bytecode.ByteCode(state.func_id), (), None
    manager = PassManager("untyped")
    usual = compiler.DefaultPassBuilder.define_untyped_pipeline(state).passes
    # A helper that asks to be inlined is called like any other, so that errors name its own lines.
    manager.passes = [(step, text) for step, text in usual if step is not InlineInlinables]
    manager.finalize()
    manager.run(state)
    return state.func_ir


def typing_context(value_type: Callable[[Any], Any]) -> Any:
    """Numba's typing context, which remembers its answers.

    Inference asks each question many times over. `value_type` gives the type of a global, or None
    to leave that to Numba.
    """
    usual = type(cpu_target.typing_context)
    context = copy.copy(cpu_target.typing_context)

    call_type = functools.partial(usual.resolve_function_type, context)

    @functools.cache
    def remembered(function: Any, arguments: tuple[Any, ...]) -> Any:
        """A function that knows no lanes can still take one that is alone, as a float."""
        if (scalars := tuple(map(as_scalar, arguments))) == arguments:
            return call_type(function, arguments, {})
        with contextlib.suppress(TypingError):
            if found := call_type(function, arguments, {}):
                return found
        return call_type(function, scalars, {})

    def resolve_function_type(function: Any, arguments: Any, keywords: Any) -> Any:
        """A constant subscript comes as a value, which may be a slice and cannot be a key."""
        if keywords or not all(isinstance(argument, types.Type) for argument in arguments):
            return call_type(function, arguments, keywords)
        return remembered(function, tuple(arguments))

    def resolve_setitem(target: Any, index: Any, value: Any) -> Any:
        is_array = isinstance(target, types.Array)
        return usual.resolve_setitem(
            context, target, index, as_scalar(value) if is_array else value
        )

    context.resolve_function_type, context.resolve_setitem = resolve_function_type, resolve_setitem
    context.resolve_getattr = functools.cache(functools.partial(usual.resolve_getattr, context))
    context.resolve_value_type = lambda value: (
        value_type(value) or usual.resolve_value_type(context, value)
    )
    return context


class _Lower(lowering.Lower):
    """Keeps a variable out of memory where it can, since a struct there is slow to optimise."""

    def init(self) -> None:
        self._blk_local_varmap: dict[str, Any] = {}
        assigned = collections.defaultdict(list)
        for label, block in self.blocks.items():
            for assignment in block.find_insts(ir.Assign):
                assigned[assignment.target.name].append(label)
        shared = set().union(*analysis.compute_use_defs(self.blocks).usemap.values())
        self._singly_assigned_vars = {
            name
            for name, labels in assigned.items()
            if labels == [self.firstblk] or (len(labels) == 1 and name not in shared)
        } - analysis.must_use_alloca(self.blocks)

    def emit_environment_object(self) -> None:
        """The few functions that need one, such as those that print, declare it themselves."""

    def post_block(self, block: Any) -> None:
        """Loops of unknown length are short here. Unrolling them costs more than it saves."""
        super().post_block(block)
        label = next(label for label, own in self.blocks.items() if own is block)
        if any(target <= label for target in block.terminator.get_targets()):
            hint = self.module.add_metadata(["llvm.loop.unroll.runtime.disable"])
            loop = llvm.MDValue(self.module, [], str(len(self.module.metadata)))
            loop.operands = loop, hint  # a loop's metadata begins with itself
            self.builder.block.terminator.set_metadata("llvm.loop", loop)

    def storevar(self, value: Any, name: str, argidx: Any = None) -> None:
        if name in self._singly_assigned_vars:
            self._blk_local_varmap[name] = value
        else:
            self.builder.store(value, self.getvar(name))

    def getvar(self, name: str) -> Any:
        self._alloca_var(name, self.typeof(name))
        return self.varmap[name]

    def lower_binop(self, kind: Any, expression: Any, function: Any) -> Any:
        """`**` on lanes, or on a float that stands for one, is `maths.power`."""
        is_lanes = isinstance(kind, LanesType) or (kernel_is.any_width and kind == types.float64)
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


class _CheckedLower(CheckedLower, _Lower):
    pass
