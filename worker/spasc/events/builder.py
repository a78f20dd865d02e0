"""Writes rows, a field at a time. Every source of events goes through here."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from spasc.compiled import Fixed, Struct, UInt8, UInt16, Vector, entry, inlined, kernel, resize
from spasc.compiled.buffer import Buffer, append, extend
from spasc.compiled.hashing import finish, hash_bytes, mix
from spasc.compiled.raw import Bytes, address_of, move, view, wide, zero
from spasc.events import refusals, rows
from spasc.events.limits import MAX_FEATURES, MAX_NAME_BYTES
from spasc.events.refusals import Refusal
from spasc.events.rows import Row, row_at

FLOAT32_MAX = float(np.finfo(np.float32).max)
_TRUE, _FALSE = (np.frombuffer(word, np.uint8) for word in (b"true", b"false"))


class Name(Struct):
    """An id or a label, as text."""

    type: UInt8
    size: UInt16
    text: Annotated[Vector[np.uint8], Fixed(MAX_NAME_BYTES + 1)]


class Pairs(Struct):
    keys: Vector[np.uint32]
    values: Vector[np.float64]
    count: int


class Draft(Struct):
    """The row being written. Ids stay as they are until they are set again."""

    stream: Name
    event: Name
    label: Name
    array: Vector[np.float32]
    width: int
    names: Pairs
    categories: Pairs
    terms: Pairs
    term_places: Vector[np.int32]  # a hash table, from a term to its place in `terms`
    refusal: int


class Rows(Struct):
    """A batch of rows. Keep it for as long as its addresses are in use."""

    data: Buffer
    starts: Vector[np.int64]  # for a refused row, minus the refusal's code
    count: int

    def addresses(self) -> NDArray[np.int64]:
        """Where each row is, or 0 if it was refused."""
        addresses = np.empty(self.count, np.int64)
        _find_addresses(self, addresses)
        return addresses

    def refusals(self) -> dict[int, Refusal]:
        starts = self.starts[: self.count]
        return {at: refusals.explain(-starts[at]) for at in np.flatnonzero(starts < 0).tolist()}


@entry
def _find_addresses(batch: Rows, addresses: NDArray[np.int64]) -> None:
    for index in range(len(addresses)):
        start = batch.starts[index]
        addresses[index] = 0 if start < 0 else address_of(batch.data.memory) + start


@inlined
def text_of(name: Name) -> Bytes:
    return view(address_of(name.text), name.size, np.uint8)


@kernel
def set_text(name: Name, text: Bytes) -> None:
    name.type, name.size = rows.STRING, min(len(text), MAX_NAME_BYTES + 1)
    move(address_of(name.text), address_of(text), name.size)


@kernel
def set_integer(name: Name, negative: bool, magnitude: np.uint64) -> None:
    ten, digits, rest = np.uint64(10), 1, magnitude
    while rest >= ten:
        digits, rest = digits + 1, rest // ten
    name.type, name.size, name.text[0] = rows.INTEGER, digits + negative, ord("-")
    for place in range(digits):
        name.text[digits + negative - 1 - place] = np.uint64(ord("0")) + magnitude % ten
        magnitude //= ten


@kernel
def set_boolean(name: Name, value: bool) -> None:
    set_text(name, _TRUE if value else _FALSE)
    name.type = rows.BOOLEAN


@inlined
def set_absent(name: Name) -> None:
    name.type, name.size = rows.ABSENT, 0


@inlined
def name_key(name: Bytes) -> int:
    """What a feature's name is known by."""
    return hash_bytes(name, 0)


@inlined
def category_key(name: int, value: Bytes) -> int:
    return hash_bytes(value, name)


@kernel
def begin_row(draft: Draft) -> None:
    if draft.terms.count:
        zero(address_of(draft.term_places), 4 * len(draft.term_places))
        if len(draft.term_places) > 64 * draft.terms.count:  # one long text must not slow the rest
            resize(draft, "term_places", 0)
    draft.names.count = draft.categories.count = draft.terms.count = 0
    draft.width, draft.refusal = rows.NO_ARRAY, refusals.ACCEPTED
    set_absent(draft.label)


@inlined
def check_number(draft: Draft, value: float) -> None:
    if abs(value) > FLOAT32_MAX:
        draft.refusal = refusals.NOT_FINITE


@inlined
def begin_array(draft: Draft, width: int) -> None:
    draft.width = width
    if width > len(draft.array):
        resize(draft, "array", width)


@inlined
def set_item(draft: Draft, index: int, value: float) -> None:
    """NaN is a missing value, here and in `add_number`."""
    check_number(draft, value)
    draft.array[index] = value


@inlined
def _add_pair(pairs: Pairs, key: int, value: float) -> None:
    if pairs.count == len(pairs.keys):
        resize(pairs, "keys", 2 * pairs.count + 64)
        resize(pairs, "values", 2 * pairs.count + 64)
    pairs.keys[pairs.count], pairs.values[pairs.count] = key, value
    pairs.count += 1


