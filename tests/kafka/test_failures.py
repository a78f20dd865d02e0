"""Each failure names its cause and its cure, and none discards state or skips input."""

import json
import resource

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition

from tests.support.broker import create_topics
from tests.support.engine import event
from tests.support.tools import free_ports
from tests.support.worker import Pipeline, admin, spasc, wait_for


@pytest.fixture
def used(brokers, tmp_path):
    """A group of one shard that has learnt three events, and has stopped."""
    with Pipeline(brokers, tmp_path, partitions=1) as pipeline:
        pipeline.send("features", [event("ada", number, label="spam") for number in range(3)])
        worker = pipeline.start()
        worker.wait_for_metric("spasc_predictions_total", 3, 180)
        worker.stop()
        yield pipeline


def delete_records(pipeline, topic, before):
    client = admin(pipeline.brokers)
    for deleted in client.delete_records([TopicPartition(topic, 0, before)]).values():
        deleted.result()


def goes_on(pipeline, *flags):
    pipeline.send("features", [event("ada", "next")])
    pipeline.start(*flags)
    made = pipeline.events("predictions", 4)
    assert [(m["event_id"], m["label"]) for m in made[3:]] == [("next", "spam")]


def test_an_unreachable_broker():
    (port,) = free_ports(1)
    result = spasc("run", "--brokers", f"127.0.0.1:{port}", "--metrics-port", 0)
    assert result.returncode == 1
    assert f"Cannot reach Kafka at 127.0.0.1:{port}" in result.stderr
    assert "Check --brokers" in result.stderr


def test_moved_offsets_and_other_settings(used):
    assert "Use --window 50" in used.start("--window", "60").failure()
    consumer = Consumer({"bootstrap.servers": used.brokers, "group.id": used.group})
    consumer.commit(offsets=[TopicPartition(used.topics["features"], 0, 1)], asynchronous=False)
    consumer.close()
    assert "from 3 to 1, so input would be learnt twice" in used.start().failure()
    goes_on(used, "--moved-offsets", "undo")


def test_input_that_aged_out_unread(used):
    used.send("features", [event("ada", "lost")] * 2)
    delete_records(used, used.topics["features"], 5)
    log = used.start().failure()
    assert "Offsets 3 to 4" in log
    assert "--skip-lost-input" in log
    goes_on(used, "--skip-lost-input")


def test_a_cut_log_and_a_deleted_state_topic(used):
    delete_records(used, f"{used.group}-log", -1)
    assert "has been cut" in used.start(disk="empty").failure()
    client, state = admin(used.brokers), f"{used.group}-state"
    client.delete_topics([state])[state].result()
    wait_for(lambda: state not in client.list_topics().topics)
    assert "has been deleted or cut" in used.start().failure()


def test_state_from_a_newer_version(used):
    head = json.loads(used.read(f"{used.group}-state")[-1].value()) | {"format": 2, "position": "?"}
    producer = Producer({"bootstrap.servers": used.brokers})
    producer.produce(f"{used.group}-state", json.dumps(head), b"head")
    producer.flush()
    assert "written by a newer spasc, in format 2" in used.start().failure()


def test_a_full_disk(used):
    used.send("features", [event("wide", number, [0.5] * 60_000) for number in range(8)])
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))  # noqa: E731
    log = used.start(preexec_fn=limit).failure()
    assert "is full" in log
    assert "--state-dir" in log
    used.start()
    assert len(used.events("predictions", 11)) == 11


def test_a_new_group_does_not_write_among_another_groups_predictions(used):
    trial = "--group", f"{used.group}-trial"
    assert "--share-predictions-topic" in used.start(*trial).failure()
    used.start(*trial, "--share-predictions-topic")
    assert len(used.events("predictions", 6)) == 6


@pytest.mark.parametrize(
    ("topic", "config", "cure"),
    [
        ("state", {"cleanup.policy": "delete"}, "cleanup.policy=compact"),
        ("log", {"retention.ms": "1000"}, "retention.ms=-1"),
    ],
)
def test_an_internal_topic_that_would_lose_state(pipeline, topic, config, cure):
    create_topics(pipeline.brokers, [f"{pipeline.group}-{topic}"], 2, config)
    assert f"--add-config {cure}" in pipeline.start().failure()
