"""A shard with its stored state: what a commit writes, and how the shard is rebuilt from that."""

import sys
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
import numpy as np

from spasc.engine import recovery
from spasc.engine.options import EngineOptions
from spasc.engine.outputs import Outputs
from spasc.engine.recovery import Addresses
from spasc.engine.residents import POOL_SIZES
from spasc.engine.shard import Checkpoint, Shard, Span
from spasc.errors import DamagedStateError
from spasc.events import rows
from spasc.events.batches import rows_from_events
from spasc.events.messages import LabelEvent
from spasc.state import records
from spasc.state.cache import Cache
from spasc.state.records import PRIOR_KEY, STREAM_PREFIX, Block, Head, Record, Stored

# A changed stream is checkpointed once the journal has grown, since its change, by this many times
# the size of all changed streams. So checkpoints are a fraction of the log's traffic, and a
# restore replays a few times the size of the state.
REPLAY_FACTOR = 4
LEAST_REPLAY_BYTES = 64 << 20  # which replays in a fraction of a second
_SLICE_BYTES = 1 << 20  # of checkpoints in one commit, beyond the size of its block
_STREAMS_CHECKED_FOR_IDLENESS = 2000


@dataclass
class Sealed:
    """All that one commit stores for a shard."""

    head: Head
    block: Block
    rows: memoryview  # of the journal's tail
    checkpoints: list[Stored]
    state_records: list[Record]


class Pressure(NamedTuple):
    """Reasons to take checkpoints early."""

    older_than: int = 0  # a journal position
    excess_bytes: int = 0  # of changed streams, which cannot leave memory
    everything: bool = False


