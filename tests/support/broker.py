"""A real Apache Kafka, of one node or three, run from its own jars on loopback."""

import base64
import subprocess
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from confluent_kafka import KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic, OffsetSpec

from tests.support.tools import free_ports, jars, java

POM = Path(__file__).with_name("broker.pom.xml")
PATIENCE_SECONDS = 120

# A short-lived broker never earns back the optimising compiler's work.
QUICK_START = ("-Xmx1g", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1")

SINGLE_NODE = {
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "auto.create.topics.enable": "false",
}
REPLICATED = {
    "default.replication.factor": 3,
    "min.insync.replicas": 2,
    "offsets.topic.replication.factor": 3,
    "transaction.state.log.replication.factor": 3,
    "transaction.state.log.min.isr": 2,
    "leader.imbalance.check.interval.seconds": 5,  # so that a node leads again soon after a restart
}


class Broker:
    """Keeps its data and its ports from one `start` to the next. `with` starts and stops it.

    `properties` are added to the server's. Each of `protocols` gets a listener in `addresses`,
    beside the plain one at `address`.
    """

    def __init__(self, folder, properties=None, *, protocols=(), jvm_options=QUICK_START):
        self._java = [java(), *jvm_options, "-cp", jars(POM)]
        self._process = None
        self._settings = Path(folder, "server.properties")
        self.data = Path(folder, "data")
        self.log = Path(folder, "broker.log")

        names = ["PLAINTEXT", "CONTROLLER", *protocols]
        ports = zip(names, free_ports(len(names)), strict=True)
        self.addresses = {name: f"127.0.0.1:{port}" for name, port in ports}
        self.address = self.addresses["PLAINTEXT"]
        self._properties = properties or {}

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        """Returns once the broker serves clients."""
        if not self.data.exists():
            self.format([self], uuid.uuid4())
        with self.log.open("w") as log:
            command = [*self._java, "kafka.Kafka", self._settings]
            self._process = subprocess.Popen(command, stdout=log, stderr=subprocess.STDOUT)
        try:
            self._wait_until_started()
        except BaseException:
            self.kill()
            raise

    def stop(self):
        """A clean shutdown."""
        self._process.terminate()
        self._process.wait(PATIENCE_SECONDS)

    def kill(self):
        """A crash."""
        if self._process:
            self._process.kill()
            self._process.wait()

    def format(self, nodes, cluster):
        voters = (f"{n}@{node.addresses['CONTROLLER']}" for n, node in enumerate(nodes, 1))
        listeners = (f"{name}://{address}" for name, address in self.addresses.items())
        protocols = {name: name for name in self.addresses} | {"CONTROLLER": "PLAINTEXT"}
        settings = {
            "process.roles": "broker,controller",
            "node.id": nodes.index(self) + 1,
            "controller.quorum.voters": ",".join(voters),
            "controller.listener.names": "CONTROLLER",
            "listeners": ",".join(listeners),
            "listener.security.protocol.map": ",".join(map(":".join, protocols.items())),
            "log.dirs": self.data,
            # How long a broker that crashed must wait to register again.
            "broker.session.timeout.ms": 4000,
            "broker.heartbeat.interval.ms": 500,
            **SINGLE_NODE,
            **self._properties,
        }
        self.data.mkdir(parents=True)
        self._settings.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        cluster_id = base64.urlsafe_b64encode(cluster.bytes).decode().rstrip("=")
        command = [*self._java, "kafka.tools.StorageTool", "format", "--config", self._settings]
        done = subprocess.run([*command, f"--cluster-id={cluster_id}"], capture_output=True)
        if done.returncode:
            raise RuntimeError(f"Kafka refused its settings:\n{done.stderr.decode()[-3000:]}")

    def _wait_until_started(self):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while "Kafka Server started" not in (log := self.log.read_text()):
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"Kafka did not start. {self.log} ends:\n{log[-3000:]}")
            time.sleep(0.1)


class Replicas:
    """Three brokers that each hold all the data. `with` starts and stops them."""

    def __init__(self, folder):
        self.nodes = [Broker(Path(folder, f"node-{n}"), REPLICATED) for n in range(3)]
        self.address = ",".join(node.address for node in self.nodes)

    def __enter__(self):
        cluster = uuid.uuid4()

        def start(node):
            node.format(self.nodes, cluster)
            node.start()

        try:
            with ThreadPoolExecutor(len(self.nodes)) as threads:  # none starts without a quorum
                list(threads.map(start, self.nodes))
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for node in self.nodes:
            node.kill()

    def is_in_sync(self):
        admin = AdminClient({"bootstrap.servers": self.address, "log_level": 0})
        topics = admin.list_topics(timeout=PATIENCE_SECONDS).topics.values()
        partitions = (partition for topic in topics for partition in topic.partitions.values())
        return all(len(partition.isrs) == len(self.nodes) for partition in partitions)


def create_topics(brokers, names, partitions=4, config=None):
    """Returns once every partition has a leader that answers."""
    admin = AdminClient({"bootstrap.servers": brokers, "log_level": 3})
    topics = [NewTopic(name, partitions, config=config or {}) for name in names]
    for created in admin.create_topics(topics).values():
        created.result()

    ends = {
        TopicPartition(name, p): OffsetSpec.latest() for name in names for p in range(partitions)
    }
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            for answer in admin.list_offsets(ends).values():
                answer.result()
            return
        except KafkaException:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.05)
