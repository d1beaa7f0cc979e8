"""Numba types for lanes, masks and rows: LLVM vectors, which it splits to fit any processor."""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.errors import NumbaNotImplementedError
from numba.core.typeconv import Conversion
from numba.core.typing import signature
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import NativeValue, lower_builtin, lower_cast, models, register_model, unbox

from pipeline.kernels.lanes import SPAN, spans

DOUBLE, FLOAT, INDEX = ir.DoubleType(), ir.FloatType(), ir.IntType(64)


class VectorType(types.Type):
    """With `single`, a lane has 32 bits. Even one such lane is a vector, so that it rounds alike."""

    element: Any
    scalar: Any
    sources: tuple[type, ...]

    def __init__(self, width: int, single: bool = False) -> None:
        self.width, self.single = width, single
        super().__init__(f"{type(self).__name__.removesuffix('Type')}{width}{'f' * single}")

    @classmethod
    def of(cls, width: int, single: bool = False) -> Any:
        kind = cls(width, single)
        return kind if width > 1 or single else kind.scalar

    def unify(self, context: Any, other: Any) -> Any:
        if type(other) is type(self) and 1 in (self.width, other.width, self.width / other.width):
            return type(self)(max(self.width, other.width), self.single or other.single)
        return self if isinstance(other, self.sources) else None

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if self.unify(context, other) == self else None


def as_scalar(kind: Any) -> Any:
    """What a single-precision lane by itself is to a function that knows no lanes. Else the type."""
    if isinstance(kind, VectorType) and kind.width == 1:
        return type(kind).of(1)
    return kind


class LanesType(VectorType):
    sources = (types.Float, types.Integer, types.Boolean)
    element = property(lambda self: FLOAT if self.single else DOUBLE)
    scalar = property(lambda self: types.float32 if self.single else types.float64)


class MaskType(VectorType):
    """Held as all-ones or all-zeros words: LLVM leaves a tuple with a vector of bits in memory."""

    scalar, sources = types.boolean, (types.Boolean,)
    element = property(lambda self: ir.IntType(32) if self.single else INDEX)


def words_like(kind: Any) -> Any:
    """The LLVM type of integers as wide as these floats, and as many."""
    word = ir.IntType(64 if getattr(kind, "element", kind) == DOUBLE else 32)
    return ir.VectorType(word, kind.count) if isinstance(kind, ir.VectorType) else word


def bits_of(builder: Any, mask: Any) -> Any:
    """A mask or a boolean as LLVM's conditions."""
    vector = isinstance(mask.type, ir.VectorType)
    return builder.icmp_signed("<", mask, ir.Constant(mask.type, None)) if vector else mask


def mask_of(builder: Any, bits: Any, compared: Any) -> Any:
    """The conditions as a mask for values like `compared`."""
    vector = isinstance(bits.type, ir.VectorType)
    return builder.sext(bits, words_like(compared.type)) if vector else bits


@register_model(LanesType)
@register_model(MaskType)
class VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        super().__init__(manager, vector, ir.VectorType(vector.element, vector.width))


@lower_cast(types.Number, LanesType)
@lower_cast(types.Boolean, VectorType)
def _broadcast(context: Any, builder: Any, source: Any, target: VectorType, value: Any) -> Any:
    empty = ir.Constant(context.get_value_type(target), ir.Undefined)
    scalar = context.cast(builder, value, source, target.scalar)
    if isinstance(target, MaskType):
        scalar = builder.sext(scalar, target.element)
    first = builder.insert_element(empty, scalar, INDEX(0))
    zeros = ir.Constant(ir.VectorType(ir.IntType(32), target.width), None)
    return builder.shuffle_vector(first, empty, zeros)


