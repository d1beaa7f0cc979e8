"""Compiles a call of `metric`: to nothing, or to an entry in this thread's log."""

import ctypes
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.core.typing import signature
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

from pipeline.kernels import metrics
from pipeline.kernels.backend.lane_types import INDEX, VectorType
from pipeline.kernels.backend.passes import kernel_is

binding.add_symbol("offtrace_metric_key", ctypes.addressof(metrics.KEY))


@infer_global(metrics.metric)
class Metric(AbstractTemplate):
    prefer_literal = True

    def generic(self, args: Any, keywords: Any) -> Any:
        number = (VectorType, types.Number, types.Boolean)
        named = len(args) == 2 and isinstance(args[0], types.StringLiteral)
        if named and args[0].literal_value and isinstance(args[1], number):
            return signature(types.none, args[0], types.unliteral(args[1]))
        raise TypingError('metric takes a name in quotes and one number: metric("error", delta)')


@lower_builtin(metrics.metric, types.Any, types.Any)
def _metric(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    if kernel_is.measuring:
        name = context.insert_const_bytes(
            builder.module, sig.args[0].literal_value.encode() + b"\0"
        )
        value = context.cast(builder, args[1], sig.args[1], types.float64)
        _append(builder, builder.ptrtoint(name, INDEX), builder.bitcast(value, INDEX))
    return context.get_dummy_value()


def _append(builder: Any, *entry: Any) -> None:
    module = builder.module
    key = module.globals.get("offtrace_metric_key") or ir.GlobalVariable(
        module, INDEX, "offtrace_metric_key"
    )
    prototype = ir.FunctionType(INDEX.as_pointer(), [INDEX])
    find = cgutils.get_or_insert_function(module, prototype, "pthread_getspecific")
    words = builder.call(find, [builder.load(key)])
    with builder.if_then(cgutils.is_not_null(builder, words)):
        count = builder.add(builder.load(words), INDEX(1))
        builder.store(count, words)
        room = builder.load(builder.gep(words, [INDEX(1)]))
        with builder.if_then(builder.icmp_signed("<=", count, room)):
            row = builder.gep(words, [builder.add(count, count)])
            for column, word in enumerate(entry):
                builder.store(word, builder.gep(row, [INDEX(column)]))
