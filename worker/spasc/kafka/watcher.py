"""Watches the cluster from a thread of its own: new partitions, lag, and the settled time.

The *settled time* is the latest moment of which it is known that every input record then in Kafka
has been processed, on whichever shard. Waits are measured up to it, not up to now, so no backlog
expires anything early.
"""

import logging
import threading
import time
from collections.abc import Iterator
from datetime import timedelta

from confluent_kafka import KafkaException

from spasc.errors import UnavailableError
from spasc.kafka.cluster import Partition, check_access, error_of, topic_partitions
from spasc.kafka.group import Group, Offsets
from spasc.kafka.options import WorkerOptions
from spasc.kafka.topics import partitions_of

log = logging.getLogger(__name__)


class Watcher:
    def __init__(self, group: Group, options: WorkerOptions) -> None:
        self._group, self._offsets = group, Offsets(group.cluster, group.name)
        self._inputs = options.features_topic, options.labels_topic
        shortest = min(options.label_wait, options.stream_ttl or timedelta.max)
        self._tick = min(max(shortest.total_seconds() / 20, 0.1), 1)
        self._stop, self._thread = (
            threading.Event(),
            threading.Thread(target=self._run, daemon=True),
        )

        # Written by the worker.
        self.processed: dict[Partition, int] = {}  # the committed offsets of its own shards
        self.trims: dict[Partition, int] = {}  # offsets before which records can be deleted
        # Read by the worker.
        self.ends: dict[Partition, int] = {}
        self.settled_ms = 0
        self.failure: BaseException | None = None

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        self._stop.set()
        if self._thread.is_alive():
            self._thread.join(1)
        if not self._thread.is_alive():
            self._offsets.close()

    def _run(self) -> None:
        while not self._stop.is_set():
            try:
                for _ in self._settle():
                    if self._stop.wait(self._tick):
                        return
                    self._trim()
                    self._look()
            except (KafkaException, UnavailableError) as error:
                log.debug("The cluster could not be watched: %s", error)
                self._stop.wait(self._tick)
            except BaseException as error:
                self.failure = error
                return

    def _settle(self) -> Iterator[None]:
        """Advance the settled time once, yielding whenever that takes a look at the cluster."""
        moment = time.time()
        yield
        forward = self._group.internal.forward
        yield from self._until_processed(
            {p: end for p, end in self.ends.items() if p[0] != forward}
        )
        # What that input held for other shards is now in the forward topic.
        yield from self._until_processed(
            self._offsets.ends(p for p in self.ends if p[0] == forward)
        )
        self.settled_ms = int(moment * 1000)

    def _until_processed(self, ends: dict[Partition, int]) -> Iterator[None]:
        while True:
            own = dict(self.processed)
            others = self._offsets.committed(p for p, end in ends.items() if end and p not in own)
            reached = {partition: offset for partition, (offset, _) in others.items()} | own
            ends = {p: end for p, end in ends.items() if reached.get(p, 0) < end}
            if not ends:
                return
            yield

    def _look(self) -> None:
        topics = *self._inputs, self._group.internal.forward
        self.ends = self._offsets.ends(partitions_of(self._group.cluster, topics))

    def _trim(self) -> None:
        trims = [self.trims.popitem() for _ in range(len(self.trims))]
        if not trims or self._group.cluster.embedded:
            return
        for partition, deleted in self._group.cluster.admin.delete_records(
            topic_partitions(trims)
        ).items():
            try:
                deleted.result()
            except KafkaException as exception:  # otherwise the next trim makes up for it
                check_access(error_of(exception), "Delete", partition.topic)
