"""Takes over shards, on a thread of its own, so that the others keep flowing."""

import logging
import time
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from spasc.errors import SpascError, UnavailableError
from spasc.events import rows
from spasc.kafka.cluster import Partition, patiently
from spasc.kafka.group import Group
from spasc.kafka.inputs import FORWARDED, Source
from spasc.kafka.options import WorkerOptions
from spasc.kafka.restore import HANGING, Request, Restorer
from spasc.kafka.seeding import check_origin
from spasc.kafka.topics import partition_count, topic_ids
from spasc.state.records import Head, Input, Seed
from spasc.state.shape import FIXED_SETTINGS, Shape
from spasc.state.snapshots import Snapshot
from spasc.state.stored_shard import StoredShard

log = logging.getLogger(__name__)


class Restored(NamedTuple):
    stored: StoredShard
    sources: list[Source]


class Takeovers:
    def __init__(self, group: Group, options: WorkerOptions, snapshot: Snapshot | None) -> None:
        self._group, self._options, self._snapshot = group, options, snapshot
        self._shape = Shape.of(options, (*FIXED_SETTINGS, "partitioner"))
        self._thread = ThreadPoolExecutor(1, "restore")
        self.restorer = Restorer(group)
        self.kinds = {
            options.features_topic: rows.EVENT,
            options.labels_topic: rows.LABEL,
            group.internal.forward: FORWARDED,
        }

    def start(self, request: Request) -> Future[Restored]:
        request.options = self._options
        request.first_head = head = Head(shape=self._shape, shards=self._group.shards)
        if self._snapshot:
            head.seed = Seed(self._snapshot.id)
            ours = (i for i in self._snapshot.inputs if i.partition % head.shards == request.number)
            head.inputs = list(ours)
        return self._thread.submit(self._take_over, request)

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
        self.restorer.close()

    def _take_over(self, request: Request) -> Restored:
        started, group, restorer = time.monotonic(), self._group, self.restorer
        partitions = [
            (topic, number)
            for topic in self.kinds
            for number in range(request.number, partition_count(group.cluster, topic), group.shards)
        ]
        # First, since it waits for a transaction that the last owner may still be committing.
        try:
            committed = patiently(restorer.offsets.committed, partitions, restorer.consumer)
        except UnavailableError:
            raise UnavailableError(HANGING) from None
        request.offsets = {place: at for place, (at, ours) in committed.items() if ours}
        stored = restorer.restore(request)
        assert stored
        try:
            group.ids |= topic_ids(group.cluster, self.kinds)
            check_origin(stored.head, self._snapshot, group.name)
            known = self._known_offsets(stored, committed, request.number)
            starts = patiently(restorer.offsets.starts, partitions)
            ends = patiently(restorer.offsets.ends, partitions)
            sources = [
                Source(
                    p,
                    self.kinds[p[0]],
                    self._resume_at(p, known.get(p), starts[p], ends[p]),
                    ends[p],
                )
                for p in partitions
            ]
        except BaseException:
            stored.cache.close()
            raise
        seconds = time.monotonic() - started
        log.info(
            "Shard %d is restored: %d streams, in %.2f s.",
            request.number,
            stored.stream_count,
            seconds,
        )
        return Restored(stored, sources)

    def _known_offsets(
        self, shard: StoredShard, committed: dict[Partition, tuple[int, bool]], number: int
    ) -> dict[Partition, int]:
        """The head's offsets. A new shard may start from those that an operator has set."""
        name, choice = self._group.name, self._options.moved_offsets
        if shard.is_new and any(ours for _, ours in committed.values()):
            raise SpascError(
                f"The group {name} has processed input, but {self._group.internal.state} holds "
                f"nothing for shard {number}: the topic has been deleted or cut. Put it back, or "
                "start a new --group, with --from-snapshot if you have a snapshot."
            )
        offsets = {partition: offset for partition, (offset, _) in committed.items()}
        for stored in filter(self._still_exists, shard.head.inputs):
            partition = stored.topic, stored.partition
            moved = offsets.get(partition, stored.offset)
            if moved != stored.offset and choice == "stop":
                raise SpascError(
                    f"Someone has moved the offset of the group {name} on {stored.topic} "
                    f"[{stored.partition}] from {stored.offset} to {moved}, so input would be "
                    "learnt twice or skipped. Start with --moved-offsets undo to go on from where "
                    "the state stands, or with --moved-offsets accept, or start a new --group."
                )
            accepted = choice == "accept" and self.kinds[stored.topic] != FORWARDED
            offsets[partition] = moved if accepted else stored.offset
        return offsets

    def _still_exists(self, stored: Input) -> bool:
        if stored.topic in self.kinds and stored.topic_id == self._group.ids[stored.topic]:
            return True
        fate = (
            "has been deleted and made again"
            if stored.topic in self.kinds
            else "is not among its settings now"
        )
        self._lost(f"The group {self._group.name} was reading {stored.topic}, which {fate}.")
        return False

    def _resume_at(self, partition: Partition, offset: int | None, start: int, end: int) -> int:
        if offset is not None and start <= offset <= end:
            return offset
        topic, number = partition
        if offset is not None and offset < start:
            self._lost(
                f"Offsets {offset} to {start - 1} of {topic} [{number}] were deleted before they "
                "were read. Raise the topic's retention."
            )
        elif offset is not None:
            self._lost(f"{topic} [{number}] ends at {end}, but was read up to {offset}.")
            return end
        return start

    def _lost(self, cause: str) -> None:
        if not self._options.skip_lost_input:
            raise SpascError(f"{cause} To go on with what is there, start with --skip-lost-input.")
        log.warning("%s Going on with what is there.", cause)
