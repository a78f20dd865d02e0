"""A source's decoded records, which wait for the merge."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spasc.engine.merge import LOOKAHEAD, Lane, Times
from spasc.engine.recovery import Addresses
from spasc.events.builder import Rows
from spasc.events.records import Records
from spasc.events.refusals import Refusal
from spasc.kafka.inputs import Source

HERE = -1
_MERGED_AT_ONCE = 2000
_MOST_ROW_BYTES = 4 << 20
_PATIENCE_SECONDS = 30  # for a partition that has a backlog, but whose broker gives nothing


@dataclass
class Chunk:
    records: Records
    rows: Rows
    addresses: Addresses  # 0 for a record that is refused, or is not for this shard
    times: Times
    refusals: dict[int, Refusal]
    shards: NDArray[np.int64] | None = None  # where each record belongs, unless all belong HERE
    done: int = 0


class Taken(NamedTuple):
    chunk: Chunk
    start: int
    end: int


class Backlog:
    def __init__(self, source: Source) -> None:
        self.source = source
        self._chunks: deque[Chunk] = deque()
        self._unsorted: deque[Chunk] = deque()  # the newest of them
        self._count = self._row_bytes = 0
        self.in_engine = 0  # how many of the first records are being processed
        self._past = np.empty(0, np.int64)

    @property
    def is_empty(self) -> bool:
        return not self._chunks and not self.source.unread

    @property
    def offset(self) -> int:
        """That of the first record that has not been processed."""
        if self._chunks:
            return self._chunks[0].records.offsets[self._chunks[0].done]
        return self.source.unread_offset

    @property
    def _is_full(self) -> bool:
        waiting = self._count - self.in_engine
        too_large = self._row_bytes * waiting > _MOST_ROW_BYTES * self._count
        return waiting >= _MERGED_AT_ONCE + LOOKAHEAD or too_large

    def decode_next(self, make_chunk: Callable[[Records], Chunk]) -> bool:
        """Decode a chunk, if the merge needs one. If `make_chunk` raises, the records stay."""
        if not self.source.unread or self._is_full:
            return False
        self._chunks.append(chunk := make_chunk(self.source.unread[0][0]))
        self._unsorted.append(chunk)
        self.source.pop()
        self._count += len(chunk.times)
        self._row_bytes += chunk.rows.data.size
        return True

    def lane(self, sort_out: Callable[[Chunk], None]) -> tuple[Lane, Addresses]:
        while self._unsorted:
            sort_out(self._unsorted.popleft())
        source, nothing = self.source, np.empty(0, np.int64)
        patient = not source.fetching or time.monotonic() - source.heard_at < _PATIENCE_SECONDS
        more_coming = bool(source.unread) or (source.has_backlog and patient)
        times = np.concatenate([nothing, *(c.times[c.done :] for c in self._chunks)])
        addresses = np.concatenate([nothing, *(c.addresses[c.done :] for c in self._chunks)])
        can_wait = self._count > LOOKAHEAD or not self._is_full
        return Lane(times, more_coming, can_wait, self._past), addresses

    def take(self, count: int) -> Iterator[Taken]:
        """Remove the first records, which have been processed."""
        self._count, self.in_engine = self._count - count, 0
        while count:
            chunk = self._chunks[0]
            start, chunk.done = chunk.done, min(chunk.done + count, len(chunk.times))
            count -= chunk.done - start
            self._past = np.concatenate([self._past, chunk.times[start : chunk.done]])[-LOOKAHEAD:]
            if chunk.done == len(chunk.times):
                self._row_bytes -= self._chunks.popleft().rows.data.size
            yield Taken(chunk, start, chunk.done)
