"""The yardstick: parses each record and answers each feature event, exactly once. No state."""

import sys
import time

import orjson
from confluent_kafka import Consumer, Producer

from benchmarks.speed.formats import codecs

PREDICTION = orjson.dumps(
    {
        "stream_id": "user-1000",
        "event_id": "e0",
        "label": "c0",
        "confidence": 0.75,
        "concept": 0,
        "model": "relay",
    }
)


def relay(brokers, group, features, labels, predictions, commit_ms, input_format):
    read_features, read_label = (codec.read for codec in codecs(input_format))
    interval = int(commit_ms) / 1000
    client = {"bootstrap.servers": brokers, "retry.backoff.ms": 10}
    producer = Producer(client | {"transactional.id": group, "partitioner": "murmur2"})
    consumer = Consumer(
        client
        | {
            "group.id": group,
            "auto.offset.reset": "earliest",
            "enable.auto.commit": False,
            "isolation.level": "read_committed",
            "fetch.queue.backoff.ms": 10,
            "fetch.wait.max.ms": 10,
        }
    )
    producer.init_transactions()
    # Or the first record waits for the producer's next scan for unknown topics.
    producer.list_topics(predictions)
    consumer.subscribe([features, labels])

    while True:
        producer.begin_transaction()
        consumed, deadline = 0, time.monotonic() + interval
        while (left := deadline - time.monotonic()) > 0 or not consumed:
            messages = consumer.consume(2_000, max(left, 0.001))
            consumed += len(messages)
            for message in messages:
                if message.topic() == features:
                    read_features(message.value())
                    producer.produce(predictions, PREDICTION, message.key())
                else:
                    read_label(message.value())
            producer.poll(0)
        positions = consumer.position(consumer.assignment())
        producer.send_offsets_to_transaction(positions, consumer.consumer_group_metadata())
        producer.commit_transaction()


if __name__ == "__main__":
    relay(*sys.argv[1:])
