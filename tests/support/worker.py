"""Real workers, as subprocesses, on topics of their own."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
import urllib.error
import urllib.request
import uuid

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, Producer, TopicPartition
from confluent_kafka.admin import AdminClient
from prometheus_client.parser import text_string_to_metric_families

from spasc.kafka.topics import InternalTopics
from tests.support.broker import create_topics
from tests.support.engine import is_label
from tests.support.tools import free_ports

TOPICS = ("features", "labels", "predictions", "drift", "dead-letters")


def wait_for(condition, seconds=60, what=None):
    """Return the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what or condition}"
        time.sleep(0.05)
    return value


def headers(record):
    return {name: value.decode() for name, value in record.headers()}


def spasc(*arguments, env=None):
    """Run a command to its end."""
    command = [sys.executable, "-m", "spasc", *map(str, arguments)]
    environment = os.environ | (env or {})
    return subprocess.run(command, capture_output=True, text=True, timeout=300, env=environment)


class WorkerProcess:
    def __init__(self, flags, folder, **popen):
        (self.port,) = free_ports(1)
        self._log = folder / f"worker-{self.port}-{uuid.uuid4().hex[:4]}.log"
        command = [sys.executable, "-m", "spasc", "run", "--metrics-port", self.port, *flags]
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(list(map(str, command)), stderr=log, **popen)

    @property
    def log(self):
        return self._log.read_text()

    def get(self, path):
        """The body, or None unless the status is 200."""
        assert self.process.poll() is None, f"the worker has stopped:\n{self.log}"
        try:
            with urllib.request.urlopen(f"http://127.0.0.1:{self.port}{path}", timeout=10) as reply:
                return reply.read().decode()
        except (urllib.error.URLError, ConnectionError):
            return None

    def samples(self):
        families = text_string_to_metric_families(self.get("/metrics") or "")
        return [sample for family in families for sample in family.samples]

    def metric(self, name, **labels):
        """The sum of the series that have these labels."""
        chosen = (
            s for s in self.samples() if s.name == name and labels.items() <= s.labels.items()
        )
        return sum(sample.value for sample in chosen)

    def wait_for_metric(self, name, value, seconds=60, **labels):
        wait_for(lambda: self.metric(name, **labels) == value, seconds, f"{name}{labels} = {value}")

    def wait_until_ready(self):
        wait_for(lambda: self.get("/readyz"), 180, "the worker to be ready")
        return self

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(60) == 0, self.log

    def kill(self):
        self.process.kill()
        self.process.wait()

    def failure(self):
        """The log of a worker that must stop by itself, as an expected failure."""
        assert self.process.wait(120) == 1, self.log
        assert "Traceback" not in self.log
        return self.log


class Pipeline:
    """A group with its own five topics. Leaving the `with` block kills its workers."""

    def __init__(self, brokers, folder, partitions=2, label_partitions=None, group=None):
        self.brokers, self.folder, self.workers = brokers, folder, []
        self.group = group or f"test-{uuid.uuid4().hex[:8]}"
        self.topics = {name: f"{self.group}.{name}" for name in TOPICS}
        create_topics(brokers, [self.topics["labels"]], label_partitions or partitions)
        create_topics(brokers, [self.topics[n] for n in TOPICS if n != "labels"], partitions)
        self._producers = {}

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        for worker in self.workers:
            worker.kill()
            if failure or "PYTEST_CURRENT_TEST" in os.environ:
                print(worker.log)

    def successor(self, shards=None):
        """A new group on the same inputs, with outputs of its own."""
        other = Pipeline(self.brokers, self.folder)
        other.topics |= {name: self.topics[name] for name in ("features", "labels")}
        for name, config in InternalTopics(other.group).required.items() if shards else ():
            create_topics(self.brokers, [name], shards, config)
        return other

    @property
    def input_flags(self):
        """For `spasc send`."""
        features, labels = self.topics["features"], self.topics["labels"]
        return ["--brokers", self.brokers, "--features-topic", features, "--labels-topic", labels]

    @property
    def group_flags(self):
        return ["--brokers", self.brokers, "--group", self.group]

    def start(self, *flags, disk="disk", **popen):
        """A worker, which may not be ready yet. Workers with the same `disk` share a folder."""
        topics = [word for name in TOPICS for word in (f"--{name}-topic", self.topics[name])]
        own = [*self.group_flags, *topics, "--state-dir", self.folder / disk]
        self.workers.append(WorkerProcess([*own, *flags], self.folder, **popen))
        return self.workers[-1]

    def send(self, topic, events, partitioner="murmur2_random", **options):
        """Each event is a dict, keyed by its stream_id, or a (key, value) pair of bytes.

        A dict's `time` becomes the record's timestamp.
        """
        if partitioner not in self._producers:
            config = {"bootstrap.servers": self.brokers, "partitioner": partitioner}
            config |= {"enable.idempotence": True, "message.max.bytes": 8 << 20, "log_level": 0}
            self._producers[partitioner] = Producer(config | {"queue.buffering.max.messages": 0})
        producer = self._producers[partitioner]
        for event in events:
            if isinstance(event, dict):
                record = {"key": str(event["stream_id"]), "value": json.dumps(event)}
                record["timestamp"] = event.get("time", 0)
            else:
                record = {"key": event[0], "value": event[1]}
            producer.produce(self.topics[topic], **record | options)
        assert producer.flush(60) == 0

    def send_all(self, records, **options):
        """Send events and labels to their topics."""
        self.send("features", [record for record in records if not is_label(record)], **options)
        self.send("labels", filter(is_label, records), **options)

    def read(self, topic):
        """Every committed record that is in a topic now."""
        return list(read_topic(self.brokers, self.topics.get(topic, topic)))

    def events(self, topic, count):
        """The topic's JSON values, once there are at least `count`."""

        def enough():
            for worker in self.workers:
                assert worker.process.poll() in (None, 0, -9, 1), worker.log
            records = self.read(topic)
            return [records] if len(records) >= count else None

        (records,) = wait_for(enough, 180, f"{count} records in {topic}")
        return [json.loads(record.value()) for record in records]


def admin(brokers):
    return AdminClient({"bootstrap.servers": brokers})


def bounds(brokers, topic):
    """Each partition's first and next offsets."""
    with contextlib.closing(
        Consumer({"bootstrap.servers": brokers, "group.id": "reader"})
    ) as reader:
        partitions = reader.list_topics(topic, 30).topics[topic].partitions
        return [reader.get_watermark_offsets(TopicPartition(topic, n), 30) for n in partitions]


def read_topic(brokers, topic):
    config = {"bootstrap.servers": brokers, "group.id": "reader", "enable.partition.eof": True}
    config |= {"enable.auto.commit": False, "fetch.wait.max.ms": 10, "log_level": 0}
    consumer = Consumer(config | {"isolation.level": "read_committed", "fetch.queue.backoff.ms": 5})
    try:
        unread = set(consumer.list_topics(topic, 30).topics[topic].partitions)
        consumer.assign([TopicPartition(topic, number, OFFSET_BEGINNING) for number in unread])
        while unread:
            for message in consumer.consume(5000, 0.02):
                if not message.error():
                    yield message
                elif message.error().code() == KafkaError._PARTITION_EOF:
                    unread.discard(message.partition())
    finally:
        consumer.close()
