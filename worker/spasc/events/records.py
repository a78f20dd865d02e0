"""Turns the records of a topic into rows, or refusals."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import repeat
from operator import itemgetter
from typing import Any, Self

import msgspec
import numpy as np

from spasc.events import refusals, rows
from spasc.events.batches import rows_from_events
from spasc.events.builder import Rows
from spasc.events.limits import MAX_RECORD_BYTES
from spasc.events.messages import LabelEvent
from spasc.events.refusals import Reason, Refusal, RefusedError, explain

# Gives a FeatureEvent or a LabelEvent. For a bad value it raises `RefusedError`, or what msgspec
# raises.
Decode = Callable[[bytes], LabelEvent]

_RECORD_OVERHEAD = 200  # Python's objects for one record
_EMPTY = LabelEvent()
_pack = msgspec.msgpack.Encoder().encode
_NOT_A_NUMBER = re.compile(rb"[:,\[]\s*-?(NaN|Infinity)\s*[,\]}]")


class Original(msgspec.Struct, array_like=True, gc=False):
    """A record as it was read, for a dead letter."""

    topic: str
    partition: int
    offset: int
    key: bytes | None
    value: bytes | None


class Records(msgspec.Struct, array_like=True):
    """Records from one partition, in order, by column."""

    kind: int  # rows.EVENT or rows.LABEL
    topic: str
    partition: int
    offsets: list[int]
    times: list[int]
    keys: list[bytes | None]
    values: list[bytes | None]

    def original(self, index: int) -> Original:
        return Original(
            self.topic, self.partition, self.offsets[index], self.keys[index], self.values[index]
        )

    def extend(self, later: Self) -> None:
        self.offsets += later.offsets
        self.times += later.times
        self.keys += later.keys
        self.values += later.values

    @property
    def weight(self) -> int:
        """About how much memory they take."""
        size = sum(map(len, filter(None, self.keys))) + sum(map(len, filter(None, self.values)))
        return size + _RECORD_OVERHEAD * len(self.values)

    def cut(self, start: int, end: int | None = None) -> Self:
        return self._derive(itemgetter(slice(start, end)))

    def select(self, indices: Sequence[int]) -> Self:
        return self._derive(lambda column: list(map(column.__getitem__, indices)))

    def _derive(self, pick: Callable[[list[Any]], list[Any]]) -> Self:
        columns = pick(self.offsets), pick(self.times), pick(self.keys), pick(self.values)
        return type(self)(self.kind, self.topic, self.partition, *columns)


def rows_from_records(records: Records, decode: Decode) -> tuple[Rows, dict[int, Refusal]]:
    """A row for each record. Those in the dictionary are refused, and have no address."""
    memos: list[bytes] = []
    if records.kind == rows.LABEL:
        columns = repeat(records.topic), repeat(records.partition), records.offsets
        memos = list(map(_pack, map(Original, *columns, records.keys, records.values)))
    refused: dict[int, Refusal] = {}
    events = _events(records, decode, refused)
    batch = rows_from_events(records.kind, events, np.array(records.times, np.int64), memos)
    return batch, batch.refusals() | refused


def _events(records: Records, decode: Decode, refused: dict[int, Refusal]) -> Iterator[LabelEvent]:
    """An event for each record, and an empty one for each that it adds to `refused`.

    One at a time is fastest: each event's objects take the memory of those just freed.
    """
    for index, (key, value) in enumerate(zip(records.keys, records.values, strict=True)):
        event = _EMPTY
        if value is None:
            refused[index] = explain(refusals.TOMBSTONE)
        elif (size := len(key or b"") + len(value)) > MAX_RECORD_BYTES:
            refused[index] = explain(refusals.RECORD_TOO_LARGE, size)
        else:
            try:
                event = decode(value)
                if event.stream_id is None and key:
                    event.stream_id = _stream_id_in(key)
            except (RefusedError, msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
                refused[index] = _refusal(error, value)
        yield event


def _stream_id_in(key: bytes) -> str:
    try:
        return key.decode()
    except UnicodeDecodeError:
        raise RefusedError(*explain(refusals.KEY_NOT_TEXT)) from None


def _refusal(error: Exception, value: bytes) -> Refusal:
    if isinstance(error, RefusedError):
        return error.refusal
    if isinstance(error, msgspec.ValidationError):
        if "out of range" in str(error):
            return explain(refusals.NOT_FINITE)
        return Refusal(Reason.WRONG_TYPE, str(error))
    if value.startswith(b"\0"):
        return Refusal(Reason.MALFORMED, "not JSON; for Avro or Protobuf, set --schema-registry")
    if _NOT_A_NUMBER.search(value):
        return explain(refusals.NOT_FINITE)
    return Refusal(Reason.MALFORMED, str(error))
