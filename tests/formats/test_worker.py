"""Formats through the real worker, on real Kafka."""

import json

import numpy as np
import pytest

from tests.formats.serializers import FORMATS, deserializer, serializer
from tests.support.apicurio import apicurio
from tests.support.worker import Pipeline, headers, wait_for

EVENTS, STREAMS = 400, 2
OWN_NAMES = [
    *("--field", "stream_id=who.user", "--field", "event_id=meta.ids.event"),
    *("--field", "features=payload.vector", "--labels-field", "label=verdict.class"),
]


@pytest.fixture(scope="module")
def real_registry(tmp_path_factory):
    with apicurio(tmp_path_factory.mktemp("apicurio")) as url:
        yield url


def records():
    """Each stream's classes swap half-way."""
    rng = np.random.default_rng(0)
    for number in range(EVENTS):
        point = rng.normal(size=3).round(4).tolist()
        ids = {"stream_id": f"user-{number % STREAMS}", "event_id": f"e{number}"}
        yield "features", ids | {"features": [*point, None]}
        yield "labels", ids | {"label": "spam" if (point[0] > 0) == (number < EVENTS / 2) else 0}


def nested(event):
    own = {"who": {"user": event["stream_id"]}, "meta": {"ids": {"event": event["event_id"]}}}
    if "label" in event:
        return json.dumps(own | {"verdict": {"class": event["label"]}})
    return json.dumps(own | {"payload": {"vector": event["features"]}})


def outputs(pipeline, url, writers, output_format, flags):
    """The predictions and the drift events of a backlog, in the order of their events."""
    for time, (kind, event) in enumerate(records(), 1):
        pipeline.send(kind, [(event["stream_id"], writers[kind](event))], timestamp=time)
    worker = pipeline.start("--output-format", output_format, *flags)
    worker.wait_for_metric("spasc_labels_total", EVENTS, seconds=180)
    worker.stop()
    assert pipeline.read("dead-letters") == []
    found = []
    for kind in ("predictions", "drift"):
        read = deserializer(url, output_format, kind, pipeline.topics[kind])
        events = [read(record.value()) | {"model": None} for record in pipeline.read(kind)]
        found.append(sorted(events, key=lambda event: int(event["event_id"][1:])))
    return found


@pytest.fixture(scope="module")
def from_json(brokers, tmp_path_factory):
    with Pipeline(brokers, tmp_path_factory.mktemp("json")) as pipeline:
        writers = {"features": json.dumps, "labels": json.dumps}
        predictions, drifts = outputs(pipeline, None, writers, "json", [])
    assert len(predictions) == EVENTS
    assert {prediction["label"] for prediction in predictions} == {None, "spam", 0}
    assert drifts
    return [predictions, drifts]


@pytest.mark.parametrize("format", FORMATS)
def test_each_format_gives_what_json_gives(brokers, tmp_path, real_registry, from_json, format):
    with Pipeline(brokers, tmp_path) as pipeline:
        writers = {
            kind: serializer(real_registry, format, kind, pipeline.topics[kind])
            for kind in ("features", "labels")
        }
        flags = ["--schema-registry", real_registry]
        assert outputs(pipeline, real_registry, writers, format, flags) == from_json


def test_nested_fields_under_other_names_give_the_same(brokers, tmp_path, from_json):
    with Pipeline(brokers, tmp_path) as pipeline:
        writers = {"features": nested, "labels": nested}
        assert outputs(pipeline, None, writers, "json", OWN_NAMES) == from_json


def test_the_worker_waits_for_its_registry_and_refuses_only_bad_values(brokers, tmp_path, registry):
    write = serializer(registry.url, "avro", "features")
    values = [write({"stream_id": "ada", "event_id": n, "features": [n]}) for n in range(20)]
    bad = [values[0][:-3], b"\0\0\0\0\x63"]
    registry.failure = 503, b"down"
    with Pipeline(brokers, tmp_path) as pipeline:
        pipeline.send("features", [("ada", value) for value in values[:9] + bad + values[9:]])
        worker = pipeline.start("--schema-registry", registry.url)
        wait_for(lambda: worker.log.count("Cannot use the schema registry") > 1, 180)
        assert worker.get("/healthz")
        assert pipeline.read("predictions") == pipeline.read("dead-letters") == []
        registry.failure = None
        assert [made["event_id"] for made in pipeline.events("predictions", 20)] == list(range(20))
        letters = pipeline.read("dead-letters")
    assert [letter.value() for letter in letters] == bad
    assert {headers(letter)["reason"] for letter in letters} == {"malformed"}
