"""A broker inside this process: librdkafka's mock cluster, on loopback.

It speaks Kafka's protocol, but keeps only the newest few MiB and fences nobody, so it is for the
demo alone.
"""

import contextlib
from collections.abc import Iterator

from confluent_kafka import Producer

from spasc.kafka.cluster import REQUEST_SECONDS


@contextlib.contextmanager
def embedded_broker() -> Iterator[str]:
    """Gives its address."""
    host = Producer({"test.mock.num.brokers": 1, "log_level": 0})  # it lives as long as this client
    (broker,) = host.list_topics(timeout=REQUEST_SECONDS).brokers.values()
    yield f"{broker.host}:{broker.port}"