class StoredShard:
    def __init__(self, options: EngineOptions, cache: Cache, head: Head) -> None:
        self.shard, self.cache, self.head = Shard(options), cache, head
        self._has_new_prior = False
        self._idle_cursor = 0
        self._some_on_disk = False  # whether any stream may be on disk alone
        self.shard.journal.tail_start = head.position
        cache.journal.attach(self.shard.journal)

    def rebuild(self, most_bytes: int, only: bytes | None = None) -> Iterator[None]:
        """Bring the shard to where the head stands, yielding often. `only` names one stream."""
        head, shard = self.head, self.shard
        digest, pool_sizes = self.cache.census()
        if only is None and digest != head.digest:
            raise DamagedStateError("some of the streams' checkpoints are missing or out of date")
        prior = self.cache.prior()
        if only is None and len(prior or b"") != head.prior_bytes:
            raise DamagedStateError("the prior is missing")
        self._some_on_disk, shard.core.digest = bool(pool_sizes), digest
        for size, count in pool_sizes.items():
            shard.residents.pool_sizes[min(size, POOL_SIZES - 1)] += count
        shard.set_prior(prior)
        shard.set_horizon(head.horizon)
        for span in self.spans(head.horizon):
            recovery.note_rows(shard.core, span.addresses, span.start)
            self.cache.journal.spill(shard.core.ledger, most_bytes // 4)
            yield
        for span in self.spans(head.replay_from):
            self._replay(span, only)
            self.evict(most_bytes, effort=4 * len(span.addresses))
            yield

    def _replay(self, span: Span, only: bytes | None) -> None:
        wanted = span.addresses.copy()
        indices, stream_ids = self.shard.absent(wanted)
        if only is not None:
            wanted[[at for at, other in zip(indices, stream_ids, strict=True) if other != only]] = 0
            stream_ids = [only] if only in stream_ids else []
        self.load(stream_ids)
        recovery.replay_rows(self.shard.core, span.addresses, span.start, wanted)

    def spans(self, start: int, end: int | None = None) -> Iterator[Span]:
        end = self.shard.position if end is None else end
        while start < end:
            span = self.shard.read(start, end)
            yield span
            start = span.end

    def load(self, absent: Sequence[bytes]) -> None:
        """Bring streams that are not in memory there, if they exist."""
        if absent and self._some_on_disk:
            self.shard.load(self.cache.streams(list(dict.fromkeys(absent))))

    def evict(self, target_bytes: int, effort: int) -> None:
        if self.shard.residents.bytes > target_bytes:
            self._some_on_disk = True
            self.shard.evict(target_bytes, effort)

    def process(self, addresses: Addresses) -> Outputs:
        if self._some_on_disk:
            self.load(self.shard.absent(addresses)[1])
        return self.shard.process(addresses)

    def process_all(self, addresses: Addresses) -> Iterator[Outputs]:
        while len(addresses):
            outputs = self.process(addresses)
            yield outputs
            addresses = addresses[outputs.done :]

    @property
    def is_new(self) -> bool:
        """Whether it has never been committed."""
        return self.cache.stamp.head is None

    @property
    def stream_count(self) -> int:
        return int(self.shard.residents.pool_sizes.sum())

    def position_at(self, time: int, start: int) -> int:
        """How far the committed journal had come at `time`, if that is past `start`."""
        later = self.cache.first_block_after(time, start)
        return self.head.position if later is None else later

    def expire(self, target: int) -> Iterator[Outputs]:
        """Move the horizon one slice towards `target`."""
        span = self.shard.read(self.shard.horizon, target, most_bytes=256 << 10)
        yield from self.process_all(self.shard.expiring(span))
        self.shard.set_horizon(span.end)

    def erase(self, stream_ids: Sequence[bytes], kind: int = rows.FORGET) -> None:
        if not stream_ids:
            return
        events = [LabelEvent(stream_id.decode()) for stream_id in stream_ids]
        batch = rows_from_events(kind, events, np.zeros(len(events), np.int64))
        for _ in self.process_all(batch.addresses()):
            pass

    def erase_idle(self, since: int) -> bool:
        """Erase some of the streams that have been idle since then. Return whether to go on."""
        idle, self._idle_cursor = self.cache.stored_before(
            since, self._idle_cursor, _STREAMS_CHECKED_FOR_IDLENESS
        )
        self.erase(idle, rows.IDLE)
        return self._idle_cursor != 0

    def set_prior(self, packed: bytes | None) -> None:
        self.shard.set_prior(packed)
        self._has_new_prior = True

    def has_news(self, pressure: Pressure) -> bool:
        shard, head = self.shard, self.head
        moved = (shard.position, shard.horizon) != (head.position, head.horizon)
        return moved or self._has_new_prior or shard.replay_from < self._due(pressure)

    def _due(self, pressure: Pressure) -> int:
        """Streams that changed before this position are to be checkpointed."""
        if pressure.excess_bytes or pressure.everything:
            return self.shard.position + pressure.everything
        replay = max(REPLAY_FACTOR * self.shard.residents.changed_bytes, LEAST_REPLAY_BYTES)
        return max(self.shard.position - replay, pressure.older_than)

    def seal(self, now: int, pressure: Pressure, **progress: Any) -> Sealed:
        """Gather what has changed. Nothing may be processed until that is `committed`.

        `progress` gives the fields of the head that concern the inputs.
        """
        shard, tail = self.shard, self.shard.journal.tail
        block, data = (
            Block(self.head.position, shard.position, now),
            tail.memory[: tail.size].data,
        )
        self.cache.journal.start_writing(block.start, data)
        budget = min(pressure.excess_bytes, 32 * _SLICE_BYTES) or _SLICE_BYTES + len(data)
        changes = shard.take_checkpoints(
            self._due(pressure), sys.maxsize if pressure.everything else budget
        )
        keys = [STREAM_PREFIX + change.stream_id for change in changes]
        if self._has_new_prior:
            self._has_new_prior = False
            changes.append(Checkpoint(b"", 0, 0, self.head.prior_bytes, shard.prior))
            keys.append(PRIOR_KEY)
        checkpoints, learner = [], shard.learner.name.encode()
        state_records: list[Record] = []
        for key, (_, seen, pool_size, replaced_bytes, packed) in zip(keys, changes, strict=True):
            checkpoints.append(Stored(key, seen, now, pool_size, zlib.crc32(packed or b""), packed))
            state_records += records.encode_stored(checkpoints[-1], learner, replaced_bytes)
        head = msgspec.structs.replace(
            self.head,
            **progress,
            position=shard.position,
            horizon=shard.horizon,
            replay_from=shard.replay_from,
            digest=shard.core.digest,
            prior_bytes=len(shard.prior or b""),
        )
        state_records.append(records.encode_head(head))
        return Sealed(head, block, data, checkpoints, state_records)

    def committed(self, sealed: Sealed, log_offsets: Sequence[int], head_offset: int) -> None:
        cache, stamp = self.cache, self.cache.stamp
        cache.journal.finish_writing()
        cache.journal.attach(journal := self.shard.journal)
        journal.tail_start, journal.tail.size = sealed.block.end, 0
        if log_offsets:
            cache.add_block(sealed.block, min(log_offsets))
            stamp.log_offset = max(log_offsets) + 1
        cache.put(sealed.checkpoints)
        self.head = stamp.head = sealed.head
        stamp.state_offset = head_offset + 1
        cache.commit()
        for stored in sealed.checkpoints:
            if stored.packed is None and stored.key != PRIOR_KEY:
                self.shard.unload(stored.key.removeprefix(STREAM_PREFIX))

    def trim(self) -> int:
        """Drop the blocks that nothing needs. Return the log offset of the first one kept."""
        offset = self.cache.trim(self.head.needed_from)
        self.cache.journal.attach(self.shard.journal)
        return offset
