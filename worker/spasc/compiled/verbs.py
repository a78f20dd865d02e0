"""What kernels, and Python, can do to a struct, besides reading and writing its fields."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from numba import types

from spasc.compiled import trees
from spasc.compiled.jit import inlined
from spasc.compiled.linking import make_callable
from spasc.compiled.pointers import Kind, pointer_to_type
from spasc.compiled.structs import Struct

S = TypeVar("S", bound=Struct)


def resize(struct: Struct, field: str, rows: int, columns: int = 1) -> None:
    """Give an array or a list a new size. What fits is kept, and the rest is zero.

    It costs next to nothing if the size is the same. Otherwise the memory moves, so arrays and
    list items taken from this field before must be taken again. `field` is a literal.
    """
    slot = struct._numba_type_.fields[field]
    address = struct.address + slot.offset
    if slot.kind is Kind.LIST:
        trees.resize_list(slot.item.layout.ctypes.data, address, struct.root, rows)
    else:
        trees.resize_slot(address, struct.root, slot.item_bytes, rows, columns)


@functools.cache
def _resizer(struct: Any, field: Any, rows: Any, columns: Any) -> Callable[..., None] | None:
    """`resize` as a kernel, for one field."""
    if not isinstance(field, types.StringLiteral):
        return None
    slot = struct.fields[field.literal_value]
    offset, item_bytes = slot.offset, slot.item_bytes
    if slot.kind is Kind.LIST:
        items = pointer_to_type(slot.item)
        return lambda struct, field, rows, columns: trees.resize_list(
            items(0).layout, struct.address + offset, struct.root, rows
        )
    return lambda struct, field, rows, columns: trees.reshape(
        struct.address + offset, struct.root, item_bytes, rows, columns
    )


make_callable(resize, inline=True, choose=_resizer)


@inlined
def clear(struct: Struct) -> None:
    """Make a struct as new: zero, with nothing held."""
    trees.clear(struct.layout, struct.address, struct.root)


@inlined
def assign(target: S, source: S) -> None:
    """Make `target` a deep copy of `source`, which is of the same class."""
    trees.assign(target.layout, target.address, target.root, source.address)


@inlined
def swap(first: S, second: S) -> None:
    """Exchange two structs of one class in one tree, without copying what they hold."""
    trees.swap(first.layout, first.address, second.address)
