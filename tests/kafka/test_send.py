"""A backlog from `send`, through a real broker and the worker, gives what `replay` gives."""

import json
import time
import uuid

import pytest
from confluent_kafka import murmur2
from confluent_kafka.admin import AdminClient, ConfigResource

from tests.support.files import TIMED, UNTIMED, replay, sample_rows, spasc, write_csv
from tests.support.worker import read_topic

ROWS = sample_rows(3000, users=7)
WITH_DELAY = ["--label-share", 0.5, "--label-delay", 9]
AS_ARRAY = ["--stream-column", "user", "--ignore-columns", "time,known,city", "--as-array"]


@pytest.mark.parametrize(
    ("file_flags", "engine_flags"),
    [
        ([*UNTIMED, *WITH_DELAY], []),
        ([*UNTIMED, "--text-column", "city", "--seed", 3, "--label-share", 0.3], []),
        (AS_ARRAY, ["--learner", "spasc"]),
        ([*TIMED[:4], "--ignore-columns", "known", *WITH_DELAY], []),
        (TIMED, ["--label-wait", "50h"]),
        ([*TIMED, "--label-share", 0.5], ["--label-wait", "50h", "--default-label", "ham"]),
    ],
    ids=["delay", "text", "array", "times", "label-times", "default-label"],
)
def test_the_worker_predicts_what_replay_does(file_flags, engine_flags, pipeline, tmp_path):
    path = write_csv(tmp_path / "rows.csv", ROWS)
    expected = replay(path, *file_flags, *engine_flags)
    # Topics that `send` makes itself keep old events; these would be deleted at any moment.
    pipeline.topics |= {name: f"{pipeline.group}.old-{name}" for name in ("features", "labels")}
    assert spasc("send", path, *file_flags, *pipeline.input_flags)[0] == 0
    pipeline.start(*engine_flags)
    published = sorted(pipeline.events("predictions", len(ROWS)), key=lambda p: p["event_id"])
    assert [(p["label"] or "", p["confidence"] or 0, p["concept"]) for p in published] == [
        (row["prediction"], float(row["confidence"] or 0), int(row["concept"]))
        for row in expected.rows
    ]
    assert len(pipeline.read("labels")) == expected.summary["labels"]


def test_records_are_as_a_producer_would_write_them(pipeline, tmp_path):
    rows = [{"b": 0.5, "kind": "x", "user": 7, "a": None, "label": 1}] * 3
    path = write_csv(tmp_path / "rows.csv", rows)
    flags = ["--stream-column", "user", "--label-delay", 1, *pipeline.input_flags]
    assert spasc("send", path, *flags)[1].startswith("Sent 3 events")
    features, labels = pipeline.read("features"), pipeline.read("labels")
    assert features[2].value() == (
        b'{"stream_id":"7","event_id":2,"features":{"b":0.5,"kind":"x","a":null}}'
    )
    assert json.loads(labels[0].value()) == {"stream_id": "7", "event_id": 0, "label": 1}
    assert {(r.key(), r.partition()) for r in features + labels} == {(b"7", murmur2(b"7", 2))}
    first, *others = (record.timestamp()[1] for record in features + labels)
    assert [moment - first for moment in others] == [1, 2, 1, 2, 2]
    assert time.time() - 60 < first / 1000 < time.time()


@pytest.mark.parametrize(
    ("last_row", "cause"), [({"size": "big"}, "data row 3,001"), ({"known": "2200-01-01"}, "hour")]
)
def test_a_wrong_file_sends_nothing(last_row, cause, pipeline, tmp_path):
    path = write_csv(tmp_path / "rows.csv", [*ROWS, ROWS[-1] | last_row])
    status, _, messages = spasc("send", path, *TIMED, *pipeline.input_flags)
    assert status == 2 and cause in messages
    assert not pipeline.read("features")


def test_old_events_are_kept_or_warned_of(pipeline, brokers, tmp_path):
    path, new = write_csv(tmp_path / "rows.csv", ROWS[:50]), uuid.uuid4().hex
    assert "retention.ms=-1" in spasc("send", path, *TIMED, *pipeline.input_flags)[2]
    topics = ["--features-topic", new, "--labels-topic", f"{new}-labels"]
    status, _, messages = spasc("send", path, *TIMED, "--brokers", brokers, *topics)
    assert status == 0 and "retention" not in messages and "--label-wait" in messages
    admin, topic = AdminClient({"bootstrap.servers": brokers}), ConfigResource("topic", new)
    assert admin.describe_configs([topic])[topic].result()["retention.ms"].value == "-1"
    assert len(list(read_topic(brokers, new))) == 50


def test_a_record_that_kafka_refuses_is_an_error(pipeline, tmp_path):
    path = write_csv(tmp_path / "rows.csv", [{"text": '"' * 600_000, "label": "a"}])
    status, _, messages = spasc("send", path, "--text-column", "text", *pipeline.input_flags)
    assert status == 1 and "too large" in messages
