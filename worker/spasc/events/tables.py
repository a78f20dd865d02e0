"""Turns events that are held by column into a batch of rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from spasc.compiled import Struct, entry, kernel, msgpack, resize
from spasc.compiled.msgpack import Reader, peek, read_bytes, read_length
from spasc.events import builder, rows
from spasc.events.batches import read_name as read_name
from spasc.events.builder import Draft, Rows
from spasc.events.messages import Label
from spasc.events.words import add_words, fold

Names = Sequence[Label] | NDArray[Any]  # ids or labels

_TAGGED_INTEGER = np.dtype([("tag", np.uint8), ("value", ">i8")])
_NAMES, _STREAMS, _EVENTS, _LABELS, _TEXTS, _CATEGORIES = range(6)


@dataclass
class Features:
    """The inputs of many events. NaN and None are missing values."""

    numbers: NDArray[np.float64]  # a line for each event
    names: Sequence[str] | None = None  # of its columns; without them, each line is an array
    categories: Mapping[str, Sequence[str | None]] = field(default_factory=dict)
    texts: Sequence[str | None] = ()


class _Workbench(Struct):
    draft: Draft
    columns: list[Reader]
    named: bool
    with_texts: bool


def event_rows(
    stream_ids: Names, event_ids: Names, times: NDArray[np.int64], features: Features
) -> Rows:
    """The rows that the same events would give as messages. Integers must fit in 64 bits."""
    names = [*(features.names or ()), *features.categories]
    texts = [text and fold(text) for text in features.texts]
    bench = _Workbench(named=features.names is not None, with_texts=bool(texts))
    columns: list[Any] = [names, stream_ids, event_ids, (), texts, *features.categories.values()]
    return _rows(bench, rows.EVENT, columns, times, features.numbers)


def label_rows(
    stream_ids: Names,
    event_ids: Names,
    times: NDArray[np.int64],
    labels: Names,
) -> Rows:
    columns = [(), stream_ids, event_ids, labels, ()]
    return _rows(_Workbench(), rows.LABEL, columns, times, np.empty((len(times), 0)))


def _rows(
    bench: _Workbench,
    kind: int,
    columns: Sequence[Sequence[object] | NDArray[Any]],
    times: NDArray[np.int64],
    numbers: NDArray[np.float64],
) -> Rows:
    encoded = [np.frombuffer(_encode(column), np.uint8) for column in columns]
    resize(bench, "columns", len(encoded))
    for reader, column in zip(bench.columns, encoded, strict=True):
        reader.next = column.ctypes.data
    batch = Rows()
    # Any other kind of array would be compiled for anew.
    times = np.require(times, np.int64, ["C", "W", "E"])
    numbers = np.require(numbers, np.float64, ["C", "W", "E"])
    _write_rows(bench, batch, kind, times, numbers)
    return batch


def _encode(column: Sequence[object] | NDArray[Any]) -> bytes:
    if not isinstance(column, np.ndarray):
        return msgspec.msgpack.encode(column)
    if column.dtype.kind not in "iu":
        return msgspec.msgpack.encode(column.tolist())
    cells = np.empty(len(column), _TAGGED_INTEGER)
    cells["tag"], cells["value"] = np.where(column < 0, msgpack.INT64, msgpack.UINT64), column
    return bytes([msgpack.ARRAY]) + len(column).to_bytes(4) + cells.tobytes()


@entry
def _write_rows(
    bench: _Workbench,
    batch: Rows,
    kind: int,
    times: NDArray[np.int64],
    numbers: NDArray[np.float64],
) -> None:
    draft, columns = bench.draft, bench.columns
    keys = np.empty(read_length(columns[_NAMES]), np.int64)
    for index in range(len(keys)):
        keys[index] = builder.name_key(read_bytes(columns[_NAMES]))
    for index in range(_STREAMS, len(columns)):
        read_length(columns[index])
    for index in range(len(times)):
        builder.begin_row(draft)
        read_name(columns[_STREAMS], draft.stream)
        read_name(columns[_EVENTS], draft.event)
        if kind == rows.LABEL:
            read_name(columns[_LABELS], draft.label)
        elif bench.named:
            _add_named(bench, keys, numbers[index])
        else:
            _add_array(draft, numbers[index])
        if bench.with_texts:
            add_words(draft, read_bytes(columns[_TEXTS]))
        # A label's memo comes back with its refusal, which tells that from its event's.
        memo = builder.text_of(draft.event)[: 1 if kind == rows.LABEL else 0]
        builder.finish_row(draft, batch, kind, times[index], memo)


@kernel
def _add_array(draft: Draft, numbers: NDArray[np.float64]) -> None:
    builder.begin_array(draft, len(numbers))
    for index in range(len(numbers)):
        builder.set_item(draft, index, numbers[index])


@kernel
def _add_named(bench: _Workbench, keys: NDArray[np.int64], numbers: NDArray[np.float64]) -> None:
    for index in range(len(numbers)):
        builder.add_number(bench.draft, keys[index], numbers[index])
    for index in range(len(keys) - len(numbers)):
        name, column = keys[len(numbers) + index], bench.columns[_CATEGORIES + index]
        missing, value = peek(column) == msgpack.NIL, read_bytes(column)
        if not missing:
            builder.add_category(bench.draft, name, builder.category_key(name, value))
