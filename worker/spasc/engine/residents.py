"""The streams that a shard has in memory: a hash table, and a queue of the changed ones."""

import numpy as np

from spasc.compiled import Matrix, Struct, Vector, inlined, kernel, resize, trees
from spasc.compiled.hashing import hash_bytes, same_bytes
from spasc.compiled.raw import Bytes, address_of, move, prefetch
from spasc.engine.stream import Stream, footprint, stream_at

POOL_SIZES = 128
_HASH, _STREAM = range(2)


class Change(Struct):
    stream: int
    position: int  # of the stream's first row since its checkpoint


_CHANGE_BYTES = Change._numba_type_.size


class Residents(Struct):
    model_layout: int
    slots: Matrix[np.int64]
    count: int
    bytes: int
    changes: list[Change]  # oldest first, from `first_change` to `end_change`
    first_change: int
    end_change: int
    changed_bytes: int
    pool_sizes: Vector[np.int64]  # how many streams, in memory or not, have a pool of each size


@inlined
def home_slot(residents: Residents, stream_hash: int) -> int:
    return stream_hash & len(residents.slots) - 1


@inlined
def prefetch_home(residents: Residents, stream_hash: int) -> None:
    prefetch(address_of(residents.slots[home_slot(residents, stream_hash)]))


@inlined
def stream_in(residents: Residents, slot: int) -> int:
    return int(residents.slots[slot, _STREAM])


@inlined
def slot_of(residents: Residents, stream_hash: int, stream_id: Bytes) -> int:
    """The slot that holds the stream, or the empty one where it belongs."""
    slots, slot = residents.slots, home_slot(residents, stream_hash)
    while slots[slot, _STREAM]:
        candidate = stream_at(slots[slot, _STREAM])
        if slots[slot, _HASH] == stream_hash and same_bytes(candidate.id, stream_id):
            break
        slot = (slot + 1) & len(slots) - 1
    return slot


@kernel
def find_stream(residents: Residents, stream_hash: int, stream_id: Bytes) -> int:
    return stream_in(residents, slot_of(residents, stream_hash, stream_id))


@kernel
def _place(residents: Residents, stream_hash: int, root: int) -> None:
    slots, slot = residents.slots, home_slot(residents, stream_hash)
    while slots[slot, _STREAM]:
        slot = (slot + 1) & len(slots) - 1
    slots[slot, _HASH], slots[slot, _STREAM] = stream_hash, root


@kernel
def admit_stream(residents: Residents, stream: Stream) -> None:
    if 2 * residents.count >= len(residents.slots):
        old = residents.slots.copy()
        resize(residents, "slots", 0, 2)
        resize(residents, "slots", 2 * len(old), 2)
        for slot in range(len(old)):
            if old[slot, _STREAM]:
                _place(residents, old[slot, _HASH], old[slot, _STREAM])
    _place(residents, hash_bytes(stream.id, 0), stream.root)
    residents.count += 1
    residents.bytes += footprint(stream)


@kernel
def new_stream(residents: Residents, stream_id: Bytes) -> int:
    stream = stream_at(trees.new_tree(stream_at(0).layout))
    stream.residence.model = trees.new_tree(residents.model_layout)
    resize(stream, "id", len(stream_id))
    move(address_of(stream.id), address_of(stream_id), len(stream_id))
    admit_stream(residents, stream)
    return stream.root


@kernel
def free_stream(residents: Residents, stream: Stream) -> None:
    trees.free_tree(residents.model_layout, stream.residence.model)
    trees.free_tree(stream.layout, stream.root)


@kernel
def remove_stream(residents: Residents, slot: int) -> None:
    stream = stream_at(stream_in(residents, slot))
    residents.count -= 1
    residents.bytes -= footprint(stream)
    free_stream(residents, stream)
    slots = residents.slots
    slots[slot, _STREAM] = 0
    # The streams that follow may have been displaced by this one.
    slot = (slot + 1) & len(slots) - 1
    while slots[slot, _STREAM]:
        root, slots[slot, _STREAM] = slots[slot, _STREAM], 0
        _place(residents, slots[slot, _HASH], root)
        slot = (slot + 1) & len(slots) - 1


@kernel
def queue_change(residents: Residents, stream: Stream, position: int) -> None:
    if residents.end_change == len(residents.changes):
        waiting = residents.end_change - residents.first_change
        if waiting:
            first, target = residents.changes[residents.first_change], residents.changes[0].address
            move(target, first.address, waiting * _CHANGE_BYTES)
        residents.first_change, residents.end_change = 0, waiting
        resize(residents, "changes", 2 * waiting + 64)
    change = residents.changes[residents.end_change]
    change.stream, change.position = stream.root, position
    residents.end_change += 1
    residents.changed_bytes += footprint(stream)
    stream.residence.dirty = True
