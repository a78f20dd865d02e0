"""Teaches Numba to read and write a struct's fields.

In a kernel a struct is two addresses: its own, and that of its tree's root, where the tree's size
is counted. Nothing is reference-counted, which is most of why this is fast.
"""

import enum
import functools
import operator
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, imputils
from numba.core.typing import templates
from numba.extending import NativeValue, intrinsic, models, register_model, unbox
from numba.np.arrayobj import populate_array
from numpy.typing import NDArray

S = TypeVar("S")

_INT64, _INT32 = ir.IntType(64), ir.IntType(32)


class Kind(enum.Enum):
    SCALAR = enum.auto()
    STRUCT = enum.auto()
    FIXED = enum.auto()
    VECTOR = enum.auto()
    MATRIX = enum.auto()
    LIST = enum.auto()


class Field(NamedTuple):
    name: str
    kind: Kind
    item: Any  # a NumPy dtype, or the StructType of a struct or list
    length: int
    offset: int

    @property
    def item_bytes(self) -> int:
        return int(self.item.size if isinstance(self.item, StructType) else self.item.itemsize)

    @property
    def numba_type(self) -> Any:
        if self.kind in (Kind.STRUCT, Kind.LIST):
            return self.item if self.kind is Kind.STRUCT else ListType(self.item)
        number = numba.from_dtype(self.item)
        if self.kind is Kind.SCALAR:
            # Small integers are read as int64: Numba adds signed to unsigned as floats.
            small = isinstance(number, types.Integer) and number.bitwidth < 64
            return types.int64 if small else number
        return types.Array(number, 2 if self.kind is Kind.MATRIX else 1, "C")


class StructType(types.Type):  # type: ignore[misc]
    def __init__(self, name: str, fields: tuple[Field, ...], size: int) -> None:
        self.fields, self.size = {field.name: field for field in fields}, size
        super().__init__(f"{name}_{zlib.crc32(repr(fields).encode()):08x}")

    def slots(self, base: int = 0) -> list[Field]:
        """The fields that own memory, with those of inner structs."""
        slots: list[Field] = []
        for field in self.fields.values():
            if field.kind is Kind.STRUCT:
                slots += field.item.slots(base + field.offset)
            elif field.kind in (Kind.VECTOR, Kind.MATRIX, Kind.LIST):
                slots.append(field._replace(offset=base + field.offset))
        return slots

    @functools.cached_property
    def layout(self) -> NDArray[np.int64]:
        """For each node: its slot's offset, its item's size, and how far off its children are."""
        nodes, rows = [Field("", Kind.LIST, self, 0, 0)], []
        for index, node in enumerate(nodes):
            first = len(nodes) - index
            nodes += node.item.slots() if node.kind is Kind.LIST else []
            rows.append((node.offset, node.item_bytes, first, len(nodes) - index))
        return np.array(rows, np.int64)


class ListType(types.Type):  # type: ignore[misc]
    """Its address is that of the list's slot."""

    def __init__(self, item: StructType) -> None:
        self.item = item
        super().__init__(f"list_of_{item.name}")


@register_model(StructType)
@register_model(ListType)
class _Addresses(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, typ: Any) -> None:
        super().__init__(manager, typ, [("address", types.int64), ("root", types.int64)])


def _pair(builder: Any, address: Any, root: Any) -> Any:
    return cgutils.pack_struct(builder, [address, root])


def _pointer(builder: Any, address: Any, offset: int, item: Any) -> Any:
    base = builder.inttoptr(address, cgutils.voidptr_t)
    return builder.bitcast(builder.gep(base, [_INT64(offset)]), item.as_pointer())


def _read_slot(builder: Any, slot: Any, offset: int = 0) -> tuple[Any, Any, Any]:
    data = builder.load(_pointer(builder, slot, offset, _INT64))
    rows, columns = (
        builder.zext(builder.load(_pointer(builder, slot, offset + at, _INT32)), _INT64)
        for at in (8, 12)
    )
    return data, rows, columns


@unbox(StructType)  # type: ignore[untyped-decorator]
def _unbox(typ: StructType, struct: Any, c: Any) -> Any:
    addresses = []
    for name in ("address", "root"):
        number = c.pyapi.object_getattr_string(struct, name)
        addresses.append(c.pyapi.long_as_longlong(number))
        c.pyapi.decref(number)
    return NativeValue(_pair(c.builder, *addresses))


