"""Makes Kafka's clients, and turns their errors into messages that give the cure."""

import functools
import logging
import math
import re
import time
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import confluent_kafka
from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient

from spasc.errors import SpascError, UnavailableError, UsageError
from spasc.kafka.options import KafkaOptions
from spasc.secret import Secret

C = TypeVar("C")
Partition = tuple[str, int]

log = logging.getLogger(__name__)

CONNECT_SECONDS = 10
REQUEST_SECONDS = 10

# For each --partitioner: its hash, and the name that librdkafka's producer knows it by.
PARTITIONERS: dict[str, tuple[Callable[[Any, int], int], str]] = {
    "murmur2": (confluent_kafka.murmur2, "murmur2_random"),
    "crc32": (confluent_kafka.consistent, "consistent_random"),
    "fnv1a": (confluent_kafka.fnv1a, "fnv1a_random"),
}

_DEFAULTS = {
    "client.id": "spasc",
    "log_level": 0,  # what matters reaches `_on_error`
    "logger": logging.getLogger("spasc.librdkafka"),
    # With "rebootstrap", a transactional producer hangs for good once all brokers have been down.
    "metadata.recovery.strategy": "none",
    "retry.backoff.ms": 5,
    "reconnect.backoff.max.ms": 1000,
    "socket.keepalive.enable": True,
    "socket.nagle.disable": True,
    "allow.auto.create.topics": False,  # the broker would give them the wrong settings
}
_READING = {
    "fetch.wait.max.ms": 50,
    "fetch.queue.backoff.ms": 5,
    "fetch.error.backoff.ms": 50,
    "fetch.max.bytes": 16 << 20,
    "queued.max.messages.kbytes": 16 << 10,
    "queued.min.messages": 50_000,
}
# Exactly-once rests on these.
_FIXED = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "enable.partition.eof": True,
    "auto.offset.reset": "error",
    "isolation.level": "read_committed",
    "group.protocol": "classic",
    "partition.assignment.strategy": "cooperative-sticky",
}
_RESERVED = {*_FIXED, "group.id", "transactional.id", "enable.idempotence", "bootstrap.servers"}
_SECRET_PROPERTY = re.compile(r"password|secret|passphrase|key\.pem|\.config$")
_DENIED = {
    KafkaError.TOPIC_AUTHORIZATION_FAILED: "topic",
    KafkaError.GROUP_AUTHORIZATION_FAILED: "group",
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED: "transactional id",
    KafkaError.CLUSTER_AUTHORIZATION_FAILED: "cluster",
}
_REFUSED_LOGIN = {
    KafkaError._AUTHENTICATION: "Check sasl.mechanism, sasl.username and sasl.password (-X).",
    KafkaError._SSL: "Check security.protocol and the ssl.* properties (-X).",
}


def error_of(exception: KafkaException) -> KafkaError:
    error: KafkaError = exception.args[0]
    return error


def check_access(error: KafkaError, operation: str, resource: str, group: str = "") -> None:
    """Raise, naming the ACL, if the error is a denial. `resource` is the topic, if there is one."""
    if kind := _DENIED.get(error.code()):
        needs = {
            "topic": f"{operation} on the topic {resource}",
            "group": f"Read on the group {group}",
            "transactional id": f"Write on the transactional ids that start with {group}-",
            "cluster": f"{operation} on the cluster",
        }
        raise SpascError(
            f"Kafka denied access ({error.name()}): this login needs the ACL {needs[kind]}. "
            "docs/security.md lists them all."
        )


class Cluster:
    def __init__(self, options: KafkaOptions) -> None:
        for name in options.kafka.keys() & _RESERVED:
            raise UsageError(f"-X cannot set {name}: spasc sets it itself.")
        for name, value in options.kafka.items():
            if _SECRET_PROPERTY.search(name):
                Secret(value)
        self.options, self.embedded, self.disconnects = options, False, 0
        self._errors: dict[int, str] = {}
        self._connected, self._warned_at = False, -math.inf

    def connect(self) -> "Cluster":
        """Make sure that Kafka answers and takes our login."""
        deadline = time.monotonic() + CONNECT_SECONDS
        while not self._connected:
            try:
                metadata = self.admin.list_topics(timeout=1)
            except KafkaException:
                self.admin.poll(0)
                self._give_up_if_due(deadline)
            else:
                # librdkafka's mock cluster, which the demo uses, has no administration.
                self.embedded = str(metadata.cluster_id).startswith("mockCluster")
                self._connected = True
        return self

    def _give_up_if_due(self, deadline: float) -> None:
        brokers = self.options.brokers
        for code, cure in _REFUSED_LOGIN.items():
            if code in self._errors:
                raise SpascError(
                    f"Kafka at {brokers} refused the login: {self._errors[code]}. {cure}"
                )
        if time.monotonic() > deadline:
            cause = self._errors.get(KafkaError._TRANSPORT) or self._errors.get(KafkaError._RESOLVE)
            raise SpascError(
                f"Cannot reach Kafka at {brokers}: {cause or 'no answer'}. Check --brokers, "
                "and security.protocol (-X) if the cluster uses TLS or SASL."
            )

    def _on_error(self, error: KafkaError) -> None:
        self.disconnects += error.code() in (KafkaError._TRANSPORT, KafkaError._ALL_BROKERS_DOWN)
        if self._connected and error.code() == KafkaError._ALL_BROKERS_DOWN:
            if time.monotonic() - self._warned_at > CONNECT_SECONDS:
                self._warned_at = time.monotonic()
                log.warning("Cannot reach Kafka at %s. Waiting for it.", self.options.brokers)
        elif self._connected and error.code() in _REFUSED_LOGIN:
            log.warning(
                "Kafka refused the login: %s. %s", error.str(), _REFUSED_LOGIN[error.code()]
            )
        self._errors[error.code()] = error.str()

    @functools.cached_property
    def admin(self) -> AdminClient:
        return self._client(AdminClient, {}, {})

    def producer(self, defaults: dict[str, Any], fixed: dict[str, Any] | None = None) -> Producer:
        return self._client(Producer, {"enable.idempotence": True} | defaults, fixed or {})

    def consumer(
        self,
        group: str,
        defaults: dict[str, Any] | None = None,
        fixed: dict[str, Any] | None = None,
    ) -> Consumer:
        fixed = _FIXED | {"group.id": group} | (fixed or {})
        return self._client(Consumer, _READING | (defaults or {}), fixed)

    def _client(
        self, kind: Callable[[dict[str, Any]], C], defaults: dict[str, Any], fixed: dict[str, Any]
    ) -> C:
        ours = {"bootstrap.servers": self.options.brokers, "error_cb": self._on_error}
        try:
            return kind(_DEFAULTS | defaults | self.options.kafka | fixed | ours)
        except KafkaException as exception:
            raise UsageError(f"Wrong Kafka property (-X): {error_of(exception).str()}") from None


def topic_partitions(offsets: Iterable[tuple[Partition, int]]) -> list[TopicPartition]:
    return [TopicPartition(topic, number, offset) for (topic, number), offset in offsets]


def patiently(request: Callable[..., C], *arguments: Any) -> C:
    """Ask until Kafka answers. A topic that has just been created may not, for a moment."""
    deadline = time.monotonic() + REQUEST_SECONDS
    while True:
        try:
            return request(*arguments)
        except KafkaException as exception:
            if time.monotonic() > deadline:
                error = error_of(exception)
                raise UnavailableError(
                    f"Kafka does not answer ({error.name()}: {error.str()}). "
                    "Check that the cluster is healthy, and try again."
                ) from None
            time.sleep(0.05)
