"""A shard that this worker owns: from its inputs, through the engine, to its outbox."""

import logging
import time
import zlib
from collections.abc import Callable, Mapping

from spasc.engine.aside import Meanwhile
from spasc.engine.outputs import Outputs
from spasc.engine.recovery import Addresses
from spasc.events.records import Decode
from spasc.events.refusals import Refusal
from spasc.kafka.backlog import Chunk, Taken
from spasc.kafka.cluster import PARTITIONERS, Partition
from spasc.kafka.forwarding import (
    Forget,
    Nothing,
    SetPrior,
    encode_forwarded,
)
from spasc.kafka.group import Group
from spasc.kafka.inbox import Inbox
from spasc.kafka.inputs import FORWARDED, Source
from spasc.kafka.intake import Intake, Placement
from spasc.kafka.outbox import Outbox
from spasc.kafka.publisher import Processed, Publisher
from spasc.kafka.seeding import Seeding
from spasc.kafka.transaction import Batch
from spasc.state.progress import Progress
from spasc.state.records import PART_BYTES, encode_head
from spasc.state.snapshots import Snapshot
from spasc.state.stored_shard import Pressure, Sealed, StoredShard

log = logging.getLogger(__name__)

_FORWARDED_SECONDS = 0.02  # in one turn


class OwnedShard:
    def __init__(
        self,
        number: int,
        group: Group,
        stored: StoredShard,
        decoders: Mapping[int, Decode],
        outbox: Outbox,
        snapshot: Snapshot | None,
    ) -> None:
        self.number, self.stored, self.outbox = number, stored, outbox
        self._group = group
        self._topic_ids = dict(group.ids)  # those that its offsets belong to
        self._progress = progress = Progress(stored.head)
        shard_of, _ = PARTITIONERS[outbox.writers.options.partitioner]
        self._placement = placement = Placement(number, group.shards, shard_of)
        self.sources: list[Source] = []
        self._intake = Intake(placement, decoders, stored.shard, progress)
        self._publisher = Publisher(outbox, progress, group.internal.forward)
        self._logged: list[Batch] = []  # in this transaction
        self._sealed: tuple[Sealed, Batch] | None = None
        self._caught_up_on_orders = False
        self._seeding = None
        if snapshot and (seed := stored.head.seed) and not seed.complete:
            self._seeding = Seeding(snapshot, seed, placement.owns)
        self.must_commit, self._touched = True, False
        self.aged_position = 0  # streams that changed before this are due for a checkpoint
        self.expired_position = 0  # where the horizon is to go
        self.trimmed: dict[str, int] = {}  # offsets, by topic

    def add_source(self, source: Source) -> None:
        self.sources.append(source)
        if source.kind == FORWARDED:
            self._inbox = Inbox(source, self._intake.decode)
        else:
            self._intake.add(source)

    def offsets(self) -> dict[Partition, int]:
        """For each input, the offset of the first record that has not been processed."""
        return self._intake.offsets() | {self._inbox.source.partition: self._inbox.offset}

    def lag(self, ends: Mapping[Partition, int]) -> int:
        offsets = self.offsets()
        return sum(source.end(ends) - offsets[source.partition] for source in self.sources)

    @property
    def is_seeding(self) -> bool:
        return self._seeding is not None

    def advance(self, other_work: Callable[[], Meanwhile]) -> bool:
        """Process one batch, and return whether there was one. It has yet to be `publish`ed."""
        if self._seeding and not self.must_commit:
            self._seeding.advance(self.stored)
            self.must_commit = True
        # A group's first predictions come after its first head, which marks them as its own.
        if self._seeding or self.stored.is_new:
            return False
        forwarded = self._take_forwarded(other_work)
        if self._progress.erasures:
            for stream_id in self._progress.due_erasures(self.offsets()):
                self._erase(stream_id)
        # What was ordered while the shard had no owner comes before its backlog.
        self._caught_up_on_orders |= self._inbox.is_empty and not self._inbox.source.has_backlog
        if not self._caught_up_on_orders or not len(batch := self._intake.next_batch()):
            return forwarded
        outputs = self._process(batch, other_work)
        self._publisher.waiting.append(Processed(outputs, batch, self._intake.take(outputs.done)))
        return True

    def _process(self, batch: Addresses, other_work: Callable[[], Meanwhile]) -> Outputs:
        outputs = self.stored.shard.process(batch, other_work())
        # Whatever goes to Kafka now, the commit does not have to wait for.
        if self.stored.unlogged_bytes >= PART_BYTES:
            self._log(self.stored.next_block(int(time.time() * 1000)))
        return outputs

    def _log(self, parts: list[bytes]) -> None:
        batch = Batch(self._group.internal.log, [None] * len(parts), parts, self.number, offsets=[])
        self._logged.append(self.outbox.add(batch))

    def publish(self) -> None:
        """It may be done while the engine works."""
        self._publisher.publish()

    def decode_ahead(self) -> Meanwhile:
        """It may be done while the engine works, or while sealed."""
        yield from self._inbox.decode_ahead()
        yield from self._intake.decode_ahead()

    def _take_forwarded(self, other_work: Callable[[], Meanwhile]) -> bool:
        """Process some of what the forward topic has brought. Return whether there was any."""
        any_came, deadline = not self._inbox.is_empty, time.monotonic() + _FORWARDED_SECONDS
        while not self._inbox.is_empty and time.monotonic() < deadline:
            record, content = self._inbox.take()
            match content:
                case Chunk():
                    self._receive(content, other_work)
                case Forget(stream_id, ends):
                    self._erase(stream_id)
                    self._progress.erase_again(stream_id, ends, self.offsets())
                case SetPrior(compressed):
                    self.stored.set_prior(compressed and zlib.decompress(compressed))
                    origin = f"offset {record.offset} of {record.topic}"
                    log.info("Shard %d has a new prior from %s.", self.number, origin)
                case Refusal():
                    self.outbox.add_dead_letter(record, content)
        return any_came

    def _erase(self, stream_id: str) -> None:
        name, self.must_commit = stream_id.encode(), True
        if (home := self._placement.home(name)) == self.number:
            self.stored.shard.erase([name])
        else:
            self._publisher.erasures.append((stream_id, home))

    def _receive(self, chunk: Chunk, other_work: Callable[[], Meanwhile]) -> None:
        self._intake.sort_out(chunk)
        start = 0
        while start < len(chunk.addresses):
            outputs = self._process(batch := chunk.addresses[start:], other_work)
            taken = Taken(chunk, start, start + outputs.done)
            self._publisher.waiting.append(Processed(outputs, batch, [taken]))
            start = taken.end
        self._progress.note_received(chunk.records)

    def touch(self) -> None:
        """Write to each internal topic with the next commit, even if the shard is idle.

        Kafka drops offsets that are not committed again, and deletes old bytes only once a new
        record has made it start another segment.
        """
        self.must_commit = self._touched = True
        nothing = encode_forwarded(Nothing())
        self.outbox.add(Batch(self._group.internal.forward, [None], [nothing], self.number))

    def has_news(self, pressure: Pressure) -> bool:
        moved = self.offsets() != self.stored.head.offsets
        return self.must_commit or moved or self.stored.has_news(pressure)

    def sealed_offsets(self) -> dict[Partition, int]:
        assert self._sealed
        return self._sealed[0].head.offsets

    @property
    def is_sealed(self) -> bool:
        return self._sealed is not None

    def seal(self, now: int, pressure: Pressure) -> None:
        """Add all that the commit lacks to the outbox, and last the head."""
        self._publisher.publish()
        self._publisher.forward()
        progress, has_rows = self._progress, self.stored.unlogged_bytes > 0
        sealed = self.stored.seal(
            now,
            pressure._replace(everything=self.is_seeding),
            inputs=progress.inputs(self.offsets(), self._topic_ids),
            received=dict(progress.received),
            erasures=dict(progress.erasures),
            seed=self._seeding.seed if self._seeding else self.stored.head.seed,
        )
        if has_rows or self._touched:
            self._log(sealed.last_block)
        topic, (head_key, head) = self._group.internal.state, encode_head(sealed.head)
        if sealed.records:
            keys, values = zip(*sealed.records, strict=True)
            self.outbox.add(Batch(topic, keys, values, self.number))
        head_batch = Batch(topic, [head_key], [head], self.number, offsets=[])
        self._sealed = sealed, self.outbox.add(head_batch)

    def committed(self) -> None:
        assert self._sealed
        (sealed, head_batch), self._sealed = self._sealed, None
        log_offsets = [offset for batch in self._logged for offset in batch.offsets or ()]
        self._logged = []
        self.must_commit = self._touched = False
        if self._seeding and self._seeding.seed.complete:
            self._seeding = None
        self.stored.committed(sealed, log_offsets, max(head_batch.offsets or [-1]))