@templates.infer_getattr
class _FieldTypes(templates.AttributeTemplate):  # type: ignore[misc]
    key = StructType

    def generic_resolve(self, typ: StructType, name: str) -> Any:
        if name in typ.fields:
            return typ.fields[name].numba_type
        return types.int64 if name in ("address", "root", "layout") else None


@imputils.lower_getattr_generic(StructType)  # type: ignore[untyped-decorator]
def _get_field(context: Any, builder: Any, typ: StructType, struct: Any, name: str) -> Any:
    address, root = builder.extract_value(struct, 0), builder.extract_value(struct, 1)
    if name == "layout":
        table = ir.Constant.literal_array([_INT64(int(word)) for word in typ.layout.flat])
        constant = cgutils.global_constant(builder, builder.module.get_unique_name("layout"), table)
        return builder.ptrtoint(constant, _INT64)
    if name not in typ.fields:
        return address if name == "address" else root
    field = typ.fields[name]
    if field.kind in (Kind.STRUCT, Kind.LIST):
        return _pair(builder, builder.add(address, _INT64(field.offset)), root)
    number = numba.from_dtype(field.item)
    place = _pointer(builder, address, field.offset, context.get_data_type(number))
    if field.kind is Kind.SCALAR:
        value = context.unpack_value(builder, number, place)
        return context.cast(builder, value, number, field.numba_type)
    size = _INT64(field.item_bytes)
    shape, strides = [_INT64(field.length)], [size]
    if field.kind is not Kind.FIXED:
        data, rows, columns = _read_slot(builder, address, field.offset)
        place, shape = builder.inttoptr(data, place.type), [rows]
        if field.kind is Kind.MATRIX:
            shape, strides = [rows, columns], [builder.mul(columns, size), size]
    array = context.make_array(field.numba_type)(context, builder)
    populate_array(array, data=place, shape=shape, strides=strides, itemsize=size, meminfo=None)
    return array._getvalue()


@imputils.lower_setattr_generic(StructType)  # type: ignore[untyped-decorator]
def _set_field(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    field = signature.args[0].fields[name]
    if field.kind is not Kind.SCALAR:
        raise numba.TypingError(f"{name} is not a number: use resize, assign or {name}[:] = ...")
    number = numba.from_dtype(field.item)
    address = builder.extract_value(arguments[0], 0)
    place = _pointer(builder, address, field.offset, context.get_data_type(number))
    value = context.cast(builder, arguments[1], signature.args[1], number)
    context.pack_value(builder, number, value, place)


@templates.infer_global(len)
class _ListLength(templates.AbstractTemplate):  # type: ignore[misc]
    def generic(self, arguments: Any, keywords: Any) -> Any:
        return types.int64(*arguments) if isinstance(arguments[0], ListType) else None


@imputils.lower_builtin(len, ListType)  # type: ignore[untyped-decorator]
def _list_length(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return _read_slot(builder, builder.extract_value(arguments[0], 0))[1]


@templates.infer_global(operator.getitem)
class _ListItem(templates.AbstractTemplate):  # type: ignore[misc]
    def generic(self, arguments: Any, keywords: Any) -> Any:
        items, index = arguments
        if isinstance(items, ListType) and isinstance(index, types.Integer):
            return items.item(items, types.int64)
        return None


@imputils.lower_builtin(operator.getitem, ListType, types.int64)  # type: ignore[untyped-decorator]
def _list_item(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    items, index = arguments
    data, rows, _ = _read_slot(builder, builder.extract_value(items, 0))
    if context.enable_boundscheck:
        cgutils.do_boundscheck(context, builder, index, rows)
    address = builder.add(data, builder.mul(index, _INT64(signature.return_type.size)))
    return _pair(builder, address, builder.extract_value(items, 1))


def pointer_to(struct: type[S]) -> Callable[[int], S]:
    """A function with which kernels see an address as the root of a `struct`."""
    return cast(Callable[[int], S], pointer_to_type(cast(Any, struct)._numba_type_))


def pointer_to_type(typ: StructType) -> Any:
    def typed(context: Any, address: Any) -> Any:
        return typ(types.int64), lambda _, builder, __, values: _pair(builder, values[0], values[0])

    return intrinsic(typed)
