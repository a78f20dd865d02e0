"""What peers' users have met, and what a takeover must get right."""

import json
import time

from confluent_kafka import Producer
from confluent_kafka.admin import NewPartitions

from spasc.kafka import upkeep
from spasc.kafka.options import WorkerOptions
from spasc.kafka.worker import Worker
from tests.support.engine import by_event, drifting_records, event, is_label, label, undisturbed
from tests.support.worker import Pipeline, admin, bounds, wait_for


def test_a_backlog_gives_the_same_predictions_across_a_kill_and_an_empty_disk(pipeline):
    records = drifting_records(1, streams=40, events=60_000)
    # The wait is far shorter than the backlog, and other streams have absurd timestamps.
    odd = [
        event("odd", n, time=when) for n, when in enumerate([1, int(time.time() + 3000) * 1000] * 5)
    ]
    pipeline.send_all(records[:500] + odd + records[500:])
    flags = "--label-wait", "200ms", "-X", "session.timeout.ms=6000"
    slowly = "-X", "queued.min.messages=1000", "-X", "fetch.queue.backoff.ms=300"
    worker = pipeline.start(*flags, *slowly)
    wait_for(lambda: worker.metric("spasc_predictions_total"), 180)
    worker.kill()
    assert 0 < len(pipeline.read("predictions")) < 60_000
    pipeline.start(*flags, disk="empty")
    made = [m for m in pipeline.events("predictions", 60_010) if m["stream_id"] != "odd"]
    assert by_event(made) == undisturbed(records)
    assert pipeline.read("dead-letters") == []


def test_a_restart_with_its_disk_reads_only_what_is_new_and_joins_old_events(pipeline):
    pipeline.send("features", [event(f"s{n % 50}", n) for n in range(2000)])
    first = pipeline.start()
    first.wait_for_metric("spasc_pending_events", 2000, 180)
    first.stop()
    # The features are caught up, and must not hold up the labels.
    pipeline.send("labels", [label(f"s{n % 50}", n, "spam") for n in range(2000)])
    second = pipeline.start()
    second.wait_for_metric("spasc_labels_total", 2000, outcome="wrong")
    assert second.metric("spasc_restored_bytes_total") == 0
    assert second.metric("spasc_streams") == 50


def test_workers_restart_one_at_a_time_and_share_the_shards(pipeline):
    records = drifting_records(2, streams=20, events=3000)
    workers = [pipeline.start(), pipeline.start()]
    for third in range(3):
        wait_for(lambda: [w.metric("spasc_shards") for w in workers] == [1, 1], 180)
        pipeline.send(
            "features", [r | {"label": "x"} for r in records[third::3] if not is_label(r)]
        )
        if third < 2:
            workers[third].stop()
            workers[third] = pipeline.start()
    assert len(by_event(pipeline.events("predictions", 3000))) == 3000


def test_any_producer_and_growing_topics_join_fully(brokers, tmp_path):
    with Pipeline(brokers, tmp_path, partitions=2, label_partitions=3) as pipeline:
        worker = pipeline.start().wait_until_ready()
        streams = [f"user-{n}" for n in range(100)]
        pipeline.send("features", [event(stream, "java") for stream in streams])
        keyless = [(None, json.dumps(event(stream, "keyless")).encode()) for stream in streams]
        pipeline.send("features", keyless)
        grown = NewPartitions(pipeline.topics["features"], 5)
        client = admin(brokers)
        client.create_partitions([grown])[grown.topic].result()
        wait_for(lambda: len(client.list_topics(grown.topic).topics[grown.topic].partitions) == 5)
        pipeline.send("features", [event(stream, "grown") for stream in streams], "fnv1a_random")
        labels = [label(s, name, "x") for s in streams for name in ("java", "keyless", "grown")]
        pipeline.send("labels", labels, "consistent_random")

        worker.wait_for_metric("spasc_scored_total", 300)
        assert len(by_event(pipeline.events("predictions", 300))) == 300
        assert worker.metric("spasc_forwarded_records_total", input="labels") > 0
        worker.wait_for_metric("spasc_streams", 100)
        wait_for(lambda: "being forwarded" in worker.log)
        assert worker.log.count("partitioner=murmur2_random") == 1
        wait_for(lambda: all(low for low, _ in bounds(brokers, f"{pipeline.group}-forward")))


