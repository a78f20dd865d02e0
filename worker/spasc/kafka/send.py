"""Publishes feature events and labels, as a user's own producer would."""

import logging
import time
from collections.abc import Iterable

from confluent_kafka import KafkaError, KafkaException, Message
from confluent_kafka.admin import ConfigResource, ResourceType  # type: ignore[attr-defined]

from spasc.errors import SpascError
from spasc.kafka.cluster import PARTITIONERS, Cluster, check_access, error_of
from spasc.kafka.options import InputOptions
from spasc.kafka.topics import DEFAULT_PARTITIONS, create_missing, partition_count

log = logging.getLogger(__name__)

_DAY_MS = 86_400_000
_USUAL_RETENTION_MS = 7 * _DAY_MS


class Sender:
    def __init__(self, options: InputOptions, oldest: int | None = None) -> None:
        """`oldest` is the first timestamp of a backlog, which its topics must keep."""
        self._cluster = cluster = Cluster(options).connect()
        self._failure: tuple[KafkaError, str, bytes] | None = None
        topics = options.features_topic, options.labels_topic
        age = time.time_ns() // 10**6 - oldest if oldest else 0
        # With equal counts, a stream's labels go to the same shard as its events.
        partitions = partition_count(cluster, topics[0]) or partition_count(cluster, topics[1])
        config = {"retention.ms": "-1"} if age > _USUAL_RETENTION_MS - _DAY_MS else {}
        create_missing(cluster, dict.fromkeys(topics, (partitions or DEFAULT_PARTITIONS, config)))
        for topic in topics if oldest and not cluster.embedded else ():
            self._warn_of_settings(topic, age)
        self._producer = cluster.producer(
            {
                "partitioner": PARTITIONERS[options.partitioner][1],
                "linger.ms": 20,
                "compression.type": "lz4",
                "queue.buffering.max.kbytes": 64 << 10,
                "message.timeout.ms": 60_000,
            },
            {"delivery.report.only.error": True, "on_delivery": self._on_failure},
        )

    def _warn_of_settings(self, topic: str, age: int) -> None:
        try:
            resource = ConfigResource(ResourceType.TOPIC, topic)
            config = self._cluster.admin.describe_configs([resource])[resource].result()
        except KafkaException:  # a login that may only write
            return
        if 0 <= int(config["retention.ms"].value) < age:
            log.warning(
                "The oldest event is %.1f days old, so Kafka may delete it from %s within minutes. "
                "To keep it: kafka-configs.sh --alter --topic %s --add-config retention.ms=-1",
                *(age / _DAY_MS, topic, topic),
            )
        if config["message.timestamp.type"].value != "CreateTime":
            log.warning("%s replaces timestamps, so labels will not keep their order.", topic)

    def send(
        self, topic: str, keys: Iterable[str], values: Iterable[bytes], times: Iterable[int]
    ) -> None:
        produce = self._producer.produce
        for key, value, moment in zip(keys, values, times, strict=True):
            while True:
                try:
                    produce(topic, value, key, timestamp=moment)
                    break
                except BufferError:
                    self._poll(0.02)
                except KafkaException as exception:
                    raise _explain(error_of(exception), topic, value) from None
        self._poll(0)

    def flush(self) -> None:
        while self._producer.flush(0.1):
            self._poll(0)
        self._poll(0)

    def _on_failure(self, error: KafkaError, message: Message) -> None:
        self._failure = self._failure or (error, message.topic() or "", message.value() or b"")

    def _poll(self, seconds: float) -> None:
        self._producer.poll(seconds)
        if self._failure:
            raise _explain(*self._failure)


def _explain(error: KafkaError, topic: str, value: bytes) -> SpascError:
    check_access(error, "Write", topic)
    return SpascError(
        f"Kafka did not take a record for {topic}: {error.str()}. It starts {value[:80]!r}. "
        "Those before it may have been sent."
    )
