"""Rebuilds a shard from its local copy and its two topics."""

import contextlib
import logging
import threading
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from pathlib import Path

from confluent_kafka import KafkaError, Message, TopicPartition

from spasc.engine.options import EngineOptions
from spasc.errors import DamagedStateError, SpascError, UnavailableError
from spasc.kafka.cluster import Partition, check_access, patiently
from spasc.kafka.group import Group, Offsets
from spasc.state import records
from spasc.state.cache import Cache, UnusableCopyError, disk_errors, wipe
from spasc.state.records import HEAD_KEY, STREAM_PREFIX, Assembler, Head
from spasc.state.stored_shard import StoredShard

log = logging.getLogger(__name__)

_BULK_READING = {"fetch.wait.max.ms": 10, "max.partition.fetch.bytes": 8 << 20}
_RECORDS_AT_ONCE = 64  # of up to half a megabyte each
_PATIENCE_SECONDS = 30
HANGING = (
    "Kafka is down, or an open transaction holds the shard. If this lasts while Kafka is up, "
    "look for one with: kafka-transactions.sh find-hanging"
)
_BYTES_AT_ONCE = 4 << 20


@dataclass
class Request:
    number: int
    folder: Path
    memory_bytes: int
    # The head of a shard that has none yet, and the options that a stored one must fit. Without
    # them a shard is read with its own options.
    first_head: Head | None = None
    options: EngineOptions | None = None
    offsets: dict[Partition, int] = field(default_factory=dict)  # committed with the head
    only: bytes | None = None  # restore just this stream
    cancelled: threading.Event = field(default_factory=threading.Event)


class Restorer:
    """One thread may use it at a time."""

    def __init__(self, group: Group) -> None:
        self.group, self.offsets = group, Offsets(group.cluster, group.name)
        self.consumer = group.cluster.consumer(group.name, _BULK_READING)
        self.bytes_read = 0  # ever

    def close(self) -> None:
        self.consumer.close()
        self.offsets.close()

    def restore(self, request: Request) -> StoredShard | None:
        """None if the shard has no state and the request gives no first head."""
        try:
            return self._restore(request)
        except DamagedStateError as damage:
            log.info("Reading all of shard %d from Kafka, since %s.", request.number, damage)
        wipe(request.folder)
        try:
            return self._restore(request)
        except UnusableCopyError as damage:
            raise SpascError(f"Give another --state-dir, since {damage}.") from None
        except DamagedStateError as damage:
            internal = self.group.internal
            raise SpascError(
                f"Shard {request.number} cannot be restored: {damage}. Partition {request.number} "
                f"of {internal.state} or {internal.log} has been cut, deleted or written to by "
                "something else. Put the topics back, or start a new group, with --from-snapshot "
                "if you have a snapshot. Nothing has been changed."
            ) from None

    def newest_head(self, number: int) -> Head | None:
        partition, request = (self.group.internal.state, number), Request(number, Path(), 0)
        end = patiently(self.offsets.ends, [partition])[partition]
        for start in max(end - _RECORDS_AT_ONCE, 0), 0:
            heads = [
                value for _, key, value in self._read(partition, start, request) if key == HEAD_KEY
            ]
            if heads:
                return records.decode_head(heads[-1] or b"")
        return None

    def _restore(self, request: Request) -> StoredShard | None:
        group, internal = self.group, self.group.internal
        state, journal = (internal.state, request.number), (internal.log, request.number)
        with disk_errors(request.folder), contextlib.ExitStack() as on_failure:
            cache = Cache(request.folder, f"{group.ids[internal.state]} {group.ids[internal.log]}")
            on_failure.callback(cache.close)
            self._copy_state(state, cache, request)
            if not (head := cache.stamp.head or request.first_head):
                return None
            options = self._options_for(head, request)
            if any(head.offsets.get(place, at) != at for place, at in request.offsets.items()):
                raise DamagedStateError("its head is not the one that was last committed")
            self._copy_log(journal, cache, head, request)
            cache.commit()
            stored = StoredShard(options, cache, head)
            for _ in stored.rebuild(request.memory_bytes, request.only):
                _check(request)
            on_failure.pop_all()
            return stored

    def _options_for(self, head: Head, request: Request) -> EngineOptions:
        options, name = request.options or head.shape.options(), self.group.name
        head.shape.check(options, f"The state of the group {name}", "start a new --group")
        if head.shards != self.group.shards:
            raise SpascError(
                f"The group {name} has {head.shards} shards, but its internal topics now have "
                f"{self.group.shards} partitions. Their number cannot change: start a new group, "
                "with --from-snapshot if you have a snapshot."
            )
        return options

    def _copy_state(self, partition: Partition, cache: Cache, request: Request) -> None:
        assembler, stamp, head = Assembler(), cache.stamp, None
        wanted = None if request.only is None else STREAM_PREFIX + request.only
        checkpoints, size = [], 0
        for offset, key, value in self._read(partition, stamp.state_offset, request, HEAD_KEY):
            if key == HEAD_KEY:
                head, stamp.state_offset = value, offset + 1
            elif (stored := assembler.add(key, value)) and wanted in (None, stored.key):
                checkpoints.append(stored)
                size += len(stored.packed or key)
            if size > _BYTES_AT_ONCE:
                cache.put(checkpoints)
                checkpoints, size = [], 0
        cache.put(checkpoints)
        if head is not None:
            stamp.head = records.decode_head(head)

    def _copy_log(self, partition: Partition, cache: Cache, head: Head, request: Request) -> None:
        """A running worker may have written more since the head. That is left out."""
        for offset, _, value in self._read(partition, cache.stamp.log_offset, request):
            block, position, data = records.decode_block_part(value or b"")
            if block.end > head.position:
                return
            if block.end > head.needed_from:
                cache.journal.write(position, data)
            if position == block.start:
                cache.add_block(block, offset)
            cache.stamp.log_offset = offset + 1

    def _read(
        self, partition: Partition, start: int, request: Request, last_key: bytes | None = None
    ) -> Iterator[tuple[int, bytes, bytes | None]]:
        """The committed records from `start` to the present end, and on to one with `last_key`."""
        end = patiently(self.offsets.ends, [partition])[partition]
        if start > end:
            raise DamagedStateError(f"{partition[0]} ends before the local copy does")
        start = max(start, patiently(self.offsets.starts, [partition])[partition])
        if start >= end:
            return
        self.consumer.assign([TopicPartition(*partition, start)])
        try:
            may_stop = True
            for message in self._messages(request):
                offset, at_end = message.offset() or 0, self._is_end(message)
                # An open transaction looks like the end too, so the offset decides.
                if offset >= end and (may_stop or at_end):
                    return
                if not at_end:
                    self.bytes_read += len(message)
                    may_stop = last_key in (None, key := message.key() or b"")
                    yield offset, key, message.value()
        finally:
            self.consumer.unassign()

    def _messages(self, request: Request) -> Iterator[Message]:
        heard_at = time.monotonic()
        while time.monotonic() - heard_at < _PATIENCE_SECONDS:
            _check(request)
            for message in self.consumer.consume(_RECORDS_AT_ONCE, 0.005):
                yield message
                heard_at = time.monotonic()
        raise UnavailableError(HANGING)

    def _is_end(self, message: Message) -> bool:
        if not (error := message.error()):
            return False
        if error.code() != KafkaError._PARTITION_EOF:
            check_access(error, "Read", message.topic() or "", self.group.name)
            raise UnavailableError(f"Cannot read {message.topic()}: {error.str()}. Try again.")
        return True


def _check(request: Request) -> None:
    if request.cancelled.is_set():
        raise CancelledError
