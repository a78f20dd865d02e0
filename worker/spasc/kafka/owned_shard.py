"""A shard that this worker owns: from its inputs, through the engine, to its outbox."""

import logging
import time
import zlib
from collections.abc import Iterator, Mapping

import msgspec
import numpy as np

from spasc.engine.merge import merge
from spasc.engine.outputs import Outputs
from spasc.engine.recovery import Addresses
from spasc.events import rows
from spasc.events.records import Decode, Records, rows_from_records
from spasc.events.refusals import Reason, Refusal
from spasc.kafka.backlog import HERE, Backlog, Chunk, Taken
from spasc.kafka.cluster import PARTITIONERS, Partition
from spasc.kafka.forwarding import (
    Bundle,
    Forget,
    Nothing,
    SetPrior,
    bundles,
    decode_forwarded,
    encode_forwarded,
)
from spasc.kafka.group import Group
from spasc.kafka.inputs import FORWARDED, Source
from spasc.kafka.outbox import Outbox
from spasc.kafka.seeding import Seeding
from spasc.kafka.transaction import Batch
from spasc.monitoring import catalogue
from spasc.state.progress import Progress
from spasc.state.records import encode_block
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
        self._group, self._decoders = group, decoders
        self._shard_of = PARTITIONERS[outbox.writers.options.partitioner][0]
        self._topic_ids = dict(group.ids)  # those that its offsets belong to
        self.sources: list[Source] = []
        self._backlogs: list[Backlog] = []
        self._sealed: tuple[Sealed, Batch, Batch] | None = None
        self._progress = Progress(stored.head)
        self._caught_up_on_orders = False
        self._seeding = None
        if snapshot and (seed := stored.head.seed) and not seed.complete:
            self._seeding = Seeding(
                snapshot, seed, lambda s: self._shard_of(s, group.shards) == number
            )
        self.must_commit, self._touched = True, False
        self.aged_position = 0  # streams that changed before this are due for a checkpoint
        self.expired_position = 0  # where the horizon is to go
        self.trimmed: dict[str, int] = {}  # offsets, by topic

    def add_source(self, source: Source) -> None:
        self.sources.append(source)
        if source.kind == FORWARDED:
            self._forwarded = source
        else:
            self._backlogs.append(Backlog(source))
            self._backlogs.sort(key=lambda backlog: backlog.source.kind)  # features win a tie

    def offsets(self) -> dict[Partition, int]:
        """For each input, the offset of the first record that has not been processed."""
        forwarded = self._forwarded
        first = forwarded.unread[0][0].offsets[0] if forwarded.unread else forwarded.next_offset
        return {b.source.partition: b.offset for b in self._backlogs} | {forwarded.partition: first}

    def lag(self, ends: Mapping[Partition, int]) -> int:
        offsets = self.offsets()
        return sum(source.end(ends) - offsets[source.partition] for source in self.sources)

    @property
    def is_seeding(self) -> bool:
        return self._seeding is not None

    def advance(self) -> bool:
        """Process one batch. Return whether there was one."""
        if self._seeding and not self.must_commit:
            self._seeding.advance(self.stored)
            self.must_commit = True
        # A group's first predictions come after its first head, which marks them as its own.
        if self._seeding or self.stored.is_new:
            return False
        forwarded = self._take_forwarded()
        if self._progress.erasures:
            self.stored.erase(self._progress.due_erasures(self.offsets()))
        # What was ordered while the shard had no owner comes before its backlog.
        self._caught_up_on_orders |= not (self._forwarded.has_backlog or self._forwarded.unread)
        if not self._caught_up_on_orders:
            return forwarded
        if all(backlog.is_empty for backlog in self._backlogs):
            return forwarded
        for _ in self.decode_ahead():
            pass
        lanes, addresses = zip(*(backlog.lane() for backlog in self._backlogs), strict=True)
        order = merge(lanes)
        if not len(order):
            return forwarded
        batch = np.concatenate(addresses)[order]
        outputs = self.stored.process(batch)
        bounds = np.cumsum([len(lane.times) for lane in lanes])
        counts = np.bincount(
            np.searchsorted(bounds, order[: outputs.done], "right"), minlength=len(lanes)
        )
        taken = [
            t
            for b, count in zip(self._backlogs, counts.tolist(), strict=True)
            for t in b.take(count)
        ]
        self._publish(outputs, batch, taken)
        for part in taken:
            self._divert(part)
        return True

    def decode_ahead(self) -> Iterator[None]:
        """Decode what the merge needs, a chunk at a time. It may be done while sealed."""
        for backlog in self._backlogs:
            while backlog.decode_next(self._decode):
                yield

    def _decode(self, records: Records) -> Chunk:
        batch, refusals = rows_from_records(records, self._decoders[records.kind])
        addresses, shards = batch.addresses(), None
        if done_before := self._progress.done_before(records):
            for index, stream_id in zip(*self.stored.shard.absent(addresses, True), strict=True):
                if (
                    records.offsets[index]
                    < done_before[self._shard_of(stream_id, len(done_before))]
                ):
                    addresses[index] = 0
        # A stream that is in memory is known to be this shard's, so few ids need hashing.
        indices, stream_ids = self.stored.shard.absent(addresses)
        homes = [self._shard_of(stream_id, self._group.shards) for stream_id in stream_ids]
        if homes.count(self.number) < len(homes):
            shards = np.full(len(addresses), HERE)
            shards[indices] = homes
            shards[shards == self.number] = HERE
            addresses[shards != HERE] = 0
        return Chunk(records, batch, addresses, np.array(records.times), refusals, shards)

    def _publish(self, outputs: Outputs, batch: Addresses, taken: list[Taken]) -> None:
        self.outbox.add_outputs(outputs)
        refused_events = {int(batch[r.index]): r.refusal for r in outputs.refused if not r.origin}
        for chunk, start, end in taken if refused_events else ():
            for index, address in enumerate(chunk.addresses[start:end].tolist(), start):
                if refusal := refused_events.get(address):
                    self.outbox.add_dead_letter(chunk.records.original(index), refusal)

    def _divert(self, taken: Taken) -> None:
        """Deal with the records that did not go to the engine."""
        (chunk, start, end), outbox = taken, self.outbox
        if chunk.records.kind == rows.EVENT:
            outbox.event_times.append(chunk.times[start:end][chunk.addresses[start:end] != 0])
        for index in sorted(index for index in chunk.refusals if start <= index < end):
            outbox.add_dead_letter(chunk.records.original(index), chunk.refusals[index])
        if chunk.shards is None:
            return
        shards, name = (
            chunk.shards[start:end],
            "features" if chunk.records.kind == rows.EVENT else "labels",
        )
        for shard in np.unique(shards[shards != HERE]).tolist():
            indices = (start + np.flatnonzero(shards == shard)).tolist()
            values = list(bundles(chunk.records, indices))
            outbox.add(Batch(self._group.internal.forward, [None] * len(values), values, shard))
            self._progress.note_sent(chunk.records, indices, shard)
            outbox.counts[catalogue.FORWARDED, name] += len(indices)

    def _take_forwarded(self) -> bool:
        """Process some of what the forward topic has brought, as it comes."""
        source, deadline = self._forwarded, time.monotonic() + _FORWARDED_SECONDS
        any_came = bool(source.unread)
        while source.unread and time.monotonic() < deadline:
            records = source.unread[0][0]
            self._obey(records)
            if len(records.values) == 1:
                source.pop()
            else:
                source.unread[0] = records.after_first(), source.unread[0][1]
        return any_came

    def _obey(self, records: Records) -> None:
        """Act on the first of the records."""
        try:
            message = decode_forwarded(records.values[0] or b"")
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            detail = f"only spasc may write to this topic: {error}"
            self.outbox.add_dead_letter(records.original(0), Refusal(Reason.MALFORMED, detail))
            return
        if isinstance(message, Bundle):
            chunk = self._decode(message.records)
            whole, done = Taken(chunk, 0, len(chunk.times)), 0
            for outputs in self.stored.process_all(chunk.addresses):
                self._publish(outputs, chunk.addresses[done:], [whole])
                done += outputs.done
            self._divert(whole)
            self._progress.note_received(message.records)
        elif isinstance(message, Forget):
            self.stored.erase([message.stream_id.encode()])
            self._progress.erase_again(message.stream_id, message.ends, self.offsets())
        elif isinstance(message, SetPrior):
            self.stored.set_prior(message.compressed and zlib.decompress(message.compressed))
            log.info(
                "Shard %d has a new prior from offset %d of %s.",
                self.number,
                records.offsets[0],
                records.topic,
            )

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
        """Add the block, the checkpoints and the head to the outbox."""
        internal, progress = self._group.internal, self._progress
        sealed = self.stored.seal(
            now,
            pressure._replace(everything=self.is_seeding),
            inputs=progress.inputs(self.offsets(), self._topic_ids),
            received=dict(progress.received),
            erasures=dict(progress.erasures),
            seed=self._seeding.seed if self._seeding else self.stored.head.seed,
        )
        *checkpoints, (head_key, head) = sealed.state_records
        keys, values = [key for key, _ in checkpoints], [value for _, value in checkpoints]
        blocks = encode_block(sealed.block, sealed.rows) if sealed.rows or self._touched else []
        log_batch = Batch(internal.log, [None] * len(blocks), blocks, self.number, offsets=[])
        head_batch = Batch(internal.state, [head_key], [head], self.number, offsets=[])
        for batch in log_batch, Batch(internal.state, keys, values, self.number), head_batch:
            self.outbox.add(batch)
        self._sealed = sealed, log_batch, head_batch

    def committed(self) -> None:
        assert self._sealed
        (sealed, log_batch, head_batch), self._sealed = self._sealed, None
        self.must_commit = self._touched = False
        if self._seeding and self._seeding.seed.complete:
            self._seeding = None
        self.stored.committed(sealed, log_batch.offsets or [], max(head_batch.offsets or [-1]))
