"""A shard's journal: every row that it has processed, in order, each known by its position.

New rows gather in `tail`. The owner may move them to files, from which single rows are read back
when they are wanted. That read is the engine's only I/O: it keeps waiting events out of memory.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numba import types
from numpy.typing import NDArray

from spasc.compiled import Struct, Vector, entry, inlined, kernel
from spasc.compiled.buffer import Buffer, extend
from spasc.compiled.hashing import hash_words
from spasc.compiled.raw import Bytes, address_of, move, zero
from spasc.errors import DamagedStateError
from spasc.events import rows
from spasc.events.builder import Rows, add_start
from spasc.events.rows import HEADER_BYTES, Row, row_at

FIRST_POSITION = 512  # so that 0 can mean "no row"
FILE_BYTES = 1 << 28
_LEAST_READ_BYTES, _MOST_GUESSED_BYTES = 512, 8192
_SPAN_BYTES = 1 << 20

pread = types.ExternalFunction("pread", types.int64(types.int32, *[types.int64] * 3))


class Journal(Struct):
    tail: Buffer
    tail_start: int
    # Descriptors. File `n` holds the positions from `n * FILE_BYTES`, and `files[0]` is this one:
    first_file: int
    files: Vector[np.int32]


@inlined
def end_of(journal: Journal) -> int:
    return journal.tail_start + journal.tail.size


@kernel
def write_row(journal: Journal, source: Row, kind: int, label: Row, memo: Bytes) -> Row:
    """Append a copy of `source` with the label of `label`. It stays valid until the next."""
    kept = rows.label_at(source) - source.address
    label_bytes = 0 if kind == rows.EVENT else label.label_bytes
    size = kept + label_bytes + len(memo)
    size += -size % 8
    row = row_at(extend(journal.tail, size))
    zero(row.address + size - 8, 8)
    move(row.address, source.address, kept)
    move(row.address + kept, rows.label_at(label), label_bytes)
    move(row.address + kept + label_bytes, address_of(memo), len(memo))
    row.size, row.kind, row.memo_bytes = size, kind, len(memo)
    row.label_bytes = label_bytes
    row.label_type = rows.ABSENT if kind == rows.EVENT else label.label_type
    return row


@inlined
def checksum(row: Row) -> int:
    return hash_words(row.address + 8, row.size - 8)


@kernel
def _copy(journal: Journal, position: int, size: int, into: Buffer) -> None:
    address, end = extend(into, size), position + size
    while position < min(end, journal.tail_start):
        file, offset = position // FILE_BYTES - journal.first_file, position % FILE_BYTES
        wanted = min(min(end, journal.tail_start) - position, FILE_BYTES - offset)
        if not 0 <= file < len(journal.files):
            raise DamagedStateError("a part of the journal is missing")
        got = pread(journal.files[file], address, wanted, offset)
        if got <= 0:
            raise DamagedStateError("a journal file is cut short")
        position, address = position + got, address + got
    tail = address_of(journal.tail.memory)
    move(address, tail + position - journal.tail_start, end - position)


@kernel
def _fetch(journal: Journal, position: int, guess: int, into: Buffer) -> None:
    """Fill `into` with about `guess` bytes from `position`, and at least one whole row."""
    into.size, available = 0, end_of(journal) - position
    if available < HEADER_BYTES:
        raise DamagedStateError("the journal ends inside a row")
    _copy(journal, position, min(max(guess, HEADER_BYTES), available), into)
    row = row_at(address_of(into.memory))
    size = row.size
    if size > available or size != rows.measure(row):
        raise DamagedStateError("a row in the journal has an impossible size")
    if size > into.size:
        _copy(journal, position + into.size, size - into.size, into)


@inlined
def _verify(row: Row) -> None:
    if row.size != rows.measure(row) or row.check != checksum(row):
        raise DamagedStateError("a row in the journal fails its checksum")


@kernel
def read_row(journal: Journal, position: int, into: Buffer) -> Row:
    last = row_at(address_of(into.memory)).size if into.size >= HEADER_BYTES else 0
    _fetch(journal, position, _LEAST_READ_BYTES + min(last, _MOST_GUESSED_BYTES), into)
    row = row_at(address_of(into.memory))
    _verify(row)
    return row


@entry
def read_rows(journal: Journal, start: int, size: int, batch: Rows) -> int:
    """Read the whole rows in `size` bytes from `start`, or the first. Return where they end."""
    data, at = batch.data, 0
    _fetch(journal, start, size, data)
    while at + HEADER_BYTES <= data.size:
        row = row_at(address_of(data.memory) + at)
        if at + row.size > data.size:
            break
        _verify(row)
        add_start(batch, at)
        at += row.size
    return start + at


class Span(NamedTuple):
    """Rows that follow each other in the journal."""

    start: int
    end: int
    rows: Rows
    addresses: NDArray[np.int64]


def read_span(journal: Journal, start: int, end: int, most_bytes: int = _SPAN_BYTES) -> Span:
    batch = Rows()
    stop = read_rows(journal, start, min(end - start, most_bytes), batch)
    return Span(start, stop, batch, batch.addresses())


def spans(journal: Journal, start: int, end: int) -> Iterator[Span]:
    while start < end:
        yield (span := read_span(journal, start, end))
        start = span.end


@inlined
def position_in(addresses: NDArray[np.int64], index: int, start: int) -> int:
    """A span's rows lie in memory as they do in the journal, from `start`."""
    return start + int(addresses[index] - addresses[0])