@inlined
def add_number(draft: Draft, name: int, value: float) -> None:
    check_number(draft, value)
    if not np.isnan(value):
        _add_pair(draft.names, name, value)


@inlined
def add_category(draft: Draft, name: int, key: int) -> None:
    _add_pair(draft.categories, key, name)


@inlined
def _term_slot(draft: Draft, key: int) -> int:
    places, mask = draft.term_places, len(draft.term_places) - 1
    slot = key & mask
    while places[slot] and draft.terms.keys[places[slot] - 1] != key:
        slot = (slot + 1) & mask
    return slot


@kernel
def add_term(draft: Draft, key: int, count: float) -> None:
    terms = draft.terms
    if count == 0 or np.isnan(count) or terms.count > MAX_FEATURES:
        return
    if 2 * terms.count >= len(draft.term_places):
        size = max(4 * len(draft.term_places), 256)
        resize(draft, "term_places", 0)
        resize(draft, "term_places", size)
        for place in range(terms.count):
            draft.term_places[_term_slot(draft, wide(terms.keys[place]))] = place + 1
    slot = _term_slot(draft, key)
    if not draft.term_places[slot]:
        _add_pair(terms, key, 0.0)
        draft.term_places[slot] = terms.count
    terms.values[draft.term_places[slot] - 1] += count
    check_number(draft, terms.values[draft.term_places[slot] - 1])


@kernel
def _find_refusal(draft: Draft, kind: int) -> int:
    if draft.stream.size == 0:
        return refusals.NO_STREAM_ID
    if draft.event.size == 0 and (kind == rows.EVENT or kind == rows.LABEL):
        return refusals.NO_EVENT_ID
    if kind == rows.LABEL and draft.label.type == rows.ABSENT:
        return refusals.NO_LABEL
    if max(draft.stream.size, draft.event.size, draft.label.size) > MAX_NAME_BYTES:
        return refusals.NAME_TOO_LONG
    named = draft.names.count + draft.categories.count
    if max(draft.width, 0) + named + draft.terms.count > MAX_FEATURES:
        return refusals.TOO_MANY_FEATURES
    return draft.refusal


@inlined
def add_start(batch: Rows, start: int) -> None:
    if batch.count == len(batch.starts):
        resize(batch, "starts", 2 * batch.count + 16)
    batch.starts[batch.count] = start
    batch.count += 1


@inlined
def _copy_pairs(
    pairs: Pairs, keys: NDArray[np.uint32], values: NDArray[np.float32] | NDArray[np.uint32]
) -> None:
    move(address_of(keys), address_of(pairs.keys), 4 * pairs.count)
    source = pairs.values
    for index in range(pairs.count):
        values[index] = source[index]


@kernel
def finish_row(draft: Draft, batch: Rows, kind: int, time: int, memo: Bytes) -> None:
    """Add the draft to the batch, or its refusal."""
    refusal = _find_refusal(draft, kind)
    if refusal != refusals.ACCEPTED:
        add_start(batch, -refusal)
        return
    data, start = batch.data, batch.data.size
    add_start(batch, start)
    zero(extend(data, rows.HEADER_BYTES), rows.HEADER_BYTES)
    row = row_at(address_of(data.memory) + start)
    _describe(draft, row)
    row.kind, row.time, row.memo_bytes = kind, time, len(memo)
    row.size = rows.measure(row)
    extend(data, rows.ids_at(row) - row.address - rows.HEADER_BYTES)
    row = row_at(address_of(data.memory) + start)
    move(address_of(rows.array(row)), address_of(draft.array), 4 * max(draft.width, 0))
    _copy_pairs(draft.names, rows.name_keys(row), rows.name_values(row))
    _copy_pairs(draft.categories, rows.category_keys(row), rows.category_names(row))
    _copy_pairs(draft.terms, rows.term_keys(row), rows.term_counts(row))
    for text in (text_of(draft.stream), text_of(draft.event), text_of(draft.label), memo):
        append(data, text)
    padding = -data.size % 8
    zero(extend(data, padding), padding)


@inlined
def _describe(draft: Draft, row: Row) -> None:
    row.stream_type, row.stream_bytes = draft.stream.type, draft.stream.size
    row.event_type, row.event_bytes = draft.event.type, draft.event.size
    row.label_type, row.label_bytes = draft.label.type, draft.label.size
    row.width, row.names = draft.width, draft.names.count
    row.categories, row.terms = draft.categories.count, draft.terms.count
    stream_hash = hash_bytes(text_of(draft.stream), 0)
    row.stream_hash = stream_hash
    row.key_hash = finish(mix(stream_hash << 32, hash_bytes(text_of(draft.event), 0)))
