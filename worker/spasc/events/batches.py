"""Turns decoded events into a batch of rows."""

import threading
from collections.abc import Iterable, Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from spasc.compiled import Struct, entry, inlined, kernel, msgpack, resize
from spasc.compiled.msgpack import Reader, peek, read_bytes, read_length, read_number, read_tag
from spasc.compiled.raw import Bytes, address_of
from spasc.events import builder, refusals
from spasc.events.builder import Draft, Name, Rows
from spasc.events.messages import FeatureEvent, LabelEvent
from spasc.events.words import add_words, fold

_encode, _encode_into = msgspec.msgpack.encode, msgspec.msgpack.Encoder().encode_into


class _Workbench(Struct):
    draft: Draft
    events: Reader
    memos: Reader


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.bench = _Workbench()


_own = _PerThread()


def rows_from_events(
    kind: int, events: Iterable[LabelEvent], times: NDArray[np.int64], memos: Sequence[bytes] = ()
) -> Rows:
    """The events must have the declared types: decode or convert them first."""
    packed, oversized = bytearray(), []
    for index, event in enumerate(events):
        if type(event) is FeatureEvent and event.text:
            event.text = fold(event.text)
        start = len(packed)
        try:
            _encode_into(event, packed, start)
        except OverflowError:
            oversized.append(index)
            _encode_into(LabelEvent(), packed, start)
    batch = Rows()
    _write_rows(_own.bench, batch, kind, _as_array(packed), times, _as_array(_encode(memos)))
    if oversized:
        batch.starts[oversized] = -refusals.INTEGER_TOO_LARGE
    return batch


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
    for index in range(len(times)):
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
