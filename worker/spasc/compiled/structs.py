"""Named state for kernels, declared as a class.

    class Clusters(Struct):
        updates: int
        sums: Matrix[np.float32]

    class Pool(Struct):
        members: list[Clusters]

Kernels and Python both read it as `pool.members[2].sums[0, 3]`. Everything starts as zero or
empty, and arrays and lists take memory only once `resize` gives them a size. A struct and all
that it holds form a tree, which is counted, stored and freed as one.
"""

import ctypes
import weakref
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Self, TypeVar, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

from spasc.compiled import trees
from spasc.compiled.pointers import Field, Kind, StructType
from spasc.compiled.trees import SLOT_BYTES

T = TypeVar("T", bound=np.generic)

Int32 = Annotated[int, np.int32]
UInt8 = Annotated[int, np.uint8]
UInt16 = Annotated[int, np.uint16]
UInt32 = Annotated[int, np.uint32]
UInt64 = Annotated[int, np.uint64]
Float32 = Annotated[float, np.float32]
Vector = Annotated[NDArray[T], Kind.VECTOR]
Matrix = Annotated[NDArray[T], Kind.MATRIX]


@dataclass(frozen=True)
class Fixed:
    """`Annotated[Vector[np.float32], Fixed(8)]` is eight numbers held in the struct itself."""

    length: int


class _Life:
    """A tree's structs share this. If they held each other, freeing would await the collector."""


class Struct:
    """Calling the class makes a new tree, which is freed when Python holds no part of it."""

    _numba_type_: ClassVar[StructType]
    layout: ClassVar[int]

    def __init_subclass__(cls) -> None:
        fields, size = [], 0
        for name, hint in get_type_hints(cls, include_extras=True).items():
            if get_origin(hint) is not ClassVar:
                kind, item, length, width, alignment = _describe(hint)
                size += -size % alignment
                fields.append(Field(name, kind, item, length, size))
                setattr(cls, name, _ATTRIBUTES[kind](fields[-1], hint))
                size += width
        name = f"{cls.__module__}.{cls.__qualname__}"
        cls._numba_type_ = StructType(name, tuple(fields), size + -size % 8)
        cls.layout = cls._numba_type_.layout.ctypes.data

    def __init__(self, **values: object) -> None:
        self.address = self.root = trees.new_tree(self.layout)
        self._life: _Life | None = _Life()
        # At exit the system takes the memory back faster than we could.
        weakref.finalize(self._life, trees.free_tree, self.layout, self.root).atexit = False
        for name, value in values.items():
            setattr(self, name, value)

    @classmethod
    def at(cls, address: int, owner: "Struct | None" = None) -> Self:
        """The struct that lies at `address`, inside `owner` or as the root of a tree."""
        struct = cls.__new__(cls)
        struct.address = address
        struct.root, struct._life = (owner.root, owner._life) if owner else (address, None)
        return struct

    @property
    def nbytes(self) -> int:
        """The size of the whole tree."""
        return trees.bytes_in(self.root)


def _describe(hint: Any) -> tuple[Kind, Any, int, int, int]:
    """The kind, item, fixed length, width and alignment of a field."""
    if get_origin(hint) is list:
        return Kind.LIST, get_args(hint)[0]._numba_type_, 0, SLOT_BYTES, 8
    if isinstance(hint, type) and issubclass(hint, Struct):
        return Kind.STRUCT, hint._numba_type_, 0, hint._numba_type_.size, 8
    base, *marks = get_args(hint) or (hint, hint)
    if not isinstance(marks[0], Kind):
        dtype = np.dtype(marks[0])
        return Kind.SCALAR, dtype, 0, dtype.itemsize, dtype.itemsize
    dtype = np.dtype(get_args(get_args(base)[-1])[0] if get_args(base)[1:] else get_args(base)[0])
    if isinstance(fixed := marks[-1], Fixed):
        return Kind.FIXED, dtype, fixed.length, fixed.length * dtype.itemsize, dtype.itemsize
    return marks[0], dtype, 0, SLOT_BYTES, 8


_ANY_MEMORY = ctypes.c_char * 2**48  # making a type for each size would be slow


class _Attribute:
    """A field as Python sees it."""

    def __init__(self, field: Field, hint: Any) -> None:
        self.field, self.hint, self.offset = field, hint, field.offset


class _Scalar(_Attribute):
    def __init__(self, field: Field, hint: Any) -> None:
        super().__init__(field, hint)
        self._at = np.ctypeslib.as_ctypes_type(field.item).from_address

    def __get__(self, struct: Struct, owner: type) -> Any:
        return self._at(struct.address + self.offset).value

    def __set__(self, struct: Struct, value: Any) -> None:
        self._at(struct.address + self.offset).value = value


class _Inner(_Attribute):
    def __get__(self, struct: Struct, owner: type) -> Any:
        inner = self.hint.at(struct.address + self.offset, struct)
        setattr(struct, self.field.name, inner)  # it never moves within the outer one
        return inner


class _List(_Attribute):
    def __get__(self, struct: Struct, owner: type) -> Any:
        slot, item = trees.Slot.from_address(struct.address + self.offset), get_args(self.hint)[0]
        return [
            item.at(slot.data + row * self.field.item_bytes, struct) for row in range(slot.rows)
        ]


class _Fixed(_Attribute):
    def __get__(self, struct: Struct, owner: type) -> Any:
        return _view(struct, struct.address + self.offset, self.field.item, self.field.length)

    def __set__(self, struct: Struct, value: Any) -> None:
        self.__get__(struct, type(struct))[...] = value


class _Vector(_Attribute):
    """A view, good until the next `resize`."""

    def __get__(self, struct: Struct, owner: type) -> Any:
        slot = trees.Slot.from_address(struct.address + self.offset)
        return _view(struct, slot.data, self.field.item, slot.rows * slot.columns)

    def __set__(self, struct: Struct, value: Any) -> None:
        value, address = np.array(value, self.field.item), struct.address + self.offset
        trees.resize_slot(address, struct.root, self.field.item_bytes, *(*value.shape, 1)[:2])
        self.__get__(struct, type(struct))[...] = value


class _Matrix(_Vector):
    def __get__(self, struct: Struct, owner: type) -> Any:
        slot = trees.Slot.from_address(struct.address + self.offset)
        return super().__get__(struct, owner).reshape(slot.rows, slot.columns)


_ATTRIBUTES = {
    Kind.SCALAR: _Scalar,
    Kind.STRUCT: _Inner,
    Kind.LIST: _List,
    Kind.FIXED: _Fixed,
    Kind.VECTOR: _Vector,
    Kind.MATRIX: _Matrix,
}


def _view(struct: Struct, address: int, item: Any, count: int) -> NDArray[Any]:
    memory: Any = _ANY_MEMORY.from_address(address or 1)
    memory.owner = struct
    return np.frombuffer(memoryview(memory), item, count)
