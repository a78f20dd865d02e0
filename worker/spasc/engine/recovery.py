"""Goes over rows that are in the journal already: to restore a shard, and to expire them."""

import numpy as np
from numpy.typing import NDArray

from spasc.compiled import entry
from spasc.engine.checkpoints import find_or_recall
from spasc.engine.core import Core
from spasc.engine.cycle import apply
from spasc.engine.journal import position_in
from spasc.engine.ledger import close, is_open, move_horizon, note
from spasc.engine.residents import new_stream
from spasc.engine.stream import stream_at
from spasc.events import rows
from spasc.events.rows import row_at

Addresses = NDArray[np.int64]


@entry
def note_rows(core: Core, batch: Addresses, start: int) -> None:
    for index in range(len(batch)):
        note(core.ledger, row_at(batch[index]), position_in(batch, index, start))


@entry
def replay_rows(core: Core, batch: Addresses, start: int, wanted: Addresses) -> None:
    """Apply, of the `wanted` rows, those that came after their stream's checkpoint."""
    for index in range(len(batch)):
        if not wanted[index]:
            continue
        row, position = row_at(batch[index]), position_in(batch, index, start)
        root = find_or_recall(core, row.stream_hash, rows.stream_id(row))
        # A stream with neither a checkpoint nor a first row has since been erased.
        if not root and not row.previous:
            root = new_stream(core.residents, rows.stream_id(row))
        if root and position > stream_at(root).seen:
            apply(core, stream_at(root), row, position)
    core.drifts.rows = core.drifts.cells.size = 0


@entry
def select_expired(core: Core, batch: Addresses, start: int) -> Addresses:
    """Close the rows that need nothing more. Return the others as EXPIRED, for `process`."""
    due, count = np.empty_like(batch), 0
    for index in range(len(batch)):
        row, position = row_at(batch[index]), position_in(batch, index, start)
        deferred = row.kind == rows.EVENT and core.rules.default_label != 0
        if not deferred and row.kind != rows.WAITING:
            close(core.ledger, position, row.kind)
        elif is_open(core.ledger, position):
            row.kind, row.link = rows.EXPIRED, position
            due[count] = batch[index]
            count += 1
    return due[:count]


@entry
def set_horizon(core: Core, horizon: int) -> None:
    move_horizon(core.ledger, horizon)
