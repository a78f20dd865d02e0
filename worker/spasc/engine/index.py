"""Finds the newest row in the journal for a stream and event id.

Entries are never deleted. They go into the newest *generation*, a hash table for one span of the
journal, and a generation is dropped whole when all its rows have expired. An entry is eight bytes:
the hash of the ids, and the row's offset in the span. A match is confirmed against the row itself.
"""

import numpy as np
from numpy.typing import NDArray

from spasc.compiled import Struct, Vector, inlined, kernel, resize, swap
from spasc.compiled.buffer import Buffer
from spasc.compiled.hashing import same_bytes
from spasc.compiled.raw import address_of, prefetch
from spasc.engine.journal import Journal, pread, read_row
from spasc.errors import DamagedStateError
from spasc.events import rows
from spasc.events.rows import Row

_FIRST_SLOTS = 64
_MAX_SLOTS = 1 << 21  # growing to this takes a few milliseconds; more would show as latency
_MAX_SPAN = 1 << 34  # what 32 bits of offset reach, in units of eight bytes, with room to spare
_OFFSET = 0xFFFFFFFF
_PAGE_SLOTS = 64


class Generation(Struct):
    start: int
    end: int
    count: int
    slots: Vector[np.int64]  # empty once they have moved to `file`
    size: int
    file: int


class Index(Struct):
    generations: list[Generation]
    horizon: int  # rows before this position have expired
    page: Vector[np.int64]
    found: Buffer  # holds the row that `find` found


@inlined
def _home(key: int, size: int) -> int:
    return key * size >> 32


@inlined
def _key_of(entry: int) -> int:
    return entry >> 32 & _OFFSET


@inlined
def _position_of(generation: Generation, entry: int) -> int:
    return generation.start + 8 * ((entry & _OFFSET) - 1)


@inlined
def prefetch_slot(index: Index, row: Row) -> None:
    if len(index.generations):
        newest = index.generations[len(index.generations) - 1]
        prefetch(address_of(newest.slots) + 8 * _home(row.key_hash, newest.size))


@kernel
def _holds_ids_of(index: Index, journal: Journal, position: int, row: Row) -> bool:
    if position < index.horizon:
        return False
    found = read_row(journal, position, index.found)
    return same_bytes(rows.stream_id(found), rows.stream_id(row)) and same_bytes(
        rows.event_id(found), rows.event_id(row)
    )


@kernel
def _read_page(index: Index, generation: Generation, slot: int) -> NDArray[np.int64]:
    resize(index, "page", _PAGE_SLOTS)
    size, offset = 8 * _PAGE_SLOTS, 8 * (slot - slot % _PAGE_SLOTS)
    if pread(generation.file, address_of(index.page), size, offset) != size:
        raise DamagedStateError("an index file is cut short")
    return index.page


@kernel
def find(index: Index, journal: Journal, row: Row) -> int:
    """The position of the newest row with the ids of `row`, or 0."""
    for age in range(len(index.generations)):
        generation = index.generations[len(index.generations) - 1 - age]
        slot, slots = _home(row.key_hash, generation.size), generation.slots
        for probe in range(generation.size):
            if len(generation.slots) == 0 and (probe == 0 or slot % _PAGE_SLOTS == 0):
                slots = _read_page(index, generation, slot)
            entry = slots[slot & len(slots) - 1]
            if entry == 0:
                break
            position = _position_of(generation, entry)
            if _key_of(entry) == row.key_hash and _holds_ids_of(index, journal, position, row):
                return position
            slot = (slot + 1) & generation.size - 1
    return 0


@kernel
def insert(index: Index, journal: Journal, row: Row, position: int) -> None:
    generation = _generation_with_room(index, position)
    slots, slot = generation.slots, _home(row.key_hash, generation.size)
    while slots[slot]:
        if _key_of(slots[slot]) == row.key_hash:
            older = _position_of(generation, slots[slot])
            if older == row.link or _holds_ids_of(index, journal, older, row):
                break
        slot = (slot + 1) & generation.size - 1
    generation.count += slots[slot] == 0
    slots[slot] = row.key_hash << 32 | (position - generation.start) // 8 + 1
    generation.end = position + row.size


@kernel
def _generation_with_room(index: Index, position: int) -> Generation:
    count = len(index.generations)
    if count:
        newest = index.generations[count - 1]
        if newest.start >= index.horizon and position - newest.start < _MAX_SPAN:
            if 4 * newest.count < 3 * newest.size:
                return newest
            if newest.size < _MAX_SLOTS:
                _double(newest)
                return newest
    resize(index, "generations", count + 1)
    newest = index.generations[count]
    newest.start, newest.size = position, _FIRST_SLOTS
    resize(newest, "slots", _FIRST_SLOTS)
    return newest


@kernel
def _double(generation: Generation) -> None:
    entries, size = generation.slots.copy(), 2 * generation.size
    resize(generation, "slots", 0)
    resize(generation, "slots", size)
    generation.size, slots = size, generation.slots
    for entry in entries:
        if entry:
            slot = _home(_key_of(entry), size)
            while slots[slot]:
                slot = (slot + 1) & size - 1
            slots[slot] = entry


@kernel
def expire_before(index: Index, horizon: int) -> None:
    index.horizon, generations, dropped = horizon, index.generations, 0
    while dropped < len(generations) and generations[dropped].end <= horizon:
        dropped += 1
    for kept in range(len(generations) - dropped if dropped else 0):
        swap(generations[kept], generations[kept + dropped])
    resize(index, "generations", len(generations) - dropped)
