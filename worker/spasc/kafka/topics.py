"""Creates the topics that are missing, and checks those that are there."""

import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import ConfigResource, ResourceType  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewTopic

from spasc.errors import SpascError
from spasc.kafka.cluster import (
    REQUEST_SECONDS,
    Cluster,
    Partition,
    check_access,
    error_of,
    patiently,
)

DEFAULT_PARTITIONS = 4
MAX_FORWARDED_BYTES = 8 << 20

# Short segments let trimmed and compacted bytes leave the brokers' disks soon.
_SEGMENTS = {"segment.bytes": str(128 << 20), "segment.ms": str(3600 * 1000)}
_KEPT = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
_COMPACTED = {"cleanup.policy": "compact"}
_COMPACTION = {"max.compaction.lag.ms": str(6 * 3600 * 1000)}


@dataclass(frozen=True)
class InternalTopics:
    group: str

    @property
    def log(self) -> str:
        return f"{self.group}-log"

    @property
    def state(self) -> str:
        return f"{self.group}-state"

    @property
    def forward(self) -> str:
        return f"{self.group}-forward"

    @property
    def required(self) -> dict[str, dict[str, str]]:
        """The settings without which a topic would lose state."""
        large = {"max.message.bytes": str(MAX_FORWARDED_BYTES)}
        return {self.state: _COMPACTED, self.log: _KEPT, self.forward: _KEPT | large}

    @property
    def recommended(self) -> dict[str, dict[str, str]]:
        return {
            name: config | _SEGMENTS | (_COMPACTION if name == self.state else {})
            for name, config in self.required.items()
        }


def partition_count(cluster: Cluster, topic: str) -> int:
    """0 if the topic does not exist."""
    found = patiently(cluster.admin.list_topics, topic, REQUEST_SECONDS).topics[topic]
    if found.error:
        check_access(found.error, "Describe", topic)
    return len(found.partitions)


def partitions_of(cluster: Cluster, topics: Iterable[str]) -> list[Partition]:
    return [(topic, n) for topic in topics for n in range(partition_count(cluster, topic))]


def create_missing(
    cluster: Cluster, topics: Mapping[str, tuple[int, dict[str, str]]]
) -> dict[str, int]:
    """Topics are given with their partitions and config. Return how many partitions each has."""
    if cluster.embedded:  # it makes a topic when a producer first asks for it
        producer = cluster.producer({}, {"allow.auto.create.topics": True})
        for name in topics:
            producer.list_topics(name, timeout=REQUEST_SECONDS)
    counts = {name: partition_count(cluster, name) for name in topics}
    for name, (partitions, config) in topics.items():
        if not counts[name]:
            _create(cluster, name, partitions, config)
    deadline = time.monotonic() + REQUEST_SECONDS
    for name in topics:
        while not counts[name]:
            if time.monotonic() > deadline:
                raise SpascError(f"The topic {name} was created, but does not show. Try again.")
            time.sleep(0.02)
            counts[name] = partition_count(cluster, name)
    return counts


def _create(cluster: Cluster, name: str, partitions: int, config: dict[str, str]) -> None:
    try:
        cluster.admin.create_topics([NewTopic(name, partitions, -1, config=config)])[name].result()
    except KafkaException as exception:
        if (error := error_of(exception)).code() != KafkaError.TOPIC_ALREADY_EXISTS:
            settings = "".join(f", {key}={value}" for key, value in config.items())
            raise SpascError(
                f"The topic {name} does not exist, and Kafka would not create it ({error.name()}: "
                f"{error.str()}). Grant the ACL Create on it, or have it created with "
                f"{partitions} partitions{settings}."
            ) from None


def prepare_internal(cluster: Cluster, internal: InternalTopics, usual_shards: int) -> int:
    """Return the number of shards, which is fixed by the first start."""
    shards = partition_count(cluster, internal.state) or usual_shards
    wanted = {name: (shards, config) for name, config in internal.recommended.items()}
    counts = create_missing(cluster, wanted)
    if len(set(counts.values())) > 1:
        found = ", ".join(f"{name} has {count}" for name, count in counts.items())
        raise SpascError(
            f"The internal topics must have as many partitions each, but {found}. Their number "
            "cannot change: start a new group, with --from-snapshot to keep what was learnt."
        )
    for name, config in {} if cluster.embedded else internal.required.items():
        _check_config(cluster, name, config)
    return counts[internal.state]


def _check_config(cluster: Cluster, topic: str, required: dict[str, str]) -> None:
    config = _describe(
        cluster.admin.describe_configs,
        [ConfigResource(ResourceType.TOPIC, topic)],
        "DescribeConfigs",
        topic,
    )
    for key, value in required.items():
        actual = config[key].value
        if actual != value and not (key == "max.message.bytes" and int(actual) > int(value)):
            raise SpascError(
                f"The topic {topic} has {key}={actual}, with which state would be lost. Set it: "
                f"kafka-configs.sh --alter --topic {topic} --add-config {key}={value}"
            )


def topic_ids(cluster: Cluster, topics: Iterable[str]) -> dict[str, str]:
    """A topic that is deleted and made again has another id."""
    if cluster.embedded:
        return dict.fromkeys(topics, str(cluster.admin.list_topics().cluster_id))
    describe = cluster.admin.describe_topics
    return {
        name: str(_describe(describe, TopicCollection([name]), "Describe", name).topic_id)
        for name in topics
    }


def _describe(request: Callable[[Any], Any], argument: Any, operation: str, topic: str) -> Any:
    def ask() -> Any:
        try:
            return next(iter(request(argument).values())).result()
        except KafkaException as exception:
            check_access(error_of(exception), operation, topic)
            raise

    return patiently(ask)
