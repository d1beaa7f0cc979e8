"""The LLVM instruction behind each operator on lanes and each primitive of `maths`."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing import signature
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, type_callable

from pipeline.kernels import bounds, callback, generators, lanes, maths, products, sparse
from pipeline.kernels.backend.calls import checking
from pipeline.kernels.backend.checks import emit_check, emit_failure
from pipeline.kernels.backend.lane_types import (
    DOUBLE,
    FLOAT,
    INDEX,
    LanesType,
    MaskType,
    VectorType,
    bits_of,
    mask_of,
    words_like,
)

WORD = ir.IntType(32)
_KINDS: dict[str, Any] = {"L": LanesType.of, "M": MaskType.of, "B": lambda *_: types.boolean}


def _define(function: Any, shape: str, emit: Any) -> None:
    """`shape` reads like "LL>M": L for lanes, M for a mask, B for one boolean.

    Scalar arguments are broadcast. Python's own operators are left alone on scalars.
    """
    inputs, output = shape.split(">")
    ours = function.__module__ == maths.__name__

    class Template(AbstractTemplate):
        key = function

        def generic(self, args: Any, keywords: Any) -> Any:
            allowed = (VectorType, types.Number, types.Boolean)
            if len(args) != len(inputs) or not all(isinstance(arg, allowed) for arg in args):
                return None
            width = max(getattr(arg, "width", 1) for arg in args)
            single = any(map(_is_single, args))
            if width == 1 and not (single or ours):
                return None
            return signature(*(_KINDS[letter](width, single) for letter in output + inputs))

    infer_global(function, types.Function(Template))
    lower_builtin(function, *[types.Any if ours else VectorType] * len(inputs))(
        lambda context, builder, sig, args: emit(builder, *args)
    )


def _suffix(kind: Any) -> str:
    """How the name of an LLVM intrinsic spells a type."""
    if isinstance(kind, ir.VectorType):
        return f"v{kind.count}{kind.element.intrinsic_name}"
    return kind.intrinsic_name


def _intrinsic(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *args: Any) -> Any:
        kind = args[0].type
        suffix = _suffix(kind)
        prototype = ir.FunctionType(kind, [kind] * len(args))
        declared = cgutils.get_or_insert_function(
            builder.module, prototype, f"llvm.{name}.{suffix}"
        )
        return builder.call(declared, args)

    return emit


def _comparison(symbol: str) -> Callable[..., Any]:
    method = ir.IRBuilder.fcmp_unordered if symbol == "!=" else ir.IRBuilder.fcmp_ordered
    return lambda builder, a, b: mask_of(builder, method(builder, symbol, a, b), a)


def _splat(kind: Any, value: float) -> Any:
    return ir.Constant(kind, [value] * kind.count if isinstance(kind, ir.VectorType) else value)


def _bits(builder: Any, x: Any) -> Any:
    return builder.bitcast(x, words_like(x.type))


def _power_of_two(builder: Any, k: Any) -> Any:
    # Adding 2^52 leaves the biased exponent in the low bits, with no float-to-integer conversion.
    digits, bias = (52, 1023) if getattr(k.type, "element", k.type) == DOUBLE else (23, 127)
    bits = _bits(builder, builder.fadd(k, _splat(k.type, 2.0**digits + bias)))
    return builder.bitcast(builder.shl(bits, _splat(bits.type, digits)), k.type)


def _exponent(builder: Any, x: Any) -> Any:
    # The reverse: put the biased exponent into the low bits of 2^52.
    bits = _bits(builder, x)
    biased = builder.or_(builder.lshr(bits, _splat(bits.type, 52)), _splat(bits.type, 1075 << 52))
    return builder.fsub(builder.bitcast(biased, x.type), _splat(x.type, 2.0**52 + 1023))


def _mantissa(builder: Any, x: Any) -> Any:
    bits = _bits(builder, x)
    fraction = builder.and_(bits, _splat(bits.type, 2**52 - 1))
    return builder.bitcast(builder.or_(fraction, _splat(bits.type, 1023 << 52)), x.type)


def _alternate(builder: Any, x: Any, k: Any) -> Any:
    # Adding 1.5 * 2^52 leaves k's parity in the lowest bit, whatever its sign.
    bits = _bits(builder, builder.fadd(k, _splat(k.type, 1.5 * 2.0**52)))
    sign = builder.shl(bits, _splat(bits.type, 63))
    return builder.bitcast(builder.xor(_bits(builder, x), sign), x.type)


def _watch(builder: Any, nan_flag: Any, x: Any) -> Any:
    """0 x is 0 or NaN, and this is one instruction."""
    return _intrinsic("fmuladd")(builder, x, _splat(x.type, 0.0), nan_flag)


def _halves(builder: Any, values: Any) -> list[Any]:
    half = values.type.count // 2
    numbers = ir.VectorType(ir.IntType(32), half)
    orders = (numbers(list(range(first, first + half))) for first in (0, half))
    return [builder.shuffle_vector(values, values, order) for order in orders]


def _any_lane(builder: Any, mask: Any) -> Any:
    """The registers are merged first, or LLVM would pack them into bytes."""
    while isinstance(mask.type, ir.VectorType) and mask.type.count * mask.type.element.width > 256:
        mask = builder.or_(*_halves(builder, mask))
    packed = ir.IntType(getattr(mask.type, "count", 1))
    return builder.icmp_unsigned("!=", builder.bitcast(bits_of(builder, mask), packed), packed(0))


for _name, _method in dict(add="fadd", sub="fsub", mul="fmul", truediv="fdiv").items():
    for _prefix in ("", "i"):
        _define(getattr(operator, _prefix + _name), "LL>L", getattr(ir.IRBuilder, _method))
for _name, _symbol in dict(lt="<", le="<=", gt=">", ge=">=", eq="==", ne="!=").items():
    _define(getattr(operator, _name), "LL>M", _comparison(_symbol))
_define(operator.pow, "LL>L", None)  # `passes` turns these into calls of `maths.power`
_define(operator.ipow, "LL>L", None)
_define(operator.and_, "MM>M", ir.IRBuilder.and_)
_define(operator.or_, "MM>M", ir.IRBuilder.or_)
_define(operator.neg, "L>L", ir.IRBuilder.fneg)
_define(abs, "L>L", _intrinsic("fabs"))
_define(
    maths.where, "MLL>L", lambda builder, mask, a, b: builder.select(bits_of(builder, mask), a, b)
)
_define(maths.any_lane, "M>B", _any_lane)
_define(maths.fma, "LLL>L", _intrinsic("fmuladd"))
_define(maths.floor, "L>L", _intrinsic("floor"))
_define(maths.sqrt, "L>L", _intrinsic("sqrt"))
_define(maths.power_of_two, "L>L", _power_of_two)
_define(maths.exponent, "L>L", _exponent)
_define(maths.mantissa, "L>L", _mantissa)
_define(maths.alternate, "LL>L", _alternate)
_define(maths.watch, "LL>L", _watch)


@type_callable(maths.lane_of)
def _type_lane_of(context: Any) -> Any:
    return lambda x, lane: signature(types.float64, x, types.int64)


@lower_builtin(maths.lane_of, LanesType, types.int64)
def _lane_of(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    # Without the fence, LLVM turns all arithmetic that leads here back into scalars.
    one = builder.extract_element(_intrinsic("arithmetic.fence")(builder, args[0]), args[1])
    return context.cast(builder, one, sig.args[0].scalar, types.float64)


@type_callable(maths.with_lane)
def _type_with_lane(context: Any) -> Any:
    return lambda x, lane, value: signature(x, x, types.int64, types.float64)


@lower_builtin(maths.with_lane, LanesType, types.int64, types.float64)
def _with_lane(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    one = context.cast(builder, args[2], types.float64, sig.args[0].scalar)
    return builder.insert_element(args[0], one, args[1])


def _lanes_at(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    """A pointer into the first argument, an array, to lanes like the third."""
    array = context.make_array(sig.args[0])(context, builder, args[0])
    place = builder.gep(array.data, [args[1]], inbounds=True)
    return builder.bitcast(place, args[2].type.as_pointer())


@type_callable(products.load)
def _type_load(context: Any) -> Any:
    return lambda array, at, like: signature(like, array, types.int64, like)


@lower_builtin(products.load, types.Array, types.int64, LanesType)
def _load(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    return builder.load(_lanes_at(context, builder, sig, args), align=4)


@type_callable(products.store)
def _type_store(context: Any) -> Any:
    return lambda array, at, values: signature(types.none, array, types.int64, values)


@lower_builtin(products.store, types.Array, types.int64, LanesType)
def _store(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    # Without the fence, `where` on what was just loaded becomes a masked store, which AMD's
    # processors take ten times as long over.
    values = _intrinsic("arithmetic.fence")(builder, args[2])
    builder.store(values, _lanes_at(context, builder, sig, args), align=4)
    return context.get_dummy_value()


@type_callable(lanes.prefetch)
def _type_prefetch(context: Any) -> Any:
    return lambda array, at: signature(types.none, array, types.int64)


@lower_builtin(lanes.prefetch, types.Array, types.int64)
def _prefetch(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    array, word = context.make_array(sig.args[0])(context, builder, args[0]), ir.IntType(32)
    place = builder.bitcast(builder.gep(array.data, [args[1]]), cgutils.voidptr_t)
    prototype = ir.FunctionType(ir.VoidType(), [place.type, word, word, word])
    declared = cgutils.get_or_insert_function(builder.module, prototype, "llvm.prefetch.p0")
    builder.call(declared, [place, word(0), word(3), word(1)])  # to read, to keep close, as data
    return context.get_dummy_value()


@type_callable(products.total)
def _type_total(context: Any) -> Any:
    return lambda values: signature(types.float64, values)


@lower_builtin(products.total, LanesType)
def _total(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    """The upper half is added to the lower, until one lane is left."""
    values = args[0]
    while values.type.count > 1:
        values = builder.fadd(*_halves(builder, values))
    return context.cast(
        builder, builder.extract_element(values, INDEX(0)), sig.args[0].scalar, types.float64
    )


@type_callable(products.transpose_square)
def _type_transpose_square(context: Any) -> Any:
    whole = types.int64
    return lambda out, to, out_down, source, start, source_down: signature(
        types.none, out, whole, whole, source, whole, whole
    )


@lower_builtin(products.transpose_square, types.VarArg(types.Any))
def _transpose_square(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    """For each bit of an index, the entries whose row and column differ in that bit swap places."""
    side = products.SQUARE

    def place(position: int, row: int) -> Any:
        array = context.make_array(sig.args[position])(context, builder, args[position])
        at = builder.add(args[position + 1], builder.mul(args[position + 2], INDEX(row)))
        return builder.bitcast(
            builder.gep(array.data, [at]), ir.VectorType(FLOAT, side).as_pointer()
        )

    rows, order = (
        [builder.load(place(3, i), align=4) for i in range(side)],
        ir.VectorType(WORD, side),
    )
    for bit in 1, 2, 4:
        upper = order([side + j - bit if j & bit else j for j in range(side)])
        lower = order([side + j if j & bit else j + bit for j in range(side)])
        rows = [
            builder.shuffle_vector(rows[i & ~bit], rows[i | bit], lower if i & bit else upper)
            for i in range(side)
        ]
    for i, row in enumerate(rows):
        builder.store(row, place(0, i), align=4)
    return context.get_dummy_value()


@type_callable(sparse.combine)
def _type_combine(context: Any) -> Any:
    whole = types.int64
    return lambda out, at, keep, source, start, scale, shift: signature(
        types.none, out, whole, types.boolean, source, whole, whole, whole
    )


@lower_builtin(sparse.combine, types.VarArg(types.Any))
def _combine(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    word = ir.IntType(32)
    words = ir.VectorType(word, sparse.WORDS)

    def place(position: int) -> Any:
        array = context.make_array(sig.args[position])(context, builder, args[position])
        return builder.bitcast(builder.gep(array.data, [args[position + 1]]), words.as_pointer())

    def spread(value: Any) -> Any:
        first = builder.insert_element(words(ir.Undefined), builder.trunc(value, word), INDEX(0))
        return builder.shuffle_vector(first, first, words(None))

    new = builder.add(
        builder.mul(builder.load(place(3), align=4), spread(args[5])), spread(args[6])
    )
    old = builder.select(args[2], builder.load(place(0), align=4), words(None))
    builder.store(builder.add(old, new), place(0), align=4)
    return context.get_dummy_value()


@type_callable(generators.moved)
def _type_moved(context: Any) -> Any:
    return lambda rng, offset: signature(rng, rng, types.int64)


@lower_builtin(generators.moved, types.NumPyRandomGeneratorType, types.int64)
def _moved(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    bits = types.NumPyRandomBitGeneratorType("bit_generator")
    proxy = cgutils.create_struct_proxy(bits)(context, builder, builder.extract_value(args[0], 0))
    proxy.state = builder.add(proxy.state, args[1])
    return builder.insert_value(args[0], proxy._getvalue(), 0)


@type_callable(callback.invoke)
def _type_invoke(context: Any) -> Any:
    return lambda address, argument: signature(types.int64, types.int64, types.int64)


@lower_builtin(callback.invoke, types.int64, types.int64)
def _invoke(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    function = builder.inttoptr(args[0], ir.FunctionType(INDEX, [INDEX]).as_pointer())
    return builder.call(function, [args[1]])


def _is_single(kind: Any) -> bool:
    return getattr(kind, "single", False)


def _in_precision(kind: Any, single: bool) -> Any:
    return LanesType.of(getattr(kind, "width", 1), single)


@type_callable(maths.whole)
def _type_whole(context: Any) -> Any:
    """Lanes become double, since an environment may compute with an action."""
    return lambda x: _in_precision(x, False) if getattr(x, "width", 1) > 1 else types.int64


@type_callable(maths.in_double)
def _type_in_double(context: Any) -> Any:
    return lambda x: _in_precision(x, False)


@type_callable(maths.rounded_like)
def _type_rounded_like(context: Any) -> Any:
    return lambda model, x: _in_precision(x, _is_single(model))


@lower_builtin(maths.whole, types.Any)
@lower_builtin(maths.in_double, types.Any)
@lower_builtin(maths.rounded_like, types.Any, types.Any)
def _converted(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    return context.cast(builder, args[-1], sig.args[-1], sig.return_type)


@type_callable(maths.by_precision)
def _type_by_precision(context: Any) -> Any:
    return lambda x, double, single: single if _is_single(x) else double


@lower_builtin(maths.by_precision, types.Any, types.Any, types.Any)
def _by_precision(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    return args[2] if _is_single(sig.args[0]) else args[1]


@type_callable(products.width)
def _type_width(context: Any) -> Any:
    return lambda values: types.int64


@lower_builtin(products.width, LanesType)
def _width(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    return INDEX(sig.args[0].width)


@type_callable(bounds.checking)
def _type_checking(context: Any) -> Any:
    return lambda: types.boolean


@lower_builtin(bounds.checking)
def _checking(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    return context.get_constant(types.boolean, checking())


@type_callable(bounds.check_index)
def _type_check_index(context: Any) -> Any:
    return lambda index, size: signature(types.none, types.int64, types.int64)


@lower_builtin(bounds.check_index, types.int64, types.int64)
def _check_index(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    emit_check(context, builder, *args)
    return context.get_dummy_value()


@infer_global(bounds.refuse)
class Refuse(AbstractTemplate):
    prefer_literal = True

    def generic(self, args: Any, keywords: Any) -> Any:
        is_constant = isinstance(args[0], types.StringLiteral)
        return signature(types.none, args[0], types.int64) if is_constant else None


@lower_builtin(bounds.refuse, types.Any, types.int64)
def _refuse(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    error = ValueError(sig.args[0].literal_value)
    emit_failure(context, builder, cgutils.true_bit, error, args[1], INDEX(0))
    return context.get_dummy_value()
