"""A shard with its stored state: what a commit writes, and how the shard is rebuilt from that."""

import sys
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec

from spasc.engine import recovery
from spasc.engine.journal import Span, spans
from spasc.engine.options import EngineOptions
from spasc.engine.shard import Checkpoint, Shard
from spasc.errors import DamagedStateError
from spasc.events import rows
from spasc.state import records
from spasc.state.cache import Cache
from spasc.state.records import PRIOR_KEY, STREAM_PREFIX, Block, Head, Record, Stored

# A changed stream is checkpointed once the journal has grown, since its change, by this many times
# the size of all changed streams. So checkpoints are a fraction of the log's traffic, and a
# restore replays a few times the size of the state.
REPLAY_FACTOR = 4
LEAST_REPLAY_BYTES = 64 << 20  # which replays in a fraction of a second
_LEAST_SLICE_BYTES, _AGED_SLICE_BYTES, _MOST_SLICE_BYTES = 64 << 10, 1 << 20, 32 << 20


@dataclass
class Sealed:
    """All that one commit stores for a shard."""

    head: Head
    time: int
    last_block: list[bytes]  # the log's records, for the rows that were in no block yet
    checkpoints: list[Stored]
    records: list[Record]  # of the checkpoints


class Pressure(NamedTuple):
    """Reasons to take checkpoints early."""

    older_than: int = 0  # a journal position
    excess_bytes: int = 0  # of changed streams, which cannot leave memory
    everything: bool = False


class StoredShard:
    def __init__(self, options: EngineOptions, cache: Cache, head: Head) -> None:
        self.shard, self.cache, self.head = Shard(options, cache.checkpoints.shelf), cache, head
        self._has_new_prior = False
        self._logged = head.position  # the end of the last block
        self.shard.journal.tail_start = head.position
        cache.journal.attach(self.shard.journal)

    def rebuild(self, most_bytes: int, only: bytes | None = None) -> Iterator[None]:
        """Bring the shard to where the head stands, yielding often. `only` names one stream."""
        head, shard, shelf = self.head, self.shard, self.cache.checkpoints.shelf
        if only is None and shelf.digest != head.digest:
            raise DamagedStateError("some of the streams' checkpoints are missing or out of date")
        prior = self.cache.prior()
        if only is None and len(prior or b"") != head.prior_bytes:
            raise DamagedStateError("the prior is missing")
        shard.core.digest, shard.residents.pool_sizes = shelf.digest, shelf.pool_sizes
        shard.set_prior(prior)
        shard.set_horizon(head.horizon)
        for span in spans(shard.journal, head.horizon, head.position):
            recovery.note_rows(shard.core, span.addresses, span.start)
            self.spill(most_bytes // 4)
            yield
        for span in spans(shard.journal, head.replay_from, head.position):
            self._replay(span, only)
            shard.evict(most_bytes, effort=4 * len(span.addresses))
            yield

    def _replay(self, span: Span, only: bytes | None) -> None:
        wanted = span.addresses.copy()
        if only is not None:
            _, stream_ids = self.shard.absent(wanted, everyone=True)
            wanted[[stream_id != only for stream_id in stream_ids]] = 0
        self.shard.run(recovery.replay_rows, span.addresses, span.start, wanted)

    def spill(self, most_bytes: int) -> None:
        """Move the indexes' oldest parts to disk, until the rest takes about `most_bytes`."""
        ledger = self.shard.core.ledger
        self.cache.journal.spill([ledger.labels, ledger.events], 3 * most_bytes // 4)
        self.cache.checkpoints.spill(most_bytes // 4)

    @property
    def fixed_bytes(self) -> int:
        """The memory that is not the streams'."""
        return self.shard.core.nbytes + self.cache.checkpoints.shelf.nbytes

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

    def erase_idle(self, since: int) -> bool:
        """Erase some of the streams that have been idle since then. Return whether to go on."""
        idle, more = self.cache.checkpoints.some_stored_before(since)
        self.shard.erase(idle, rows.IDLE)
        return more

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

    @property
    def unlogged_bytes(self) -> int:
        return self.shard.position - self._logged

    def next_block(self, now: int) -> list[bytes]:
        """The log's records for the rows that are in no block yet. They also go to disk."""
        block, tail = Block(self._logged, self.shard.position, now), self.shard.journal.tail
        rows = tail.memory[block.start - self.head.position : tail.size].data
        parts, self._logged = records.encode_block(block, rows), block.end
        self.cache.journal.start_writing([records.decode_block_part(part)[1:] for part in parts])
        return parts

    def _checkpoint_budget(self, pressure: Pressure) -> int:
        """In bytes for one commit, so that a rush of checkpoints makes no jump in latency."""
        if pressure.everything:
            return sys.maxsize
        if pressure.excess_bytes:
            return min(pressure.excess_bytes, _MOST_SLICE_BYTES)
        aged = self.shard.replay_from < pressure.older_than
        keeping_up = 2 * self.shard.journal.tail.size // REPLAY_FACTOR
        return keeping_up + (_AGED_SLICE_BYTES if aged else _LEAST_SLICE_BYTES)

    def seal(self, now: int, pressure: Pressure, **progress: Any) -> Sealed:
        """Gather what has changed. Nothing may be processed until that is `committed`.

        `progress` gives the fields of the head that concern the inputs.
        """
        shard, last_block = self.shard, self.next_block(now)
        changes = shard.take_checkpoints(self._due(pressure), self._checkpoint_budget(pressure))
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
        return Sealed(head, now, last_block, checkpoints, state_records)

    def committed(self, sealed: Sealed, log_offsets: Sequence[int], head_offset: int) -> None:
        cache, stamp = self.cache, self.cache.stamp
        cache.journal.finish_writing()
        cache.journal.attach(journal := self.shard.journal)
        journal.tail_start, journal.tail.size = sealed.head.position, 0
        if log_offsets:
            cache.add_block(
                Block(self.head.position, sealed.head.position, sealed.time), min(log_offsets)
            )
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
