"""Reads the input partitions, and holds what has been read until its turn comes."""

import itertools
import logging
import time
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any

from confluent_kafka import KafkaError, Message, TopicPartition

from spasc.events.records import Records
from spasc.kafka.cluster import Partition, check_access
from spasc.kafka.group import Group
from spasc.state.memory import INPUT_BUFFER_BYTES

log = logging.getLogger(__name__)

FORWARDED = 0  # the kind of the forward topic's records
_LEAST_BUFFER_BYTES = 256 << 10
_USUAL_CALL_BYTES = 1 << 20
_MOST_RECORDS = 4000
_SAMPLE_SECONDS = 0.05


_LOST_PLACE = (
    KafkaError._AUTO_OFFSET_RESET,
    KafkaError._LOG_TRUNCATION,
    KafkaError.UNKNOWN_TOPIC_ID,
)


@dataclass(eq=False)
class Source:
    """One input partition."""

    partition: Partition
    kind: int
    next_offset: int  # to read
    known_end: int  # as it stood a moment ago
    newest_end: int = 0
    at_end: bool = False
    fetching: bool = False
    lost: bool = False  # its next record is not where it should be; a new takeover finds out why
    heard_at: float = field(default_factory=time.monotonic)
    unread: deque[tuple[Records, int]] = field(default_factory=deque)  # with their weights
    unread_bytes: int = 0

    @property
    def has_backlog(self) -> bool:
        """Whether Kafka has records for it that were there a moment ago.

        Newer ones are live traffic, which nothing waits for.
        """
        return not self.at_end and self.next_offset < self.known_end

    @property
    def unread_offset(self) -> int:
        """That of the first record that has not been decoded."""
        return self.unread[0][0].offsets[0] if self.unread else self.next_offset

    def end(self, ends: Mapping[Partition, int]) -> int:
        """Where the readable records end, as far as is known."""
        seen = 0 if self.at_end else max(self.known_end, ends.get(self.partition, 0))
        return max(self.next_offset, seen)

    def pop(self) -> None:
        self.unread_bytes -= self.unread.popleft()[1]

    def drop_first(self) -> None:
        records, weight = self.unread[0]
        if len(records.values) > 1:
            self.unread[0] = records.cut(1), weight
        else:
            self.pop()


class Reader:
    """The consumer that reads the inputs. It is not the group's member.

    So it can take up and drop partitions at any moment, at exact offsets, without disturbing a
    rebalance, and no rebalance can happen in the middle of its batches.
    """

    def __init__(self, group: Group) -> None:
        self._group = group
        self._consumer = group.cluster.consumer(group.name)
        self._sources: dict[Partition, Source] = {}
        self._sampled_at, self._count = 0.0, 16
        self.has_more, self.read_at = False, 0.0  # whether the last batch was full, and its time

    def add(self, source: Source) -> None:
        self._sources[source.partition] = source

    def remove(self, sources: Iterable[Source]) -> None:
        self._stop([self._sources.pop(source.partition) for source in sources])

    def close(self) -> None:
        self._consumer.close()

    def read(self, timeout: float, expect_many: bool) -> None:
        """Read one batch. Unless `expect_many`, return as soon as there is anything."""
        self._regulate()
        if expect_many:
            messages = self._consumer.consume(self._count, timeout)
        elif (first := self._consumer.poll(timeout)) is not None:
            messages = [first, *self._consumer.consume(self._count, 0)]
        else:
            messages = []
        self.has_more, self.read_at = len(messages) >= self._count, time.monotonic()
        by_place: dict[Any, list[Message]] = defaultdict(list)
        for topic, of_topic in itertools.groupby(messages, Message.topic):
            for partition, run in itertools.groupby(of_topic, Message.partition):
                by_place[topic, partition] += run
        size = sum(itertools.starmap(self._take, by_place.items()))
        # Batches are sized in bytes, so that large records don't overrun the memory limit.
        wanted = len(messages) * 2 * _USUAL_CALL_BYTES // size if size else self._count
        self._count = max(min(wanted, 2 * self._count, _MOST_RECORDS), 16)

    def _take(self, place: Any, messages: list[Message]) -> int:
        source, size, start = self._sources.get(place), 0, 0
        events = itertools.compress(itertools.count(), map(Message.error, messages))
        for end in *events, len(messages):
            if start < end and source and source.fetching:
                size += self._take_records(source, messages[start:end])
            if end < len(messages):
                self._take_event(source, messages[end])
            start = end + 1
        return size

    def _take_records(self, source: Source, messages: list[Message]) -> int:
        offsets: list[Any] = list(map(Message.offset, messages))
        if offsets[0] < source.next_offset:  # fetched before the partition was last dropped
            return 0
        records = Records(
            source.kind,
            *source.partition,
            offsets,
            list(map(itemgetter(1), map(Message.timestamp, messages))),
            list(map(Message.key, messages)),
            list(map(Message.value, messages)),
        )
        weight = records.weight
        # Live traffic comes in dribs, and each batch of records has its own cost.
        if source.unread and source.unread[-1][1] + weight <= _USUAL_CALL_BYTES:
            earlier, earlier_weight = source.unread[-1]
            earlier.extend(records)
            source.unread[-1] = earlier, earlier_weight + weight
        else:
            source.unread.append((records, weight))
        source.unread_bytes += weight
        source.next_offset, source.at_end = offsets[-1] + 1, False
        source.heard_at = time.monotonic()
        return weight

    def _take_event(self, source: Source | None, message: Message) -> None:
        error = message.error()
        assert error
        check_access(error, "Read", message.topic() or "", self._group.name)
        if not source or not source.fetching:
            return
        if error.code() == KafkaError._PARTITION_EOF:
            source.at_end, source.next_offset = True, max(source.next_offset, message.offset() or 0)
        elif error.code() in _LOST_PLACE:
            source.lost = True
        else:
            log.warning("Cannot read %s [%d] for now: %s", *source.partition, error.str())

    def _regulate(self) -> None:
        """Stop fetching what runs far ahead of its turn, and keep track of where the inputs end."""
        sources = self._sources.values()
        most = max(
            INPUT_BUFFER_BYTES // max(sum(s.has_backlog for s in sources), 1), _LEAST_BUFFER_BYTES
        )
        self._stop([source for source in sources if source.unread_bytes > most])
        if starting := [s for s in sources if not s.fetching and s.unread_bytes <= most // 2]:
            self._consumer.incremental_assign(
                [TopicPartition(*s.partition, s.next_offset) for s in starting]
            )
            for source in starting:
                source.fetching, source.heard_at = True, time.monotonic()
        if time.monotonic() - self._sampled_at > _SAMPLE_SECONDS:
            self._sampled_at = time.monotonic()
            for source in (source for source in sources if not source.at_end):
                place = TopicPartition(*source.partition)
                _, end = self._consumer.get_watermark_offsets(place, cached=True)
                source.known_end = max(source.known_end, source.newest_end)
                source.newest_end = max(source.newest_end, end)

    def _stop(self, sources: list[Source]) -> None:
        if stopping := [source for source in sources if source.fetching]:
            self._consumer.incremental_unassign([TopicPartition(*s.partition) for s in stopping])
            for source in stopping:
                source.fetching = False
