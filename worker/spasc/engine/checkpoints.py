"""Moves whole streams into and out of a shard's memory."""

import numpy as np
from numpy.typing import NDArray

from spasc.compiled import clear, entry, inlined, kernel, msgpack
from spasc.compiled.buffer import extend
from spasc.compiled.hashing import hash_bytes
from spasc.compiled.msgpack import Table, add_row, write_bytes, write_integer
from spasc.compiled.raw import Bytes
from spasc.engine.core import Core
from spasc.engine.packing import digest_of, pack, packed_bytes, unpack
from spasc.engine.prefetching import fetch_ahead
from spasc.engine.residents import (
    admit_stream,
    find_stream,
    free_stream,
    remove_stream,
    slot_of,
    stream_in,
)
from spasc.engine.shelf import look_up, shelf_at
from spasc.engine.stream import footprint, is_blank, stream_at
from spasc.events import rows
from spasc.events.rows import row_at

_EVICTION_STRIDE = 1_000_003  # odd, so it reaches every slot; long, so the table empties evenly


@entry
def list_absent(core: Core, batch: NDArray[np.int64], everyone: bool, out: Table) -> None:
    for index in range(len(batch)):
        fetch_ahead(core, batch, index, whole=False)
        row = row_at(batch[index])
        if batch[index] and (
            everyone or not find_stream(core.residents, row.stream_hash, rows.stream_id(row))
        ):
            write_integer(add_row(out), index)
            write_bytes(out.cells, msgpack.BINARY, rows.stream_id(row))


@entry
def locate(core: Core, stream_id: Bytes) -> int:
    return find_stream(core.residents, hash_bytes(stream_id, 0), stream_id)


@inlined
def find_or_recall(core: Core, stream_hash: int, stream_id: Bytes) -> int:
    """The address of a stream, which is brought from the shelf if need be, or 0."""
    root = find_stream(core.residents, stream_hash, stream_id)
    return _recall(core, stream_id) if not root and core.shelf else root


@kernel
def _recall(core: Core, stream_id: Bytes) -> int:
    packed = look_up(shelf_at(core.shelf), stream_id)
    if len(packed) == 0:
        return 0
    stream = unpack(packed, core.residents.model_layout)
    admit_stream(core.residents, stream)
    return stream.root


@entry
def recall(core: Core, stream_id: Bytes) -> int:
    return find_or_recall(core, hash_bytes(stream_id, 0), stream_id)


@entry
def pack_stream(core: Core, root: int, out: Table) -> None:
    """Its id, `seen`, pool size, the size of its last checkpoint, and its bytes, or nil."""
    stream, cells = stream_at(root), add_row(out)
    write_bytes(cells, msgpack.BINARY, stream.id)
    for number in (stream.seen, stream.pool_size, stream.residence.checkpoint_bytes):
        write_integer(cells, number)
    if is_blank(stream):
        msgpack.write_tag(cells, msgpack.NIL)
        return
    msgpack.write_length(cells, msgpack.BINARY, packed_bytes(stream))
    pack(stream, core.residents.model_layout, extend(cells, packed_bytes(stream)))


@entry
def oldest_change(core: Core) -> int:
    residents = core.residents
    changed = residents.first_change < residents.end_change
    return residents.changes[residents.first_change].position if changed else 0


@entry
def take_checkpoints(core: Core, before: int, budget: int, out: Table) -> None:
    """Pack the streams that changed before a position, oldest first, up to `budget` bytes."""
    residents = core.residents
    while residents.first_change < residents.end_change and out.cells.size < budget:
        change = residents.changes[residents.first_change]
        if change.position >= before:
            break
        residents.first_change += 1
        stream = stream_at(change.stream)
        pack_stream(core, stream.root, out)
        home, version = stream.residence, 0 if is_blank(stream) else stream.seen
        core.digest += digest_of(version) - digest_of(home.checkpoint)
        home.dirty, home.checkpoint, home.checkpoint_bytes = False, version, packed_bytes(stream)
        residents.changed_bytes -= footprint(stream)


@entry
def unpack_stream(core: Core, packed: Bytes) -> int:
    return unpack(packed, core.residents.model_layout).root


@entry
def load_stream(core: Core, packed: Bytes) -> None:
    admit_stream(core.residents, unpack(packed, core.residents.model_layout))


@entry
def unload(core: Core, stream_id: Bytes) -> None:
    slot = slot_of(core.residents, hash_bytes(stream_id, 0), stream_id)
    if _is_clean(core, slot):
        remove_stream(core.residents, slot)


@inlined
def _is_clean(core: Core, slot: int) -> bool:
    root = stream_in(core.residents, slot)
    return root != 0 and not stream_at(root).residence.dirty


@entry
def evict(core: Core, first_slot: int, slots: int, target_bytes: int) -> int:
    """Drop unchanged streams from some slots, down to `target_bytes`. Return the next slot."""
    residents, slot = core.residents, first_slot
    for _ in range(min(slots, len(residents.slots))):
        if residents.bytes <= target_bytes:
            break
        slot = (slot + _EVICTION_STRIDE) % len(residents.slots)
        if _is_clean(core, slot):
            remove_stream(residents, slot)
    return slot


@entry
def survey(core: Core, first_slot: int, slots: int) -> NDArray[np.float64]:
    """The address, events, labels and accuracy of the streams in some slots."""
    residents, count = core.residents, 0
    found = np.empty((min(slots, len(residents.slots)), 4))
    for offset in range(len(found)):
        root = stream_in(residents, (first_slot + offset) % len(residents.slots))
        if root:
            stream = stream_at(root)
            found[count, 0], found[count, 1] = root, stream.events
            found[count, 2], found[count, 3] = stream.labels, stream.accuracy
            count += 1
    return found[:count]


@entry
def release_streams(core: Core) -> None:
    for slot in range(len(core.residents.slots)):
        if stream_in(core.residents, slot):
            free_stream(core.residents, stream_at(stream_in(core.residents, slot)))
    release_prior(core)


@entry
def release_prior(core: Core) -> None:
    if core.prior:
        free_stream(core.residents, stream_at(core.prior))
    core.prior = 0
    clear(core.prior_step)
