import json
from pathlib import Path

import msgspec
import pytest
from confluent_kafka import Producer

from spasc.kafka.topics import InternalTopics
from spasc.learners import load_learner
from spasc.state.priors import read_prior
from spasc.state.shape import FORMAT
from tests.support.broker import create_topics
from tests.support.engine import Driver, by_event, timed
from tests.support.worker import Pipeline

FIXTURES = sorted(Path(__file__).parent.glob("format-*"))
each_fixture = pytest.mark.parametrize("folder", FIXTURES, ids=lambda folder: folder.name)


def learner_of(folder):
    return folder.name.split(".")[1]


def expected_in(folder):
    return json.loads((folder / "expected.json").read_text())


def assert_same(predictions, expected):
    """Processors round differently, so confidences are compared loosely."""
    loosely = {
        key: (a, pytest.approx(b, abs=0.002), c) for key, (a, b, c) in by_event(expected).items()
    }
    assert by_event(predictions) == loosely


@pytest.mark.parametrize("learner", ["spasc-plus", "spasc", "ccem-pl"])
def test_the_current_format_has_fixtures(learner):
    name = f"format-{FORMAT}.{learner}.{load_learner(learner).version}"
    assert name in [folder.name for folder in FIXTURES], "run: python -m tests.stored"


@each_fixture
@pytest.mark.parametrize("source", ["topics", "snapshot"])
def test_stored_state_goes_on_predicting_the_same(brokers, tmp_path, folder, source):
    expected, flags = (
        expected_in(folder),
        ["--learner", learner_of(folder), "--label-wait", "36000d"],
    )
    with Pipeline(brokers, tmp_path, partitions=1) as pipeline:
        if source == "topics":
            for name, config in InternalTopics(pipeline.group).required.items():
                create_topics(brokers, [name], 1, config)
            producer = Producer({"bootstrap.servers": brokers, "enable.idempotence": True})
            for topic, records in msgspec.msgpack.decode(
                (folder / "topics.msgpack").read_bytes()
            ).items():
                for key, value in records:
                    producer.produce(f"{pipeline.group}-{topic}", value, key)
            assert producer.flush(30) == 0
        else:
            flags += ["--from-snapshot", folder / "snapshot"]
        pipeline.send_all(timed(expected["later"]))
        pipeline.start(*flags)
        assert_same(
            pipeline.events("predictions", len(expected["predictions"])), expected["predictions"]
        )


@each_fixture
def test_a_stored_prior_goes_on_predicting_the_same(folder):
    expected, driver = expected_in(folder), Driver(learner=learner_of(folder))
    driver.shard.set_prior(read_prior(folder / "prior", driver.shard.options))
    driver.feed(*expected["later"])
    assert_same(driver.predictions, expected["with prior"])
