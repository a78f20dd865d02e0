"""The benchmarks' side of the broker: backlogs, topics for one run, and reading them back."""

import contextlib
import time
import uuid

from confluent_kafka import OFFSET_BEGINNING, Consumer, IsolationLevel, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec

from tests.support.broker import create_topics

PARTITIONS = 4


class Cluster:
    def __init__(self, address):
        self.address = address
        self._admin = AdminClient({"bootstrap.servers": address, "log_level": 3})

    def backlog(self, workload):
        """The workload's two topics. They are filled once, and kept for later runs."""
        topics = features, labels = f"{workload.name}-features", f"{workload.name}-labels"
        if features in self._topics() and self.readable(features) == workload.events:
            return topics
        self._delete(workload.name)
        create_topics(self.address, topics, PARTITIONS, {"retention.ms": "-1"})
        producer = self.producer(workload, linger_ms=50)
        start = int(time.time() * 1000) - workload.events
        for is_label, tick, key, value in workload.records():
            producer.produce(labels if is_label else features, value, key, timestamp=start + tick)
            if tick % 20_000 == 0:
                producer.flush()
        producer.flush()
        return topics

    @contextlib.contextmanager
    def fresh_group(self):
        """A new group's name. Every topic that starts with it is deleted afterwards."""
        group = f"run-{uuid.uuid4().hex[:8]}"
        try:
            yield group
        finally:
            self._delete(group)

    def create(self, *topics):
        """Topics whose timestamps are the broker's clock, whatever their writer says."""
        config = {"message.timestamp.type": "LogAppendTime"}
        create_topics(self.address, topics, PARTITIONS, config)
        return topics

    def producer(self, workload, linger_ms):
        return Producer(
            {
                "bootstrap.servers": self.address,
                "partitioner": workload.partitioner,
                "enable.idempotence": True,
                "linger.ms": linger_ms,
                "queue.buffering.max.messages": 0,
            }
        )

    def reader(self, topic):
        """A consumer of the topic's committed records, from its start."""
        consumer = Consumer(
            {
                "bootstrap.servers": self.address,
                "group.id": "reader",
                "enable.auto.commit": False,
                "isolation.level": "read_committed",
                "fetch.queue.backoff.ms": 10,
                "fetch.wait.max.ms": 10,
            }
        )
        consumer.assign([TopicPartition(topic, p, OFFSET_BEGINNING) for p in range(PARTITIONS)])
        return contextlib.closing(consumer)

    def readable(self, topic):
        """How many offsets are committed. Transaction markers take up a few of them."""
        ends = {TopicPartition(topic, p): OffsetSpec.latest() for p in range(PARTITIONS)}
        answers = self._admin.list_offsets(ends, isolation_level=IsolationLevel.READ_COMMITTED)
        return sum(answer.result().offset for answer in answers.values())

    def _topics(self):
        return self._admin.list_topics(timeout=30).topics

    def _delete(self, prefix):
        if doomed := [topic for topic in self._topics() if topic.startswith(prefix)]:
            for deleted in self._admin.delete_topics(doomed).values():
                deleted.result()
