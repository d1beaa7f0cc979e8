"""Lowers a call on a `PerLane` to a loop over its lanes."""

import inspect
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing import signature

from pipeline.kernels.backend.lane_types import (
    INDEX,
    LanesType,
    MaskType,
    RowsType,
    VectorType,
)

Reader = Callable[[Any], Any]
"""From a lane's number to its part of a value."""
_COLUMN = types.Array(types.float64, 1, "A")


def is_per_lane(kind: Any) -> bool:
    return hasattr(kind, "is_users") and "_offsets" in kind.fields


def own_types(function: Any, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """The types that one lane's call gets."""
    parameters = inspect.signature(function, follow_wrapped=False).parameters.values()
    return tuple(
        types.int64 if isinstance(kind, LanesType) and p.annotation is int else _own_type(kind)
        for kind, p in zip(arguments, parameters, strict=True)
    )


def _own_type(kind: Any) -> Any:
    if is_per_lane(kind):
        return kind.fields["_first"]
    if isinstance(kind, types.BaseAnonymousTuple):
        return types.Tuple(list(map(_own_type, kind)))
    if isinstance(kind, RowsType) and kind.width > 1 and kind.fields is None:
        return RowsType(1, None, False, True, kind.width) if kind.single else _COLUMN
    return kind.of(1, kind.single) if isinstance(kind, VectorType) else kind


def gathered_type(kind: Any, width: int) -> Any:
    """What all lanes' results make together; None if they make nothing."""
    if isinstance(kind, types.BaseAnonymousTuple):
        parts = [gathered_type(part, width) for part in kind]
        return None if None in parts else types.Tuple(parts)
    if isinstance(kind, VectorType):
        return type(kind)(width, kind.single)
    if isinstance(kind, types.Boolean | types.Number):
        return (MaskType if isinstance(kind, types.Boolean) else LanesType)(width)
    return kind if kind == types.none else None


def takes_a_lane(function: Any) -> bool:
    return list(inspect.signature(function, follow_wrapped=False).parameters)[1:2] == ["lane"]


def lower(context: Any, builder: Any, function: Any, callee: Any, sig: Any, args: Any) -> Any:
    """`callee` is the compiled method for one lane."""
    own = signature(callee.result, *own_types(function, sig.args))

    def implementation(builder: Any, values: list[Any]) -> Any:
        return callee.call(context, builder, own, values)

    readers = [
        _reader(context, builder, *each) for each in zip(sig.args, own.args, args, strict=True)
    ]
    if takes_a_lane(function):
        lane = context.cast(builder, args[1], sig.args[1], types.int64)
        readers[1] = lambda _: context.get_constant(own.args[1], 0)
        return implementation(builder, [read(lane) for read in readers])
    write, result = _gatherer(context, builder, own.return_type, sig.return_type)
    count = builder.extract_value(_offsets(context, builder, sig.args[0], args[0]).shape, 0)
    with cgutils.for_range(builder, count) as loop:
        write(loop.index, implementation(builder, [read(loop.index) for read in readers]))
    return result()


def _field(builder: Any, kind: Any, value: Any, name: str) -> Any:
    return builder.extract_value(value, list(kind.fields).index(name))


def _offsets(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    offsets = _field(builder, kind, value, "_offsets")
    return context.make_array(kind.fields["_offsets"])(context, builder, offsets)


def _reader(context: Any, builder: Any, kind: Any, own: Any, value: Any) -> Reader:
    if is_per_lane(kind):
        first, offsets = (
            _field(builder, kind, value, "_first"),
            _offsets(context, builder, kind, value),
        )
        return lambda lane: _shifted(
            context, builder, own, first, builder.load(builder.gep(offsets.data, [lane])), lane
        )
    if isinstance(kind, types.BaseAnonymousTuple):
        values = cgutils.unpack_tuple(builder, value, len(kind))
        parts = [_reader(context, builder, *each) for each in zip(kind, own, values, strict=True)]
        return lambda lane: context.make_tuple(builder, own, [read(lane) for read in parts])
    if isinstance(kind, VectorType):
        held = builder.bitcast(cgutils.alloca_once_value(builder, value), kind.element.as_pointer())

        def element(lane: Any) -> Any:
            one = builder.load(builder.gep(held, [lane]))
            if isinstance(kind, MaskType):
                one = builder.icmp_signed("<", one, one.type(0))
            return context.cast(builder, one, kind.scalar, own)

        return element
    if isinstance(kind, RowsType) and own == _COLUMN:
        return lambda lane: _column(context, builder, kind, value, lane)
    if isinstance(kind, RowsType) and own != kind:
        data = builder.extract_value(value, 0)
        return lambda lane: builder.insert_value(
            value, builder.bitcast(kind.moved(builder, data, lane), data.type), 0
        )
    return lambda _: value


def _column(context: Any, builder: Any, kind: RowsType, rows: Any, lane: Any) -> Any:
    data, count = cgutils.unpack_tuple(builder, rows, 2)
    array = context.make_array(_COLUMN)(context, builder)
    context.populate_array(
        array,
        data=builder.gep(data, [lane]),
        shape=[count],
        strides=[INDEX(8 * kind.width)],
        itemsize=INDEX(8),
        meminfo=None,
    )
    return array._getvalue()


def _shifted(context: Any, builder: Any, kind: Any, value: Any, offset: Any, lane: Any) -> Any:
    """The value, with every pointer to data moved on by `offset` bytes."""

    if isinstance(kind, types.Array | RowsType):
        proxy = cgutils.create_struct_proxy(kind)(context, builder, value)
        start = builder.bitcast(proxy.data, ir.IntType(8).as_pointer())
        is_own = getattr(kind, "one_lane", False)
        by = builder.mul(lane, INDEX(4 if kind.single else 8)) if is_own else offset
        proxy.data = builder.bitcast(builder.gep(start, [by]), proxy.data.type)
        return proxy._getvalue()
    members = kind.fields.values() if hasattr(kind, "is_users") else ()
    for position, member in enumerate(members):
        part = builder.extract_value(value, position)
        value = builder.insert_value(
            value, _shifted(context, builder, member, part, offset, lane), position
        )
    return value


def _gatherer(context: Any, builder: Any, own: Any, kind: Any) -> tuple[Any, Callable[[], Any]]:
    """A function that takes one lane's result, and one that gives all lanes' together."""
    if isinstance(kind, types.BaseAnonymousTuple):
        parts = [_gatherer(context, builder, *each) for each in zip(own, kind, strict=True)]

        def write_all(lane: Any, result: Any) -> None:
            for position, (write, _) in enumerate(parts):
                write(lane, builder.extract_value(result, position))

        return write_all, lambda: context.make_tuple(builder, kind, [get() for _, get in parts])
    if not isinstance(kind, VectorType):
        return lambda lane, result: None, context.get_dummy_value
    held = cgutils.alloca_once(builder, context.get_value_type(kind))  # idle lanes stay zero

    def write(lane: Any, result: Any) -> None:
        one = context.cast(builder, result, own, kind.scalar)
        place = builder.gep(builder.bitcast(held, kind.element.as_pointer()), [lane])
        builder.store(builder.sext(one, kind.element) if isinstance(kind, MaskType) else one, place)

    return write, lambda: builder.load(held)