@lower_cast(VectorType, VectorType)
def _convert(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    """Between precisions, from one lane to many, or from a mask to 0 and 1."""
    wanted = context.get_value_type(target)
    if source.width != target.width:
        one = _to_scalar(context, builder, source, source.scalar, value)
        return _broadcast(context, builder, source.scalar, target, one)
    if isinstance(source, MaskType):
        convert = builder.sext if isinstance(target, MaskType) else builder.uitofp
        return convert(bits_of(builder, value), wanted)
    return (builder.fptrunc if target.single else builder.fpext)(value, wanted)


@lower_cast(VectorType, types.Number)
@lower_cast(VectorType, types.Boolean)
def _to_scalar(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    if source.width > 1:
        raise NumbaNotImplementedError(f"Cannot cast {source} to {target}")
    one = bits_of(builder, value) if isinstance(source, MaskType) else value
    return context.cast(builder, builder.extract_element(one, INDEX(0)), source.scalar, target)


def unbox_attribute(c: Any, owner: Any, name: str, kind: Any) -> Any:
    """The native value of `owner.name`, which `owner` must keep alive."""
    attribute = c.pyapi.object_getattr_string(owner, name)
    value = c.unbox(kind, attribute).value
    c.pyapi.decref(attribute)
    return value


@unbox(LanesType)
def _unbox_lanes(kind: LanesType, value: Any, c: Any) -> Any:
    array_type = types.Array(kind.scalar, 1, "C")
    array = c.context.make_array(array_type)(c.context, c.builder, c.unbox(array_type, value).value)
    pointer = c.builder.bitcast(array.data, c.context.get_value_type(kind).as_pointer())
    return NativeValue(c.builder.load(pointer, align=4))


class RowsType(types.Type):
    """`pitch` is how many numbers lie from one row to the next."""

    def __init__(
        self, width: int, fields: int | None, one_lane: bool, single: bool, pitch: int = 0
    ) -> None:
        self.width, self.fields, self.one_lane, self.single = width, fields, one_lane, single
        self.pitch, self.lanes = pitch or width, LanesType.of(width, single)
        name = (
            ("OneLane" if one_lane else f"Rows{width}") + "f" * single + f"of{pitch}" * bool(pitch)
        )
        super().__init__(name if fields is None else f"{name}x{fields}")

    def entry(self, index: Any) -> Any:
        one = types.float64 if isinstance(index, types.BaseTuple) else self.lanes
        return one if self.fields is None else types.Tuple([one] * self.fields)

    def moved(self, builder: Any, data: Any, numbers: Any) -> Any:
        """The pointer `data`, so many numbers further on, as a pointer to a number."""
        start = builder.bitcast(data, (FLOAT if self.single else DOUBLE).as_pointer())
        return builder.gep(start, [numbers], inbounds=True)


@register_model(RowsType)
class RowsModel(models.StructModel):
    def __init__(self, manager: Any, rows: RowsType) -> None:
        members = [("data", types.CPointer(types.float64)), ("count", types.int64)]
        super().__init__(manager, rows, members)


@unbox(RowsType)
def _unbox_rows(kind: RowsType, value: Any, c: Any) -> Any:
    rows = cgutils.create_struct_proxy(kind)(c.context, c.builder)
    address = unbox_attribute(c, value, "address", types.uintp)
    rows.data = c.builder.inttoptr(address, DOUBLE.as_pointer())
    rows.count = unbox_attribute(c, value, "count", types.int64)
    return NativeValue(rows._getvalue())


def _index_type(index: Any) -> Any:
    return types.UniTuple(types.int64, 2) if isinstance(index, types.BaseTuple) else types.int64


@infer_global(operator.getitem)
class GetRow(AbstractTemplate):
    def generic(self, args: Any, keywords: Any) -> Any:
        if isinstance(args[0], RowsType) and isinstance(as_scalar(args[1]), LanesType):
            rows, width = args[0], args[1].width
            fits = rows.fields is None and rows.width in (1, width)
            return (
                signature(LanesType(width, rows.single), rows, LanesType(width)) if fits else None
            )
        if isinstance(args[0], RowsType):
            return signature(args[0].entry(args[1]), args[0], _index_type(args[1]))
        return None


@infer_global(operator.setitem)
class SetRow(AbstractTemplate):
    def generic(self, args: Any, keywords: Any) -> Any:
        if isinstance(args[0], RowsType) and not isinstance(as_scalar(args[1]), LanesType):
            return signature(types.none, args[0], _index_type(args[1]), args[0].entry(args[1]))
        return None


def _pointers(context: Any, builder: Any, sig: Any, args: Any) -> list[Any]:
    """Where each field of the indexed entry lies."""
    kind, one_lane = sig.args[0], isinstance(sig.args[1], types.BaseTuple)
    data, count = cgutils.unpack_tuple(builder, args[0], 2)
    row, lane = cgutils.unpack_tuple(builder, args[1], 2) if one_lane else (args[1], INDEX(0))
    pointers = []
    for field in range(1 if kind.fields is None else kind.fields):
        first = builder.mul(builder.add(builder.mul(count, INDEX(field)), row), INDEX(kind.pitch))
        pointer = kind.moved(builder, data, builder.add(first, lane))
        whole = context.get_value_type(kind.lanes).as_pointer()
        pointers.append(pointer if one_lane else builder.bitcast(pointer, whole))
    return pointers


@lower_builtin(operator.getitem, RowsType, types.Any)
def _get_row(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    values = [builder.load(pointer, align=4) for pointer in _pointers(context, builder, sig, args)]
    values = [builder.fpext(one, DOUBLE) if one.type == FLOAT else one for one in values]
    if sig.args[0].fields is None:
        return values[0]
    return context.make_tuple(builder, sig.return_type, values)


@lower_builtin(operator.getitem, RowsType, LanesType)
def _get_own_rows(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    """Selecting among a few actions' rows is quicker than gathering."""
    rows, kind = sig.args
    one = signature(rows.entry(types.int64), rows, types.int64)
    found = cgutils.alloca_once(builder, context.get_value_type(sig.return_type), zfill=True)
    with cgutils.for_range(builder, builder.extract_value(args[0], 1)) as loop:
        row = _get_row(context, builder, one, [args[0], loop.index])
        own = builder.fcmp_ordered(
            "==", args[1], context.cast(builder, loop.index, types.int64, kind)
        )
        row = context.cast(builder, row, one.return_type, sig.return_type)
        builder.store(builder.select(own, row, builder.load(found)), found)
    return builder.load(found)


@infer_global(spans)
class Spans(AbstractTemplate):
    def generic(self, args: Any, keywords: Any) -> Any:
        return signature(RowsType(SPAN, None, False, args[0].single), *args)


@lower_builtin(spans, RowsType)
def _spans(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    count = builder.udiv(builder.extract_value(args[0], 1), INDEX(SPAN))
    return builder.insert_value(args[0], count, 1)


@infer_global(len)
class CountRows(AbstractTemplate):
    def generic(self, args: Any, keywords: Any) -> Any:
        return signature(types.int64, *args) if isinstance(args[0], RowsType) else None


@lower_builtin(len, RowsType)
def _count_rows(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    return builder.extract_value(args[0], 1)


@lower_builtin(operator.setitem, RowsType, types.Any, types.Any)
def _set_row(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    fields = sig.args[0].fields
    values = [args[2]] if fields is None else cgutils.unpack_tuple(builder, args[2], fields)
    for value, pointer in zip(values, _pointers(context, builder, sig, args), strict=True):
        builder.store(
            builder.fptrunc(value, FLOAT) if pointer.type.pointee == FLOAT else value,
            pointer,
            align=4,
        )
    return context.get_dummy_value()
