"""A shard's features and labels, from records to merged batches of rows."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spasc.engine.merge import merge
from spasc.engine.recovery import Addresses
from spasc.engine.shard import Shard
from spasc.events.records import Decode, Records, rows_from_records
from spasc.kafka.backlog import HERE, Backlog, Chunk, Taken
from spasc.kafka.cluster import Partition
from spasc.kafka.inputs import Source
from spasc.state.progress import Progress


class Placement(NamedTuple):
    """Which streams are a shard's."""

    number: int
    shards: int
    shard_of: Callable[[bytes, int], int]  # a stream id, among so many shards

    def home(self, stream_id: bytes) -> int:
        return self.shard_of(stream_id, self.shards)

    def owns(self, stream_id: bytes) -> bool:
        return self.home(stream_id) == self.number


class Intake:
    def __init__(
        self, placement: Placement, decoders: Mapping[int, Decode], shard: Shard, progress: Progress
    ) -> None:
        self._placement, self._decoders = placement, decoders
        self._shard, self._progress = shard, progress
        self._backlogs: list[Backlog] = []
        self._origins: NDArray[np.intp] = np.empty(0, np.intp)  # of the last batch's rows

    def add(self, source: Source) -> None:
        self._backlogs.append(Backlog(source))
        self._backlogs.sort(key=lambda backlog: backlog.source.kind)  # features win a tie

    def offsets(self) -> dict[Partition, int]:
        return {backlog.source.partition: backlog.offset for backlog in self._backlogs}

    def decode_ahead(self) -> Iterator[None]:
        """Decode what the next batch needs, a chunk at a time. This keeps away from the engine."""
        for backlog in self._backlogs:
            while backlog.decode_next(self.decode):
                yield

    def decode(self, records: Records) -> Chunk:
        batch, refusals = rows_from_records(records, self._decoders[records.kind])
        times = np.fromiter(records.times, np.int64, len(records.times))
        return Chunk(records, batch, batch.addresses(), times, refusals)

    def next_batch(self) -> Addresses:
        """The rows that can go now, in order. Say how many went with `take`."""
        if all(backlog.is_empty for backlog in self._backlogs):
            return np.empty(0, np.int64)
        for _ in self.decode_ahead():
            pass
        lanes, addresses = zip(*(b.lane(self.sort_out) for b in self._backlogs), strict=True)
        order = merge(lanes)
        self._origins = np.repeat(np.arange(len(lanes)), list(map(len, addresses)))[order]
        for backlog, count in self._counts(len(order)):
            backlog.in_engine = count
        return np.concatenate(addresses)[order]

    def take(self, done: int) -> list[Taken]:
        return [taken for backlog, count in self._counts(done) for taken in backlog.take(count)]

    def _counts(self, rows: int) -> Iterator[tuple[Backlog, int]]:
        counts = np.bincount(self._origins[:rows], minlength=len(self._backlogs))
        return zip(self._backlogs, counts.tolist(), strict=True)

    def sort_out(self, chunk: Chunk) -> None:
        """Keep from the engine what a snapshot has had already, and what is another shard's."""
        (number, shards, shard_of), addresses = self._placement, chunk.addresses
        if done_before := self._progress.done_before(chunk.records):
            for index, stream_id in zip(*self._shard.absent(addresses, True), strict=True):
                if (
                    chunk.records.offsets[index]
                    < done_before[shard_of(stream_id, len(done_before))]
                ):
                    addresses[index] = 0
        # A stream that is in memory is known to be this shard's, so few ids need hashing.
        indices, stream_ids = self._shard.absent(addresses)
        homes = [shard_of(stream_id, shards) for stream_id in stream_ids]
        if homes.count(number) < len(homes):
            chunk.shards = np.full(len(addresses), HERE)
            chunk.shards[indices] = homes
            chunk.shards[chunk.shards == number] = HERE
            addresses[chunk.shards != HERE] = 0
