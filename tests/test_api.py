import doctest
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import spasc.api
from spasc import Classifier, RefusedRowsError
from spasc.errors import UsageError
from spasc.offline import local


def planes(count, streams=3, seed=0):
    random = np.random.default_rng(seed)
    points, owners = random.normal(size=(count, 4)), random.integers(streams, size=count)
    truth = (points * random.normal(size=(streams, 4))[owners]).sum(axis=1) > 0
    return points, owners, truth


def test_docstring_examples_run():
    result = doctest.testmod(spasc.api)
    assert result.attempted and not result.failed


def test_importing_the_package_loads_nothing_heavy():
    code = "import spasc, sys; print({'numpy', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(1, 400), st.integers(0, 450), st.integers(0, 99))
def test_a_batch_equals_single_calls(count, delay, seed):
    points, owners, truth = planes(count, seed=seed)
    points = np.tile(points, 1000)[:, : 4 if seed % 2 else None]  # wide ones span several slices
    points[::7, 1] = np.nan
    labels = [bool(label) if row % 3 else None for row, label in enumerate(truth)]
    batched, single = Classifier(window=20), Classifier(window=20)
    made = batched.predict_many(points, labels, stream_ids=owners, label_delay=delay)
    for row in range(count + delay):
        if row < count:
            one = single.predict(owners[row], row, points[row])
            assert (one.label, one.concept) == (made.labels[row], made.concepts[row])
            assert one.confidence in (None, made.confidences[row])
        if row >= delay and labels[row - delay] is not None:
            assert single.learn(owners[row - delay], row - delay, labels[row - delay])
    assert batched.inspect(owners[0]).classes == single.inspect(owners[0]).classes


def test_labels_can_follow_in_a_later_call():
    points, owners, truth = planes(900)
    classifier = Classifier()
    first = classifier.predict_many(points[:600], stream_ids=owners[:600], event_ids=range(600))
    assert set(first.labels) == {None} and np.isnan(first.confidences).all()
    classifier.learn_many(truth[:600], stream_ids=owners[:600], event_ids=range(600))
    later = classifier.predict_many(points[600:], stream_ids=owners[600:])
    assert np.mean(later.labels == truth[600:]) > 0.85


@pytest.mark.parametrize(
    "labels",
    [[7, None, 7], np.array([7, np.nan, 7]), np.ma.array([7, 1, 7], mask=[False, True, False])],
)
def test_each_way_to_leave_a_label_out(labels):
    classifier = Classifier()
    made = classifier.predict_many(np.zeros((3, 1)), labels)
    assert classifier.inspect("default").classes == {7: 2}
    assert type(made.labels[2]) is int


def test_ids_and_labels_keep_their_values_and_types():
    labels = [-(2**63), 2**64 - 1, 0, False, "", "é", *map(str, range(10, 3000))]
    streams = np.arange(-5, len(labels) - 5)
    classifier = Classifier()
    classifier.predict_many(np.zeros((len(labels), 1)), labels, stream_ids=streams)
    made = classifier.predict_many(np.zeros((len(labels), 1)), stream_ids=streams.astype(str))
    assert repr(made.labels.tolist()) == repr(labels)
    classifier.predict_many([[0]], np.array([-7], np.int8), stream_ids=np.array([2**63], np.uint64))
    assert classifier.inspect(2**63).classes == {-7: 1}


def test_an_empty_batch_has_no_predictions():
    assert len(Classifier().predict_many(np.zeros((0, 3)), []).labels) == 0


def test_a_label_waits_for_its_event():
    classifier = Classifier()
    assert not classifier.learn("ada", 17, "spam")
    assert classifier.predict("ada", "17", {"size": 3, "from": "bob"}).label is None
    assert classifier.inspect("ada").classes == {"spam": 1}


