"""Numba types for `Struct` instances, passed by value, with their methods compiled on demand."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing import signature
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import (
    NativeValue,
    lower_builtin,
    lower_getattr_generic,
    models,
    register_model,
    type_callable,
    unbox,
)

from pipeline.core.digests import digest
from pipeline.core.libraries import is_users
from pipeline.kernels import step_sizes
from pipeline.kernels.backend import calls, functions
from pipeline.kernels.backend.lane_types import LanesType, RowsType, unbox_attribute
from pipeline.kernels.compiled import Constant, Struct
from pipeline.kernels.lanes import LaneValues, OneLane, Rows
from pipeline.kernels.sparse import FeatureVector

# Types are pickled into the disk cache, so they refer to their class by name alone.
_CLASSES: dict[str, type] = {}


def describe(value: Any) -> Any:
    """A cheap, hashable stand-in for a value's Numba type, or None if compiled code cannot see it."""
    kind: type = type(value)
    return _describer(kind)(value)


@functools.cache
def _describer(kind: type) -> Callable[[Any], Any]:
    """Each call of a kernel describes hundreds of values, so the choice is made once for a type."""
    ways: list[tuple[Any, Callable[[Any], Any]]] = [
        (Struct, _describe_struct),
        (
            Rows,
            lambda rows: ("rows", rows.width, rows.fields, issubclass(kind, OneLane), rows.single),
        ),
        (LaneValues, lambda values: ("lanes", len(values), values.itemsize == 4)),
        (np.ndarray, _describe_array),
        (bool | np.bool_, lambda _: ("scalar", "boolean")),
        (Constant, lambda number: ("constant", int(number))),
        (int | np.integer, lambda _: ("scalar", "int64")),
        (float | np.floating, lambda _: ("scalar", "float64")),
        (np.random.Generator, lambda _: ("generator",)),
        (
            tuple,
            lambda all_: ("tuple", items) if all(items := tuple(map(describe, all_))) else None,
        ),
    ]
    return next((way for base, way in ways if issubclass(kind, base)), lambda _: None)


def _describe_struct(struct: Struct) -> Any:
    fields = [(name, seen) for name, field in vars(struct).items() if (seen := describe(field))]
    return "struct", type(struct), tuple(fields)


def _describe_array(array: np.ndarray) -> Any:
    if array.dtype.kind not in "biuf":
        return None
    flags = array.flags
    return "array", array.dtype, array.ndim, "C" if flags.c_contiguous else "A", not flags.writeable


def numba_type(description: Any) -> Any:
    match description:
        case "struct", owner, fields:
            return StructType(owner, {name: numba_type(field) for name, field in fields})
        case "rows", *shape:
            return RowsType(*shape)
        case "lanes", *shape:
            return LanesType(*shape)
        case "array", dtype, dimensions, layout, readonly:
            return types.Array(numba.from_dtype(dtype), dimensions, layout, readonly)
        case "constant", number:
            return types.IntegerLiteral(number)
        case "scalar", name:
            return getattr(types, name)
        case ("generator",):
            return BorrowedGenerator("Generator")
        case "tuple", items:
            return types.Tuple([numba_type(item) for item in items])
    raise TypeError("compiled code cannot take this argument")


class StructType(types.Type):
    def __init__(self, owner: type[Struct], fields: dict[str, Any]) -> None:
        self.fields, self.is_users, self.is_vector = (
            fields,
            is_users(owner),
            FeatureVector in owner.__mro__,
        )
        code = functions.snapshot.fingerprint(owner, messages=True)
        layout = [(name, kind.name) for name, kind in fields.items()]
        super().__init__(f"{owner.__name__}_{digest(code, owner.__qualname__, layout)}")
        _CLASSES[self.name] = owner

    def class_attribute(self, name: str) -> Any:
        if "_first" in self.fields:  # a PerLane
            return self.fields["_first"].class_attribute(name)
        return inspect.getattr_static(_CLASSES[self.name], name, None)

    @property
    def width(self) -> int:
        return self.fields["width"].literal_value


@register_model(StructType)
class StructModel(models.PrimitiveModel):
    """One LLVM value. Numba's own model would pass each of its hundreds of words as an argument."""

    def __init__(self, manager: Any, struct: StructType) -> None:
        members = [manager.lookup(kind).get_value_type() for kind in struct.fields.values()]
        super().__init__(manager, struct, ir.LiteralStructType(members))


