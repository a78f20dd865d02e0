"""A shard that this worker owns: from its inputs, through the engine, to its outbox."""

import logging
import time
import zlib
from collections.abc import Mapping

import msgspec

from spasc.engine.aside import Meanwhile
from spasc.engine.outputs import Outputs
from spasc.engine.recovery import Addresses
from spasc.events.records import Decode, Records
from spasc.events.refusals import Reason, Refusal
from spasc.kafka.backlog import Taken
from spasc.kafka.cluster import PARTITIONERS, Partition
from spasc.kafka.forwarding import (
    Bundle,
    Forget,
    Nothing,
    SetPrior,
    decode_forwarded,
    encode_forwarded,
)
from spasc.kafka.group import Group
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
        placement = Placement(number, group.shards, shard_of)
        self.sources: list[Source] = []
        self.intake = Intake(placement, decoders, stored.shard, progress)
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
            self._forwarded = source
        else:
            self.intake.add(source)

    def offsets(self) -> dict[Partition, int]:
        """For each input, the offset of the first record that has not been processed."""
        forwarded = self._forwarded
        first = forwarded.unread[0][0].offsets[0] if forwarded.unread else forwarded.next_offset
        return self.intake.offsets() | {forwarded.partition: first}

    def lag(self, ends: Mapping[Partition, int]) -> int:
        offsets = self.offsets()
        return sum(source.end(ends) - offsets[source.partition] for source in self.sources)

    @property
    def is_seeding(self) -> bool:
        return self._seeding is not None

    def advance(self, meanwhile: Meanwhile) -> bool:
        """Process one batch, and return whether there was one. It has yet to be `publish`ed."""
        if self._seeding and not self.must_commit:
            self._seeding.advance(self.stored)
            self.must_commit = True
        # A group's first predictions come after its first head, which marks them as its own.
        if self._seeding or self.stored.is_new:
            return False
        forwarded = self._take_forwarded(meanwhile)
        if self._progress.erasures:
            self.stored.shard.erase(self._progress.due_erasures(self.offsets()))
        # What was ordered while the shard had no owner comes before its backlog.
        self._caught_up_on_orders |= not (self._forwarded.has_backlog or self._forwarded.unread)
        if not self._caught_up_on_orders or not len(batch := self.intake.next_batch()):
            return forwarded
        outputs = self._process(batch, meanwhile)
        self._publisher.waiting.append(Processed(outputs, batch, self.intake.take(outputs.done)))
        return True

    def _process(self, batch: Addresses, meanwhile: Meanwhile) -> Outputs:
        outputs = self.stored.shard.process(batch, meanwhile)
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

    def _take_forwarded(self, meanwhile: Meanwhile) -> bool:
        """Process some of what the forward topic has brought, as it comes."""
        source, deadline = self._forwarded, time.monotonic() + _FORWARDED_SECONDS
        any_came = bool(source.unread)
        while source.unread and time.monotonic() < deadline:
            self._obey(source.unread[0][0], meanwhile)
            source.drop_first()
        return any_came

    def _obey(self, records: Records, meanwhile: Meanwhile) -> None:
        """Act on the first of the records."""
        try:
            message = decode_forwarded(records.values[0] or b"")
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            detail = f"only spasc may write to this topic: {error}"
            self.outbox.add_dead_letter(records.original(0), Refusal(Reason.MALFORMED, detail))
            return
        if isinstance(message, Bundle):
            self._receive(message.records, meanwhile)
        elif isinstance(message, Forget):
            self.stored.shard.erase([message.stream_id.encode()])
            self._progress.erase_again(message.stream_id, message.ends, self.offsets())
        elif isinstance(message, SetPrior):
            self.stored.set_prior(message.compressed and zlib.decompress(message.compressed))
            log.info(
                "Shard %d has a new prior from offset %d of %s.",
                self.number,
                records.offsets[0],
                records.topic,
            )

    def _receive(self, records: Records, meanwhile: Meanwhile) -> None:
        self.intake.sort_out(chunk := self.intake.decode(records))
        start = 0
        while start < len(chunk.addresses):
            outputs = self._process(batch := chunk.addresses[start:], meanwhile)
            taken = Taken(chunk, start, start + outputs.done)
            self._publisher.waiting.append(Processed(outputs, batch, [taken]))
            start = taken.end
        self._progress.note_received(records)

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
        self.publish()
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
