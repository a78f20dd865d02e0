"""The bridge between Python objects and kernels.

msgspec turns whole objects into MessagePack, or back, so Python never loops over fields. Kernels
read only what msgspec has just written, and need not doubt it.
"""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import msgspec
import numpy as np

from spasc.compiled.buffer import Buffer, append, extend
from spasc.compiled.jit import inlined, kernel
from spasc.compiled.raw import Bytes, view, wide
from spasc.compiled.structs import Struct, Vector
from spasc.compiled.verbs import resize

NIL, FALSE, TRUE, BINARY, FLOAT, UINT64, INT64 = 0xC0, 0xC2, 0xC3, 0xC6, 0xCB, 0xCF, 0xD3
STRING, ARRAY, MAP = 0xDB, 0xDD, 0xDF
_SLICE = 256  # rows


class Reader(Struct):
    next: int  # the address of the next value


@inlined
def peek(reader: Reader) -> int:
    return wide(view(reader.next, 1, np.uint8)[0])


@inlined
def read_tag(reader: Reader) -> int:
    tag = peek(reader)
    reader.next += 1
    return tag


@inlined
def is_string(tag: int) -> bool:
    return 0xA0 <= tag <= 0xBF or 0xD9 <= tag <= STRING


@inlined
def is_array(tag: int) -> bool:
    return 0x90 <= tag <= 0x9F or 0xDC <= tag <= ARRAY


@inlined
def _read_unsigned(reader: Reader, size: int) -> int:
    value, data = 0, view(reader.next, size, np.uint8)
    for index in range(size):
        value = value << 8 | wide(data[index])
    reader.next += size
    return value


@kernel
def read_length(reader: Reader) -> int:
    """The length of a string, binary, array or map. Nil has none."""
    tag = read_tag(reader)
    if tag <= NIL:
        return tag & (0x1F if tag >= 0xA0 else 0x0F)
    if tag <= BINARY:
        return _read_unsigned(reader, 1 << tag - 0xC4)
    return _read_unsigned(reader, 1 << tag - 0xD9 if tag <= STRING else 2 << tag % 2)


@inlined
def read_bytes(reader: Reader) -> Bytes:
    short = 0xA0 <= peek(reader) <= 0xBF
    size = read_tag(reader) - 0xA0 if short else read_length(reader)
    reader.next += size
    return view(reader.next - size, size, np.uint8)


@inlined
def read_number(reader: Reader) -> float:
    """A float or a boolean, or NaN for nil."""
    tag = read_tag(reader)
    if tag == FLOAT:
        return float(np.int64(_read_unsigned(reader, 8)).view(np.float64))
    return np.nan if tag == NIL else 1.0 if tag == TRUE else 0.0


@kernel
def read_integer(reader: Reader) -> tuple[bool, np.uint64]:
    """Whether it is negative, and its magnitude."""
    tag = read_tag(reader)
    if tag < 0x80 or tag >= 0xE0:
        return tag >= 0xE0, np.uint64(min(tag, 0x100 - tag))
    size = 1 << tag % 4
    value = _read_unsigned(reader, size)
    if tag <= UINT64:
        return False, np.uint64(value)
    unused = 64 - 8 * size
    return True, np.uint64(-(value << unused >> unused))


@inlined
def write_tag(out: Buffer, tag: int) -> None:
    view(extend(out, 1), 1, np.uint8)[0] = tag


@inlined
def _write_tagged(out: Buffer, tag: int, value: int, size: int) -> None:
    data = view(extend(out, 1 + size), 1 + size, np.uint8)
    data[0] = tag
    for index in range(size):
        data[size - index] = value >> 8 * index & 0xFF


@kernel
def write_length(out: Buffer, tag: int, length: int) -> None:
    """Begin a STRING, BINARY, ARRAY or MAP."""
    _write_tagged(out, tag, length, 4)


@kernel
def write_bytes(out: Buffer, tag: int, data: Bytes) -> None:
    write_length(out, tag, len(data))
    append(out, data)


@kernel
def write_integer(out: Buffer, value: int, tag: int = INT64) -> None:
    _write_tagged(out, tag, value, 8)


@inlined
def write_float(out: Buffer, value: float) -> None:
    write_integer(out, int(np.float64(value).view(np.int64)), FLOAT)


class Packed(NamedTuple):
    """A table's cells, not yet Python objects."""

    cells: bytes
    rows: int
    width: int
    slice_starts: list[int]

    def columns(self) -> list[list[Any]]:
        return self._columns(self.rows, 0, None)

    def slices(self) -> Iterator[list[list[Any]]]:
        """The columns of a few rows at a time, whose objects stay in the processor's cache."""
        for number, (start, end) in enumerate(pairwise([*self.slice_starts, len(self.cells)])):
            yield self._columns(min(self.rows - number * _SLICE, _SLICE), start, end)

    def _columns(self, rows: int, start: int, end: int | None) -> list[list[Any]]:
        header = bytes([ARRAY]) + (rows * self.width).to_bytes(4)
        cells = msgspec.msgpack.decode(header + memoryview(self.cells)[start:end])
        return [cells[column :: self.width] for column in range(self.width)]


class Table(Struct):
    """Values that a kernel writes row by row, and Python takes column by column."""

    cells: Buffer
    rows: int
    slice_starts: Vector[np.int64]

    def take(self, width: int) -> list[list[Any]]:
        return self.take_packed(width).columns() if self.rows else [[] for _ in range(width)]

    def take_rows(self, width: int) -> Iterable[tuple[Any, ...]]:
        return zip(*self.take(width), strict=True) if self.rows else ()

    def take_packed(self, width: int) -> Packed:
        if not (rows := self.rows):
            return Packed(b"", 0, width, [])
        self.rows, starts = 0, self.slice_starts.tolist() if rows > _SLICE else [0]
        return Packed(self.cells.take(), rows, width, starts)


@inlined
def add_row(table: Table) -> Buffer:
    """Where to write one more row's cells."""
    if table.rows % _SLICE == 0:
        _start_slice(table)
    table.rows += 1
    return table.cells


@kernel
def _start_slice(table: Table) -> None:
    resize(table, "slice_starts", table.rows // _SLICE + 1)
    table.slice_starts[table.rows // _SLICE] = table.cells.size
