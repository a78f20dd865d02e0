"""The newest checkpoint of each of a shard's streams, from which those not in memory come back.

It is a second journal, with a row for each checkpoint and an index by stream. A row's `link` is the
position of the checkpoint that it replaces.
"""

import numpy as np
from numpy.typing import NDArray

from spasc.compiled import Struct, Vector, entry, inlined, kernel, msgpack, pointer_to
from spasc.compiled.buffer import Buffer, append, extend
from spasc.compiled.hashing import hash_bytes
from spasc.compiled.msgpack import Reader, Table, add_row, write_bytes, write_integer
from spasc.compiled.raw import Bytes, address_of, view, wide, zero
from spasc.engine.index import Index, expire_before, find, insert
from spasc.engine.journal import Journal, checksum, end_of, position_in, read_row, write_row
from spasc.engine.packing import digest_of, stream_within
from spasc.engine.residents import POOL_SIZES
from spasc.events import rows
from spasc.events.rows import HEADER_BYTES, Row, row_at


class Shelf(Struct):
    journal: Journal
    index: Index
    # Of the newest checkpoints:
    bytes: int
    digest: int
    pool_sizes: Vector[np.int64]

    draft: Buffer
    reader: Reader


shelf_at = pointer_to(Shelf)


@kernel
def _blank_row(shelf: Shelf, size: int) -> Row:
    shelf.draft.size = 0
    zero(extend(shelf.draft, size), size)
    return row_at(address_of(shelf.draft.memory))


@kernel
def _row_of(shelf: Shelf, stream_id: Bytes) -> Row:
    _blank_row(shelf, HEADER_BYTES)
    append(shelf.draft, stream_id)
    row = row_at(address_of(shelf.draft.memory))
    row.stream_bytes, row.key_hash = len(stream_id), hash_bytes(stream_id, 0)
    return row


@inlined
def _found(shelf: Shelf) -> Row:
    return row_at(address_of(shelf.index.found.memory))


@kernel
def look_up(shelf: Shelf, stream_id: Bytes) -> Bytes:
    """The stream's checkpoint, or no bytes. They are good until the shelf's next use."""
    position = find(shelf.index, shelf.journal, _row_of(shelf, stream_id))
    return rows.memo(_found(shelf)) if position else stream_id[:0]


@kernel
def _count(shelf: Shelf, row: Row, change: int) -> None:
    stream = stream_within(rows.memo(row))
    shelf.bytes += change * row.size
    shelf.digest += change * digest_of(stream.seen)
    shelf.pool_sizes[min(stream.pool_size, POOL_SIZES - 1)] += change


@kernel
def _retire(shelf: Shelf, row: Row) -> int:
    """Stop counting the checkpoint of the row's stream. Return its position, or 0."""
    position = find(shelf.index, shelf.journal, row)
    if position:
        _count(shelf, _found(shelf), -1)
    return position


@kernel
def _append(shelf: Shelf, source: Row, packed: Bytes, replaced: int) -> Row:
    position = end_of(shelf.journal)
    row = write_row(shelf.journal, source, rows.CHECKPOINT, source, packed)
    row.link = replaced
    row.check = checksum(row)
    insert(shelf.index, shelf.journal, row, position)
    return row


@entry
def put(shelf: Shelf, checkpoints: Bytes, blanks: Table) -> None:
    """Take a list of stream id, time and checkpoint, with no stream twice. Nil erases a stream.

    For each version of an erased stream, `blanks` gets its position and what to write over it.
    """
    reader = shelf.reader
    reader.next = address_of(checkpoints)
    for _ in range(msgpack.read_length(reader)):
        msgpack.read_length(reader)
        row = _row_of(shelf, msgpack.read_bytes(reader))
        row.time = wide(msgpack.read_integer(reader)[1])
        packed, replaced = msgpack.read_bytes(reader), _retire(shelf, row)
        if len(packed):
            _count(shelf, _append(shelf, row, packed, replaced), 1)
        else:
            _blank_out(shelf, replaced, blanks)


@kernel
def _blank_out(shelf: Shelf, position: int, blanks: Table) -> None:
    while position >= shelf.index.horizon:
        erased = read_row(shelf.journal, position, shelf.index.found)
        blank = _blank_row(shelf, erased.size)
        blank.size, blank.memo_bytes = erased.size, erased.size - HEADER_BYTES
        blank.check = checksum(blank)
        write_integer(add_row(blanks), position)
        write_bytes(blanks.cells, msgpack.BINARY, view(blank.address, blank.size, np.uint8))
        position = erased.link


@entry
def take_stock(shelf: Shelf, batch: NDArray[np.int64], start: int) -> None:
    """Index and count rows that are in the journal already."""
    for index in range(len(batch)):
        row = row_at(batch[index])
        if row.kind == rows.CHECKPOINT:
            _retire(shelf, row)
            _count(shelf, row, 1)
            insert(shelf.index, shelf.journal, row, position_in(batch, index, start))


@inlined
def _is_newest(shelf: Shelf, row: Row, position: int) -> bool:
    return row.kind == rows.CHECKPOINT and find(shelf.index, shelf.journal, row) == position


@entry
def recycle(shelf: Shelf, batch: NDArray[np.int64], start: int, end: int) -> None:
    """Move the horizon past the oldest rows. Those that are still needed are appended again."""
    for index in range(len(batch)):
        row, position = row_at(batch[index]), position_in(batch, index, start)
        if _is_newest(shelf, row, position):
            _append(shelf, row, rows.memo(row), position)
    expire_before(shelf.index, end)


@entry
def list_streams(shelf: Shelf, batch: NDArray[np.int64], start: int, time: int, out: Table) -> None:
    """The ids of the streams whose newest checkpoint is among the rows, and from before `time`."""
    for index in range(len(batch)):
        row = row_at(batch[index])
        if row.time < time and _is_newest(shelf, row, position_in(batch, index, start)):
            write_bytes(add_row(out), msgpack.BINARY, rows.stream_id(row))