def test_forget_erases_the_model_and_the_pending_events():
    classifier = Classifier()
    for stream in ("ada", "bob"):
        classifier.predict_many([[1], [2]], ["a", None], stream_ids=stream, event_ids=[1, 2])
    classifier.forget("ada")
    assert classifier.inspect("ada") is None
    assert not classifier.learn("ada", 2, "a")
    assert classifier.learn("bob", 2, "a")


def test_events_stop_waiting_after_the_label_wait(monkeypatch):
    classifier = Classifier(label_wait=timedelta(hours=1))
    for event, seconds in enumerate([0, 1800]):
        monkeypatch.setattr(local, "monotonic", lambda seconds=seconds: seconds)
        classifier.predict("ada", event, [1.0])
    monkeypatch.setattr(local, "monotonic", lambda: 3700)
    assert not classifier.learn("ada", 0, "a")
    assert classifier.learn("ada", 1, "a")


def test_pending_events_stay_within_their_memory():
    classifier = Classifier(pending_bytes=1 << 20)
    classifier.predict_many(np.ones((100_000, 8)), event_ids=range(100_000))
    assert len(classifier._shard.journal.tail.memory) < 5 << 20
    assert not classifier.learn("default", 0, "a")
    assert classifier.learn("default", 99_000, "a")


def test_a_default_label_is_learnt_as_time_passes():
    classifier = Classifier(default_label="fine", label_wait=timedelta(days=1))
    for day in (1, 3):
        made = classifier.predict("shop", day, [1.0], time=datetime(2025, 1, day, tzinfo=UTC))
    assert made.label == "fine"


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda c: Classifier(window=1), "window"),
        (lambda c: Classifier(learner="forest"), "learner"),
        (lambda c: c.predict("ada", 2, [1.0]), "has 1 features, but its stream has learnt with 2"),
        (lambda c: c.predict("ada", 2, [1.0, np.inf]), "not finite"),
        (lambda c: c.predict("ada", 2, ["a", "b"]), r"features\[0\]"),
        (lambda c: c.predict("ada", 2), "none of features"),
        (lambda c: c.predict("", 2, [1.0]), "stream_id"),
        (lambda c: c.predict("ada", 2, text="\ud800"), "surrogate"),
        (lambda c: c.learn("ada", 1, 0.5), "label"),
        (lambda c: c.learn("ada", 1, "x" * 300), "256 bytes"),
        (lambda c: c.predict_many([1.0, 2.0]), "shape"),
        (lambda c: c.predict_many([["a"]]), "table of numbers"),
        (lambda c: c.predict_many([[1.0]], [1, 2]), "labels has 2 items"),
        (lambda c: c.predict_many([[1.0]], [0.5]), "labels"),
        (lambda c: c.predict_many([[1.0]], stream_ids=[1.5]), "stream_ids"),
        (lambda c: c.predict_many([[1.0]], stream_ids=["\ud800"]), "surrogate"),
        (lambda c: c.predict_many([[1.0]], event_ids=1), "event_ids"),
        (lambda c: c.predict_many([[1.0]], label_delay=-1), "label_delay"),
        (lambda c: c.predict_many([[1.0]], times=[5]), "datetime64"),
    ],
)
def test_wrong_input_names_its_cause(call, cause):
    classifier = Classifier()
    classifier.predict_many([[1.0, 2.0]], ["a"], stream_ids="ada", event_ids=[1])
    with pytest.raises(UsageError, match=cause):
        call(classifier)


def test_a_refused_row_costs_no_other_its_prediction():
    classifier = Classifier()
    classifier.predict_many([[1.0, 2.0]], ["wide"], stream_ids="bob")
    with pytest.raises(RefusedRowsError, match=r"Row 1 was refused.*1 more") as caught:
        classifier.predict_many(
            [[1.0], [np.inf], [1.0], [1.0]], ["a", None, None, None], stream_ids=[1, 1, "bob", 1]
        )
    assert set(caught.value.reasons) == {1, 2}
    assert caught.value.predictions.labels.tolist() == [None, None, None, "a"]
