"""Turns decoded events into a batch of rows."""

from collections.abc import Sequence
from operator import attrgetter

import msgspec
import numpy as np
from numpy.typing import NDArray

from spasc.compiled import Struct, entry, inlined, kernel, msgpack, resize
from spasc.compiled.msgpack import Reader, peek, read_bytes, read_length, read_number, read_tag
from spasc.compiled.raw import Bytes, address_of
from spasc.events import builder, refusals, rows
from spasc.events.builder import Draft, Name, Rows
from spasc.events.messages import FeatureEvent, LabelEvent
from spasc.events.words import add_words, fold

_encode = msgspec.msgpack.Encoder().encode
_text = attrgetter("text")


class _Workbench(Struct):
    draft: Draft
    events: Reader
    memos: Reader


class Packer:
    """Gathers events, which must have the declared types: decode or convert them first."""

    def __init__(self, kind: int) -> None:
        self._kind, self._count = kind, 0
        self._packed = bytearray()
        self._oversized: list[int] = []

    def add(self, events: Sequence[LabelEvent]) -> None:
        if self._kind == rows.EVENT and not all(map(str.isascii, filter(None, map(_text, events)))):
            for event in events:
                if isinstance(event, FeatureEvent) and event.text:
                    event.text = fold(event.text)
        try:
            self._packed += _encode(events)
        except OverflowError:
            self._oversized += [
                i for i, event in enumerate(events, self._count) if not _fits(event)
            ]
            self._packed += _encode([event if _fits(event) else LabelEvent() for event in events])
        self._count += len(events)

    def rows(self, times: NDArray[np.int64], memos: Sequence[bytes] = ()) -> Rows:
        batch, events = Rows(), _as_array(self._packed)
        _write_rows(_Workbench(), batch, self._kind, events, times, _as_array(_encode(memos)))
        if self._oversized:
            batch.starts[self._oversized] = -refusals.INTEGER_TOO_LARGE
        return batch


def rows_from_events(
    kind: int, events: Sequence[LabelEvent], times: NDArray[np.int64], memos: Sequence[bytes] = ()
) -> Rows:
    packer = Packer(kind)
    packer.add(events)
    return packer.rows(times, memos)


def _fits(event: LabelEvent) -> bool:
    names = event.stream_id, event.event_id, event.label
    return all(-(2**63) <= name < 2**64 for name in names if isinstance(name, int))


def _as_array(data: bytes | bytearray) -> Bytes:
    return np.frombuffer(data, np.uint8)


@entry
def _write_rows(
    bench: _Workbench, batch: Rows, kind: int, events: Bytes, times: NDArray[np.int64], memos: Bytes
) -> None:
    draft, reader = bench.draft, bench.events
    reader.next, bench.memos.next = address_of(events), address_of(memos)
    with_memos = read_length(bench.memos) > 0
    resize(batch.data, "memory", len(events))  # about what the rows will take
    left_in_list = 0
    for index in range(len(times)):
        while left_in_list == 0:
            left_in_list = read_length(reader)
        left_in_list -= 1
        builder.begin_row(draft)
        with_features = read_length(reader) > 3
        for name in (draft.stream, draft.event, draft.label):
            read_name(_next_field(reader), name)
        if with_features:
            _read_inputs(reader, draft)
        memo = read_bytes(bench.memos) if with_memos else builder.text_of(draft.label)[:0]
        builder.finish_row(draft, batch, kind, times[index], memo)


@inlined
def _next_field(reader: Reader) -> Reader:
    read_bytes(reader)
    return reader


@kernel
def read_name(reader: Reader, name: Name) -> None:
    tag = peek(reader)
    if msgpack.is_string(tag):
        builder.set_text(name, read_bytes(reader))
    elif tag == msgpack.NIL:
        read_tag(reader)
        builder.set_absent(name)
    elif tag == msgpack.TRUE or tag == msgpack.FALSE:
        builder.set_boolean(name, read_tag(reader) == msgpack.TRUE)
    else:
        negative, magnitude = msgpack.read_integer(reader)
        builder.set_integer(name, negative, magnitude)


@kernel
def _read_inputs(reader: Reader, draft: Draft) -> None:
    features = peek(_next_field(reader))
    if msgpack.is_array(features):
        builder.begin_array(draft, read_length(reader))
        for index in range(draft.width):
            builder.set_item(draft, index, read_number(reader))
    else:
        for _ in range(read_length(reader)):
            name = builder.name_key(read_bytes(reader))
            if msgpack.is_string(peek(reader)):
                builder.add_category(draft, name, builder.category_key(name, read_bytes(reader)))
            else:
                builder.add_number(draft, name, read_number(reader))
    sparse = peek(_next_field(reader))
    for _ in range(read_length(reader)):
        name = builder.name_key(read_bytes(reader))
        builder.add_term(draft, name, read_number(reader))
    text = peek(_next_field(reader))
    add_words(draft, read_bytes(reader))
    if features == sparse == text == msgpack.NIL:
        draft.refusal = refusals.NO_FEATURES