@unbox(StructType)
def _unbox_struct(struct: StructType, value: Any, c: Any) -> Any:
    return NativeValue(_unbox_fields(c, struct, value), is_error=c.pyapi.c_api_error())


def _unbox_fields(c: Any, struct: StructType, owner: Any) -> Any:
    native = ir.Constant(c.context.get_value_type(struct), None)
    for position, (name, kind) in enumerate(struct.fields.items()):
        if isinstance(kind, types.IntegerLiteral):
            continue
        if isinstance(kind, StructType):
            inner = c.pyapi.object_getattr_string(owner, name)
            field = _unbox_fields(c, kind, inner)
            c.pyapi.decref(inner)
        else:
            place = cgutils.alloca_once(c.builder, c.context.get_value_type(kind))
            text = c.context.insert_const_string(c.builder.module, name)
            c.builder.call(_unboxer(c, kind, place.type), [owner, text, place])
            field = c.builder.load(place)
        native = c.builder.insert_value(native, field, position)
    return native


def _unboxer(c: Any, kind: Any, pointer: Any) -> Any:
    """A function that reads one attribute of this type. Sharing it keeps a kernel's entry short."""
    prototype = ir.FunctionType(ir.VoidType(), [c.pyapi.pyobj, c.pyapi.cstring, pointer])
    function = cgutils.get_or_insert_function(c.builder.module, prototype, f"unbox {kind}")
    if function.is_declaration:
        function.linkage = "internal"
        function.attributes.add("noinline")
        builder, (owner, name, place) = ir.IRBuilder(function.append_basic_block()), function.args
        api = c.context.get_python_api(builder)
        prototype = ir.FunctionType(api.pyobj, [api.pyobj, api.cstring])
        getter = cgutils.get_or_insert_function(builder.module, prototype, "PyObject_GetAttrString")
        attribute = builder.call(getter, [owner, name])
        builder.store(api.to_native_value(kind, attribute).value, place)
        api.decref(attribute)
        builder.ret_void()
    return function


@infer_getattr
class StructAttribute(AttributeTemplate):
    key = StructType

    def generic_resolve(self, struct: StructType, name: str) -> Any:
        if name in struct.fields:
            return types.unliteral(struct.fields[name])
        member = struct.class_attribute(name)
        if inspect.isfunction(member):
            return types.BoundFunction(calls.template(member, True), struct)
        return numba.typeof(member) if describe(member) else None


@lower_getattr_generic(StructType)
def _get_attribute(context: Any, builder: Any, struct: StructType, value: Any, name: str) -> Any:
    if isinstance(struct.fields.get(name), types.IntegerLiteral):
        return context.get_constant(types.int64, struct.fields[name].literal_value)
    if name in struct.fields:
        return builder.extract_value(value, list(struct.fields).index(name))
    constant = struct.class_attribute(name)
    return context.get_constant_generic(builder, numba.typeof(constant), constant)


@type_callable(step_sizes.scaled)
def _type_scaled(context: Any) -> Any:
    return lambda rule, factor: signature(rule, rule, types.float64)


@lower_builtin(step_sizes.scaled, StructType, types.float64)
def _scaled(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    rule = args[0]
    for position, (name, kind) in enumerate(sig.args[0].fields.items()):
        if name.startswith(step_sizes.PREFIX) and isinstance(kind, LanesType | types.Float):
            factor = context.cast(builder, args[1], types.float64, kind)
            product = builder.fmul(builder.extract_value(rule, position), factor)
            rule = builder.insert_value(rule, product, position)
    return rule


class BorrowedGenerator(types.NumPyRandomGeneratorType):
    """A NumPy generator without the counted reference that Numba's own type would leak here."""


@register_model(BorrowedGenerator)
class GeneratorModel(models.StructModel):
    def __init__(self, manager: Any, generator: BorrowedGenerator) -> None:
        bits = types.NumPyRandomBitGeneratorType("bit_generator")
        super().__init__(manager, generator, [("bit_generator", bits)])


@unbox(BorrowedGenerator)
def _unbox_generator(kind: BorrowedGenerator, value: Any, c: Any) -> Any:
    generator = cgutils.create_struct_proxy(kind)(c.context, c.builder)
    bits = types.NumPyRandomBitGeneratorType("bit_generator")
    generator.bit_generator = unbox_attribute(c, value, "bit_generator", bits)
    return NativeValue(generator._getvalue())
