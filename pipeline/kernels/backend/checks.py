"""Lowers users' code, and what it calls, with a check before every subscript."""

import dis
import inspect
from collections.abc import Iterable, Iterator
from typing import Any

from llvmlite import ir as llvm
from numba import types
from numba.core import ir, ir_utils, lowering
from numba.core.errors import TypingError

from pipeline.core import definitions
from pipeline.core.libraries import is_library, is_users
from pipeline.core.values import home
from pipeline.kernels.backend import failures
from pipeline.kernels.backend.lane_types import INDEX, LanesType, RowsType
from pipeline.kernels.bounds import OUT_OF_RANGE

CHECK_THEMSELVES = [
    f"pipeline.kernels.{name}"
    for name in ("weights", "trace", "matrix", "network", "layers", "parameters", "products")
]
"""These check their arguments once, which spares their loops a check on every row."""


def emit_check(context: Any, builder: Any, index: Any, size: Any, wraps: bool = False) -> None:
    """With `wraps`, an index may count from the end."""
    place, room = (builder.add(index, size), builder.add(size, size)) if wraps else (index, size)
    emit_failure(
        context,
        builder,
        builder.icmp_unsigned(">=", place, room),
        IndexError(OUT_OF_RANGE),
        index,
        size,
    )


def emit_failure(
    context: Any, builder: Any, condition: Any, error: Exception, *numbers: Any
) -> None:
    """Raise the error if the condition holds. Its message is later formatted with two numbers."""
    with builder.if_then(condition, likely=False):
        failures.note(builder, failures.NUMBERS, *numbers)
        context.call_conv.return_user_exc(builder, type(error), error.args)


def _unchecked_helpers(function: Any, kinds: Iterable[Any]) -> Iterator[str]:
    """The user's code that Numba compiles by itself: unchecked, and with the constants it first saw."""
    for _, value in definitions.values(function):
        if type(value).__module__.startswith(("numba.np.ufunc.", "numba.core.ccallback")):
            own = inspect.unwrap(getattr(value, "_pyfunc", value))
            if inspect.isfunction(own) and not (is_library(own.__module__) or _is_formula(own)):
                yield own.__name__
    for kind in kinds:
        for template in getattr(kind, "templates", None) or [getattr(kind, "template", None)]:
            overload = getattr(template, "_overload_func", None)
            if overload and not is_library(overload.__module__) and is_users(overload):
                yield overload.__name__


def _is_formula(function: Any) -> bool:
    """Whether it has no subscript, and reads nothing but its arguments and libraries."""
    steps = dis.get_instructions(function)
    if any("SUBSCR" in step.opname or step.argrepr == "[]" for step in steps):
        return False
    held = (value for label, value in definitions.values(function) if "." not in label.split()[0])
    return all((callable(one) or inspect.ismodule(one)) and is_library(home(one)) for one in held)


class CheckedLower(lowering.Lower):
    def pre_lower(self) -> None:
        function = self.func_ir.func_id.func
        kinds = self.fndesc.typemap.values()
        for name in _unchecked_helpers(function, kinds) if is_users(function) else ():
            raise TypingError(
                f"Cannot use `{name}`, as neither an index out of range nor an edit would be noticed "
                "inside it. Make it a plain function that is marked with @compiled or @numba.njit",
                self.func_ir.loc,
            )
        super().pre_lower()

    def lower_inst(self, inst: Any) -> None:
        function, known = self.func_ir.func_id.func, len(self.function.blocks)
        first = self.builder.block
        if function.__module__ not in CHECK_THEMSELVES:
            self._check(inst)
        super().lower_inst(inst)
        # Any way out of the function but a `return` is an exception.
        for block in [first, *self.function.blocks[known:]] if is_users(function) else ():
            normal = isinstance(inst, ir.Return) and block is self.builder.block
            if isinstance(block.terminator, llvm.Ret) and not normal:
                with self.builder.goto_block(block):
                    failures.note_place(self.builder, function, inst.loc.line)

    def _check(self, inst: Any) -> None:
        if isinstance(inst, ir.SetItem | ir.StaticSetItem):
            index = inst.index if isinstance(inst, ir.SetItem) else inst.index_var
            self._check_subscript(inst.target, index)
            self._check_feature(inst.target, inst.value)
        elif isinstance(inst, ir.Assign) and getattr(inst.value, "op", "").endswith("getitem"):
            item = inst.value
            self._check_subscript(
                item.value, item.index if item.op == "getitem" else item.index_var
            )

    def _check_subscript(self, target: Any, index: Any) -> None:
        if not isinstance(index, ir.Var):
            return
        kind, builder = self.typeof(target.name), self.builder
        if isinstance(kind, RowsType):
            sizes = [builder.extract_value(self.loadvar(target.name), 1), INDEX(kind.width)]
        elif isinstance(kind, types.Array):
            shape = self.context.make_array(kind)(self.context, builder, self.loadvar(target.name))
            sizes = [builder.extract_value(shape.shape, axis) for axis in range(kind.ndim)]
        elif isinstance(kind, types.BaseTuple):
            sizes = [INDEX(len(kind))]
        else:
            return
        parts = [(self.typeof(index.name), self.loadvar(index.name))]
        if isinstance(parts[0][0], LanesType):
            lanes = range(parts[0][0].width)
            each = [
                builder.fptosi(builder.extract_element(parts[0][1], INDEX(n)), INDEX) for n in lanes
            ]
            parts, sizes = [(types.int64, one) for one in each], sizes[:1] * len(each)
        elif isinstance(parts[0][0], types.BaseTuple):
            parts = [(t, builder.extract_value(parts[0][1], n)) for n, t in enumerate(parts[0][0])]
        parts = [part for part in parts if part[0] != types.none]
        for position, (own, _) in enumerate(list(parts)):
            if own == types.ellipsis:
                parts[position : position + 1] = [(own, None)] * (len(sizes) - len(parts) + 1)
        for (own, value), size in zip(parts, sizes, strict=False):
            if isinstance(own, types.Integer | types.Boolean):
                whole = self.context.cast(builder, value, own, types.int64)
                wraps = getattr(own, "signed", False) and not isinstance(kind, RowsType)
                emit_check(self.context, builder, whole, size, wraps)

    def _check_feature(self, target: Any, value: Any) -> None:
        """`x.indices[entry] = value`, before the value is cut to 32 bits."""
        source = ir_utils.guard(ir_utils.get_definition, self.func_ir, target)
        kind = self.typeof(value.name)
        if getattr(source, "op", "") == "getattr" and source.attr == "indices":
            vector = self.typeof(source.value.name)
            if getattr(vector, "is_vector", False) and isinstance(kind, types.Number):
                whole = self.context.cast(self.builder, self.loadvar(value.name), kind, types.int64)
                size = self._field(vector, self.loadvar(source.value.name), "size")
                emit_check(self.context, self.builder, whole, size)

    def _field(self, kind: Any, struct: Any, name: str) -> Any:
        return self.context.get_getattr(kind, name)(self.context, self.builder, kind, struct, name)
