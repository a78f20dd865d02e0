"""Which rows of the journal are still open: events that a label may join, and waiting labels.

All of it follows from the journal, through `note`, so it is never stored.
"""

import numpy as np

from spasc.compiled import Struct, Vector, inlined, kernel, resize
from spasc.compiled.buffer import Buffer
from spasc.compiled.raw import address_of, move, zero
from spasc.engine.index import Index, expire_before, find, insert
from spasc.engine.journal import Journal, read_row
from spasc.events import rows
from spasc.events.rows import Row

_CELL_BYTES = 64  # no row is smaller, so each has a bit of its own


class Ledger(Struct):
    journal: Journal
    events: Index  # EVENT rows, and the LEARNT or HELD rows that replace them
    labels: Index  # WAITING rows
    open: Vector[np.uint8]
    open_start: int  # the position of the first bit
    pending_events: int
    waiting_labels: int
    visited: Buffer


@inlined
def horizon_of(ledger: Ledger) -> int:
    return ledger.events.horizon


@inlined
def is_open(ledger: Ledger, position: int) -> bool:
    cell = (position - ledger.open_start) // _CELL_BYTES
    if position < horizon_of(ledger) or cell // 8 >= len(ledger.open):
        return False
    return bool(ledger.open[cell // 8] >> cell % 8 & 1)


@inlined
def _set_open(ledger: Ledger, position: int, kind: int, opened: bool) -> None:
    if is_open(ledger, position) == opened:
        return
    cell = (position - ledger.open_start) // _CELL_BYTES
    if cell // 8 >= len(ledger.open):
        resize(ledger, "open", cell // 8 + cell // 32 + 64)
    ledger.open[cell // 8] ^= 1 << cell % 8
    change = 1 if opened else -1
    ledger.pending_events += change * (kind == rows.EVENT)
    ledger.waiting_labels += change * (kind == rows.WAITING)


@kernel
def close(ledger: Ledger, position: int, kind: int) -> None:
    _set_open(ledger, position, kind, False)


@kernel
def find_open(ledger: Ledger, row: Row) -> int:
    """The position of the newest event with the ids of `row`, or 0."""
    position = find(ledger.events, ledger.journal, row)
    return position if is_open(ledger, position) else 0


@kernel
def note(ledger: Ledger, row: Row, position: int) -> None:
    """Take account of a row in the journal."""
    if position < horizon_of(ledger):
        return
    if row.kind == rows.FORGET:
        _close_stream(ledger, row.previous)
    elif row.kind == rows.SETTLED:
        close(ledger, row.link, rows.WAITING)
    else:
        if row.kind == rows.LEARNT or row.kind == rows.DROPPED:
            close(ledger, row.link, rows.EVENT)
        if not row.superseded:
            index = ledger.labels if row.kind == rows.WAITING else ledger.events
            insert(index, ledger.journal, row, position)
            _set_open(ledger, position, row.kind, row.kind != rows.DROPPED)


@kernel
def _close_stream(ledger: Ledger, position: int) -> None:
    while position >= horizon_of(ledger):
        row = read_row(ledger.journal, position, ledger.visited)
        close(ledger, position, row.kind)
        position = row.previous


@kernel
def move_horizon(ledger: Ledger, horizon: int) -> None:
    """Forget the rows before `horizon`, which must all be closed."""
    expire_before(ledger.events, horizon)
    expire_before(ledger.labels, horizon)
    unused = (horizon - ledger.open_start) // (8 * _CELL_BYTES)
    if 2 * unused > len(ledger.open):
        bits, kept = address_of(ledger.open), max(len(ledger.open) - unused, 0)
        move(bits, bits + unused, kept)
        zero(bits + kept, len(ledger.open) - kept)
        ledger.open_start += unused * 8 * _CELL_BYTES
