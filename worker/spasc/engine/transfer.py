"""Moves streams, with their open rows, from one shard's journal into another's."""

import numpy as np
from numpy.typing import NDArray

from spasc.compiled import entry, kernel, resize
from spasc.compiled.buffer import Buffer, append
from spasc.compiled.raw import Bytes, address_of, view
from spasc.engine.core import Core
from spasc.engine.deferred import deferred_event, first_deferred
from spasc.engine.index import find
from spasc.engine.join import write
from spasc.engine.journal import end_of, read_row
from spasc.engine.ledger import horizon_of, is_open
from spasc.engine.packing import unpack
from spasc.engine.residents import POOL_SIZES, admit_stream, queue_change, stream_in
from spasc.engine.stream import Stream, is_blank, stream_at
from spasc.events import rows
from spasc.events.rows import row_at

_BEFORE_ALL_ROWS = 1


@entry
def resident_streams(core: Core) -> NDArray[np.int64]:
    roots, count = np.empty(core.residents.count, np.int64), 0
    for slot in range(len(core.residents.slots)):
        root = stream_in(core.residents, slot)
        if root and not is_blank(stream_at(root)):
            roots[count] = root
            count += 1
    return roots[:count]


@entry
def open_positions(core: Core, root: int) -> NDArray[np.int64]:
    """Where a stream's open rows are, newest first."""
    ledger, position, count = core.ledger, stream_at(root).seen, 0
    while position >= horizon_of(ledger):
        if is_open(ledger, position):
            if count == len(core.chain):
                resize(core, "chain", 2 * count + 16)
            core.chain[count] = position
            count += 1
        position = read_row(ledger.journal, position, core.event).previous
    return core.chain[:count].copy()


@entry
def copy_rows(core: Core, positions: NDArray[np.int64], most_bytes: int, out: Buffer) -> int:
    """Copy rows from the end of `positions`, up to about `most_bytes`. Return how many are left."""
    left = len(positions)
    while left and out.size < most_bytes:
        left -= 1
        row = read_row(core.ledger.journal, positions[left], core.event)
        append(out, view(row.address, row.size, np.uint8))
    return left


@entry
def adopt_stream(core: Core, packed: Bytes) -> None:
    """No journal row stands behind what is adopted, so checkpoint it in the same commit."""
    stream = unpack(packed, core.residents.model_layout)
    stream.residence.checkpoint = stream.residence.checkpoint_bytes = 0
    stream.seen = _BEFORE_ALL_ROWS
    admit_stream(core.residents, stream)
    core.residents.pool_sizes[min(stream.pool_size, POOL_SIZES - 1)] += 1
    _mark_changed(core, stream)


@kernel
def _mark_changed(core: Core, stream: Stream) -> None:
    if not stream.residence.dirty:
        queue_change(core.residents, stream, end_of(core.ledger.journal))


@entry
def adopt_rows(core: Core, root: int, data: Bytes) -> None:
    """Append a stream's open rows, which `data` holds end to end. It is written to."""
    stream, ledger, at = stream_at(root), core.ledger, 0
    _mark_changed(core, stream)
    while at < len(data):
        row, position = row_at(address_of(data) + at), end_of(ledger.journal)
        row.link = find(ledger.labels, ledger.journal, row) if row.kind == rows.WAITING else 0
        write(core, row, row.kind, row, rows.memo(row), stream.seen)
        stream.seen = position
        if core.rules.default_label and row.number >= first_deferred(stream):
            if row.kind == rows.EVENT:
                deferred_event(stream, row.number).event = position
            elif row.kind == rows.HELD:
                deferred_event(stream, row.number).label = position
        at += row.size
