"""A group's topics on a cluster, as the worker and the tools find them."""

import time
from collections.abc import Iterable
from dataclasses import dataclass

from confluent_kafka import OFFSET_BEGINNING, OFFSET_END, Consumer, KafkaException

from spasc.errors import SpascError
from spasc.kafka.access import require_topic_acls
from spasc.kafka.cluster import (
    REQUEST_SECONDS,
    Cluster,
    Partition,
    check_access,
    error_of,
    patiently,
    topic_partitions,
)
from spasc.kafka.options import GroupOptions, WorkerOptions
from spasc.kafka.topics import (
    DEFAULT_PARTITIONS,
    InternalTopics,
    create_missing,
    partition_count,
    partitions_of,
    prepare_internal,
    topic_ids,
)

_IN_USE_SECONDS = 24 * 3600


def signature(offset: int) -> str:
    """Committed with an offset, to tell it from one that someone else has set."""
    return f"spasc:{offset}"


@dataclass
class Group:
    cluster: Cluster
    name: str
    internal: InternalTopics
    shards: int
    ids: dict[str, str]

    @classmethod
    def find(cls, options: GroupOptions) -> "Group":
        """A group that has run before."""
        cluster, internal = Cluster(options).connect(), InternalTopics(options.group)
        if not (shards := partition_count(cluster, internal.state)):
            raise SpascError(
                f"The group {options.group} has never run on this cluster: it has no topic "
                f"{internal.state}. Check --group and --brokers."
            )
        return cls(cluster, options.group, internal, shards, topic_ids(cluster, internal.required))

    @classmethod
    def prepare(cls, options: WorkerOptions) -> "Group":
        """Create what is missing, and check what is there."""
        cluster, internal = Cluster(options).connect(), InternalTopics(options.group)
        require_topic_acls(cluster, options)
        inputs = options.features_topic, options.labels_topic
        usual = next(
            filter(None, (partition_count(cluster, t) for t in inputs)), DEFAULT_PARTITIONS
        )
        outputs = options.predictions_topic, options.drift_topic, options.dead_letters_topic
        counts = create_missing(cluster, {name: (usual, {}) for name in (*inputs, *outputs)})
        if not options.share_predictions_topic:
            _check_unshared(cluster, internal, options.predictions_topic, counts)
        shards = prepare_internal(cluster, internal, counts[options.features_topic])
        require_topic_acls(cluster, options)  # on those that were just created
        ids = topic_ids(cluster, [*inputs, *internal.required])
        return cls(cluster, options.group, internal, shards, ids)

    def has_members(self) -> bool:
        described = self.cluster.admin.describe_consumer_groups([self.name])[self.name]
        try:
            return bool(described.result().members)
        except KafkaException as exception:
            check_access(error_of(exception), "Describe", "", self.name)
            return False


class Offsets:
    """Asks where partitions begin and end, and where the group stands. One thread may use it."""

    def __init__(self, cluster: Cluster, group: str) -> None:
        self._cluster, self._group = cluster, group
        # This one sees the true end of a partition, past any open transaction.
        self._uncommitted = cluster.consumer(group, fixed={"isolation.level": "read_uncommitted"})

    def at(self, partitions: Iterable[Partition], time: int) -> dict[Partition, int]:
        """The first offset with a timestamp from `time` on, or -1."""
        asked = topic_partitions((partition, time) for partition in partitions)
        try:
            found = self._uncommitted.offsets_for_times(asked, REQUEST_SECONDS) if asked else []
            for partition in found:
                if partition.error:
                    check_access(partition.error, "Describe", partition.topic)
                    raise KafkaException(partition.error)
        except KafkaException:
            # The client would go on asking a partition's old leader, however often that fails.
            for topic in {partition.topic for partition in asked}:
                self._uncommitted.list_topics(topic, REQUEST_SECONDS)
            raise
        finally:
            self._uncommitted.poll(0)
        return {(partition.topic, partition.partition): partition.offset for partition in found}

    def starts(self, partitions: Iterable[Partition]) -> dict[Partition, int]:
        return self.at(partitions, OFFSET_BEGINNING)

    def ends(self, partitions: Iterable[Partition]) -> dict[Partition, int]:
        return self.at(partitions, OFFSET_END)

    def committed(
        self, partitions: Iterable[Partition], through: Consumer | None = None
    ) -> dict[Partition, tuple[int, bool]]:
        """The group's offsets, where it has any, each with whether a worker wrote it.

        A `read_committed` consumer, given as `through`, waits for transactions that hold them.
        """
        asked = topic_partitions((partition, 0) for partition in partitions)
        try:
            found = (
                (through or self._uncommitted).committed(asked, REQUEST_SECONDS) if asked else []
            )
        except KafkaException as exception:
            check_access(error_of(exception), "Read", asked[0].topic, self._group)
            raise
        for partition in found:
            if partition.error:
                check_access(partition.error, "Read", partition.topic, self._group)
                raise KafkaException(partition.error)
        return {
            (p.topic, p.partition): (p.offset, p.metadata == signature(p.offset))
            for p in found
            if p.offset >= 0
        }

    def close(self) -> None:
        self._uncommitted.close()


def _check_unshared(
    cluster: Cluster, internal: InternalTopics, topic: str, counts: dict[str, int]
) -> None:
    """A worker writes its head before any prediction. So predictions with no head are not ours."""
    offsets = Offsets(cluster, internal.group)
    try:
        since = int((time.time() - _IN_USE_SECONDS) * 1000)
        partitions = [(topic, number) for number in range(counts[topic])]
        in_use = any(offset >= 0 for offset in patiently(offsets.at, partitions, since).values())
        states = partitions_of(cluster, [internal.state, internal.log])
        if in_use and not cluster.embedded and not any(patiently(offsets.ends, states).values()):
            raise SpascError(
                f"The group {internal.group} is new, and another has written to the topic {topic} "
                "in the last 24 hours. Give this group its own --predictions-topic, or add "
                "--share-predictions-topic."
            )
    finally:
        offsets.close()
