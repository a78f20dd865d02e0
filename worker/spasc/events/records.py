"""Turns the records of a topic into rows, or refusals."""

import re
from collections.abc import Callable, Sequence
from itertools import repeat
from operator import attrgetter, itemgetter
from typing import Any, Self

import msgspec
import numpy as np

from spasc.events import refusals, rows
from spasc.events.batches import Packer
from spasc.events.builder import Rows
from spasc.events.limits import MAX_RECORD_BYTES
from spasc.events.messages import FeatureEvent, LabelEvent
from spasc.events.refusals import Reason, Refusal, RefusedError, explain

# Gives a FeatureEvent or a LabelEvent. For a bad value it raises `RefusedError`, or what msgspec
# raises.
Decode = Callable[[bytes], LabelEvent]

_SLICE = 64  # records decoded at once, so that their Python objects stay in the processor's cache
_RECORD_OVERHEAD = 200  # Python's objects for one record
_stream_id = attrgetter("stream_id")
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
    values, unusable = _without_unusable(records)
    packer = Packer(records.kind)
    refused: dict[int, Refusal] = {}
    for start in range(0, len(values), _SLICE):
        events, failed = _decode_all(values[start : start + _SLICE], decode)
        if not all(map(_stream_id, events)):
            _take_ids_from_keys(events, records.keys[start : start + _SLICE], failed)
        packer.add(events)
        refused |= {start + index: refusal for index, refusal in failed.items()}
    memos: list[bytes] = []
    if records.kind == rows.LABEL:
        columns = repeat(records.topic), repeat(records.partition), records.offsets
        memos = list(map(_pack, map(Original, *columns, records.keys, records.values)))
    batch = packer.rows(np.array(records.times, np.int64), memos)
    return batch, batch.refusals() | refused | unusable


def _decode_all(values: list[bytes], decode: Decode) -> tuple[list[LabelEvent], dict[int, Refusal]]:
    events: list[LabelEvent] = []
    refused: dict[int, Refusal] = {}
    remaining = iter(values)
    while len(events) < len(values):
        try:
            events.extend(map(decode, remaining))
        except (RefusedError, msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            refused[len(events)] = _refusal(error, values[len(events)])
            events.append(FeatureEvent())
    return events, refused


def _without_unusable(records: Records) -> tuple[list[bytes], dict[int, Refusal]]:
    """The values, with an empty one in place of each tombstone and each that is too large."""
    values: list[bytes] = records.values  # type: ignore[assignment]
    largest_key = max(map(len, filter(None, records.keys)), default=0)
    if all(values) and largest_key + max(map(len, values), default=0) <= MAX_RECORD_BYTES:
        return values, {}
    unusable = {}
    for index, (key, value) in enumerate(zip(records.keys, records.values, strict=True)):
        if value is None:
            unusable[index] = explain(refusals.TOMBSTONE)
        elif (size := len(key or b"") + len(value)) > MAX_RECORD_BYTES:
            unusable[index] = explain(refusals.RECORD_TOO_LARGE, size)
    return [b"" if index in unusable else value for index, value in enumerate(values)], unusable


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


def _take_ids_from_keys(
    events: list[LabelEvent], keys: list[bytes | None], refused: dict[int, Refusal]
) -> None:
    for index, (event, key) in enumerate(zip(events, keys, strict=True)):
        if event.stream_id is None and key and index not in refused:
            try:
                event.stream_id = key.decode()
            except UnicodeDecodeError:
                refused[index] = explain(refusals.KEY_NOT_TEXT)
