"""Turns a labelled file into the records of the two input topics."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from spasc.errors import UsageError
from spasc.events.messages import LabelEvent
from spasc.events.tables import Features
from spasc.offline.options import FileOptions
from spasc.offline.progress import progress_bar
from spasc.offline.schedule import Turn, schedule
from spasc.offline.source import Source

_MOST_AHEAD_MS = 3_600_000  # brokers refuse later timestamps

_encode = msgspec.json.Encoder().encode


class Messages(NamedTuple):
    keys: list[str]
    values: list[bytes]
    times: list[int]


Send = Callable[[list[str], list[bytes], list[int]], None]


class _FeatureEvent(msgspec.Struct, gc=False, omit_defaults=True):
    stream_id: str
    event_id: int
    features: Any = None
    text: str | None = None


@dataclass(frozen=True)
class Backlog:
    """A file that has been read to its end, so that a fault in it cannot leave half of it sent."""

    path: Path
    options: FileOptions
    events: int
    labels: int
    first_time: int
    longest_delay: int

    @classmethod
    def check(cls, path: Path, options: FileOptions) -> "Backlog":
        events = labels = longest_delay = 0
        source, times = Source(path, options), []
        with progress_bar("Checking") as show:
            for turn in schedule(source.chunks(), options):
                chunk, due = turn.events, turn.labels["due"]
                events, labels = chunk.end, labels + len(due)
                longest_delay = (due - turn.labels["event_time"]).max(initial=longest_delay)
                times += [*chunk.times[:1], *chunk.times[-1:], *due[-1:]]
                show(chunk.progress, events)
        source.log_doubts()
        now = time.time_ns() // 10**6
        if options.time_column and not 0 < min(times) <= max(times) < now + _MOST_AHEAD_MS:
            raise UsageError(
                f"{path} has times that Kafka does not take: they must be after the start of "
                "1970, and at most an hour from now."
            )
        # Rows are 1 ms apart and end now: 100 million of them reach back 28 hours.
        first_time = int(min(times)) if options.time_column else now - events
        return cls(path, options, events, labels, first_time, int(longest_delay))

    def publish(self, send_features: Send, send_labels: Send) -> None:
        source = Source(self.path, self.options, self.first_time)
        with progress_bar("Sending") as show:
            for turn in schedule(source.chunks(), self.options):
                send_features(*_feature_messages(source, turn))
                send_labels(*_label_messages(source, turn))
                show(turn.events.end / self.events, turn.events.end)


def _feature_messages(source: Source, turn: Turn) -> Messages:
    chunk, keys = turn.events, source.streams.decode(turn.events.streams)
    texts = [text or "" for text in chunk.features.texts] or repeat(None)
    rows = range(chunk.first, chunk.end)
    events = map(_FeatureEvent, keys, rows, _features(source, chunk.features), texts)
    return Messages(keys, list(map(_encode, events)), chunk.times.tolist())


def _features(source: Source, features: Features) -> Iterator[object]:
    """Each must be encoded before the next is taken. NaN is written as null."""
    rows = map(np.ndarray.tolist, np.ascontiguousarray(features.numbers))
    if features.names is None:
        yield from rows
        return
    names = [*features.names, *features.categories]
    named = dict.fromkeys(filter(set(names).__contains__, source.column_names))  # in their order
    for numbers, *words in zip(rows, *features.categories.values(), strict=True):
        named.update(zip(names, numbers + words, strict=True))
        yield named if names or not features.texts else None


def _label_messages(source: Source, turn: Turn) -> Messages:
    labels, keys = turn.labels, source.streams.decode(turn.labels["stream"])
    events = map(LabelEvent, keys, labels["row"].tolist(), source.classes.decode(labels["label"]))
    return Messages(keys, list(map(_encode, events)), labels["due"].tolist())