def test_an_open_transaction_on_the_labels_holds_nothing_up(pipeline):
    producer = Producer({"bootstrap.servers": pipeline.brokers, "transactional.id": pipeline.group})
    producer.init_transactions(30)
    producer.begin_transaction()
    for partition in 0, 1:
        producer.produce(pipeline.topics["labels"], json.dumps(label("a", 1, "x")), "a", partition)
    producer.flush()
    pipeline.send("features", [event("a", 1)])
    worker = pipeline.start("--label-wait", "1s")
    worker.wait_for_metric("spasc_predictions_total", 1, 180)
    time.sleep(2)  # past the wait, but the labels were in Kafka before it ended
    producer.commit_transaction(30)
    worker.wait_for_metric("spasc_labels_total", 1, outcome="duplicate")
    worker.wait_for_metric("spasc_consumer_lag", 0)


def test_idle_streams_and_old_blocks_leave_the_internal_topics(pipeline):
    pipeline.send("features", [event(f"s{n}", 1, label="x") for n in range(200)])
    flags = "--stream-ttl", "2s", "--label-wait", "1s"
    worker = pipeline.start(*flags)
    worker.wait_for_metric("spasc_streams", 200, 180)
    worker.wait_for_metric("spasc_streams", 0)
    worker.wait_for_metric("spasc_streams_in_memory", 0)
    newest = {record.key(): record.value() for record in pipeline.read(f"{pipeline.group}-state")}
    assert len(newest) == 201
    assert [key for key, value in newest.items() if value] == [b"head"]
    wait_for(lambda: not pipeline.read(f"{pipeline.group}-log"))
    worker.stop()
    pipeline.send("features", [event("s1", 2)])
    pipeline.start(*flags, disk="empty")
    assert [m["label"] for m in pipeline.events("predictions", 201)] == [None] * 201


def test_an_idle_shard_keeps_writing_so_that_kafka_can_delete_old_bytes(pipeline, monkeypatch):
    monkeypatch.setattr(upkeep, "TOUCH_SECONDS", 0.2)
    pipeline.send("features", [event("a", 1)])
    topics = {f"{name.replace('-', '_')}_topic": topic for name, topic in pipeline.topics.items()}
    own = {"brokers": pipeline.brokers, "group": pipeline.group, "state_dir": pipeline.folder}
    with Worker(WorkerOptions(metrics_port=0, **own, **topics)) as worker:

        def all_have_grown():
            for _ in range(5):
                worker.step()
            names = (f"{pipeline.group}-{name}" for name in ("log", "state", "forward"))
            return all(end > 6 for name in names for _, end in bounds(pipeline.brokers, name))

        wait_for(all_have_grown)
    pipeline.send("labels", [label("a", 1, "x")])
    pipeline.start(disk="empty").wait_for_metric("spasc_scored_total", 1)
    assert len(pipeline.read("predictions")) == 1
    assert pipeline.read("dead-letters") == []


def test_streams_that_do_not_fit_in_memory_wait_on_disk_and_predict_the_same(pipeline):
    """Each stream's window is over a megabyte, so its checkpoint takes several records."""
    options = {"learner": "spasc", "window": 8}
    records = [
        event(f"s{n % 120}", n, None, label=n % 7 > 3, sparse={str(n % 7): 1})
        | {"features": [n % 7] * 30_000}
        for n in range(120 * 9)
    ]
    pipeline.send("features", records)
    flags = "--memory-limit", "512MiB", "--learner", "spasc", "--window", "8"
    worker = pipeline.start(*flags)
    worker.wait_for_metric("spasc_predictions_total", len(records), 180)
    wait_for(
        lambda: worker.metric("spasc_streams_in_memory") < worker.metric("spasc_streams") == 120
    )
    worker.stop()
    more = [record | {"event_id": -record["event_id"] - 1} for record in records[:120]]
    pipeline.send("features", more)
    pipeline.start(*flags, disk="empty")
    made = pipeline.events("predictions", len(records) + 120)
    assert by_event(made) == undisturbed(records + more, **options)
