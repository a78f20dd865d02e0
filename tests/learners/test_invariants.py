"""What every learner must do."""

import functools
from typing import get_args, get_type_hints

import numpy as np
import pytest

from spasc import Classifier
from spasc.compiled import trees
from spasc.engine.options import EngineOptions
from spasc.events.tables import Features, event_rows, label_rows
from spasc.learners import load_learner
from spasc.learners.interface import Step
from spasc.learners.options import LearnerOptions
from spasc.offline.local import LocalShard

LEARNERS = get_args(get_type_hints(LearnerOptions)["learner"])
ROWS = 1500


@pytest.fixture(params=LEARNERS)
def learner(request):
    return request.param


@pytest.fixture
def new(learner):
    return functools.partial(Classifier, learner=learner, probabilities=True)


def blobs(rows=ROWS, classes=2, seed=0):
    """Classes that any learner should tell apart, in six columns."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(classes, size=rows)
    return rng.normal(size=(rows, 6)) + 4 * np.tile(np.eye(3), 2)[truth], truth


def revealed(truth, share=0.3):
    return np.ma.masked_array(truth, np.random.default_rng(1).random(len(truth)) >= share)


def accuracy(made, truth, last=300):
    assert_probabilities(made.probabilities)
    return np.mean(made.labels[-last:] == truth[-last:])


def assert_probabilities(answers):
    for shares in filter(None, answers):
        assert all(0 <= share <= 1.0001 for share in shares.values())
        assert sum(shares.values()) == pytest.approx(1, abs=1e-3)


def one_by_one(classifier, inputs, truth):
    """The accuracy on the last third, with every second label."""
    made = []
    for row, (fields, label) in enumerate(zip(inputs, truth.tolist(), strict=True)):
        made.append(classifier.predict("ada", row, **fields))
        if row % 2:
            classifier.learn("ada", row, label)
    assert_probabilities(answer.probabilities for answer in made)
    return np.mean(([answer.label for answer in made] == truth)[-len(truth) // 3 :])


def test_the_first_label_is_predicted_until_there_is_another(new):
    points, _ = blobs(200)
    made = new().predict_many(points, [None] * 3 + ["ham"] + [None] * 196)
    assert made.labels.tolist() == [None] * 4 + ["ham"] * 196


def test_one_window_is_enough_for_an_easy_stream(new):
    points, truth = blobs(100)
    assert accuracy(new().predict_many(points, truth), truth, last=50) > 0.9


@pytest.mark.parametrize("delay", [0, 7, 400])
def test_late_labels_are_learnt(new, delay):
    points, truth = blobs()
    assert accuracy(new().predict_many(points, revealed(truth), label_delay=delay), truth) > 0.95


def test_labels_that_all_come_after_their_events_are_learnt(new):
    points, truth = blobs(800)
    classifier = new()
    classifier.predict_many(points[:500], event_ids=np.arange(500))
    classifier.learn_many(truth[:500], event_ids=np.arange(500))
    assert accuracy(classifier.predict_many(points[500:]), truth) > 0.95


def test_missing_values(new):
    points, truth = blobs()
    points += 100  # so that a gap taken for zero would show
    points[np.random.default_rng(2).random(points.shape) < 0.25] = np.nan
    points[::100], points[:, 5] = np.nan, np.nan
    assert accuracy(new().predict_many(points, revealed(truth)), truth) > 0.9


def test_a_new_class(new):
    points, truth = map(np.concatenate, zip(blobs(700), blobs(800, classes=3), strict=True))
    assert accuracy(new().predict_many(points, revealed(truth)), truth) > 0.9


def test_as_many_classes_as_a_stream_may_have(new):
    truth = np.arange(ROWS) % 256
    made = new(window=300).predict_many(np.random.default_rng(0).random((256, 4))[truth], truth)
    assert len(made.probabilities[-1]) == 256
    assert accuracy(made, truth) > 2 / 256


def test_a_tenth_of_the_labels_are_wrong(new):
    points, truth = blobs()
    noisy = truth ^ (np.random.default_rng(2).random(ROWS) < 0.1)
    assert accuracy(new().predict_many(points, revealed(noisy)), truth) > 0.9


def test_constant_columns(new):
    points, truth = blobs()
    padded = np.column_stack([np.zeros(ROWS), points, np.full(ROWS, 12345.678)])
    assert accuracy(new().predict_many(padded, revealed(truth)), truth) > 0.95


def test_nothing_but_constant_columns_gives_the_majority(new):
    truth = np.random.default_rng(0).random(ROWS) < 0.9
    assert accuracy(new().predict_many(np.ones((ROWS, 3)), truth), truth) > 0.85


@pytest.mark.parametrize("row", [0, 20, 620])
@pytest.mark.parametrize("huge", [1e30, -3.4e38])
def test_one_huge_value(new, row, huge):
    points, truth = blobs()
    points[row, 0] = huge
    labels = revealed(truth)
    labels[row] = truth[row]
    assert accuracy(new().predict_many(points, labels), truth) > 0.95


def test_extreme_values_everywhere_still_give_probabilities(new):
    rng = np.random.default_rng(0)
    points = rng.choice([3.4e38, -3.4e38, 1e-45, 0, 1, np.nan], size=(600, 9))
    made = new().predict_many(points, rng.integers(3, size=600))
    assert_probabilities(made.probabilities)
    assert np.isfinite(made.confidences[20:]).all()


def test_a_long_run_with_no_labels(new):
    points, truth = blobs(20_000)
    classifier = new()
    classifier.predict_many(points[:500], truth[:500])
    size = classifier.inspect("default").state_bytes
    assert accuracy(classifier.predict_many(points[500:]), truth) > 0.95
    assert classifier.inspect("default").state_bytes < 2 * size


def test_a_long_run_before_the_first_label(new):
    points, truth = blobs(5000)
    labels = revealed(truth)
    labels[:4000] = np.ma.masked
    assert accuracy(new().predict_many(points, labels), truth) > 0.95


def test_a_drift_is_followed(new):
    points, truth = blobs()
    truth[700:] ^= 1
    assert accuracy(new().predict_many(points, revealed(truth)), truth) > 0.95


def test_names_that_come_and_go_and_categories(new):
    points, truth = blobs(600)
    inputs = [
        {"features": {f"x{(row // 100 + i) % 7}": points[row, 2] for i in range(3)}}
        for row in range(600)
    ]
    for fields, label in zip(inputs, truth, strict=True):
        fields["features"] = {name: x / 10 for name, x in fields["features"].items()}
        fields["features"]["colour"] = ["red", "blue"][label]
    assert one_by_one(new(), inputs, truth) > 0.9


def words(truth):
    rng = np.random.default_rng(0)
    return [
        [f"own{label}x{word}" for word in rng.choice(8, 5, replace=False)]
        + [f"common{word}" for word in rng.integers(200, size=4)]
        for label in truth
    ]


def test_text(new):
    _, truth = blobs(450)
    assert one_by_one(new(), [{"text": " ".join(text)} for text in words(truth)], truth) > 0.9


def test_sparse(new):
    _, truth = blobs(450)
    inputs = [{"sparse": dict.fromkeys(text, 1.0)} for text in words(truth)]
    assert one_by_one(new(), inputs, truth) > 0.9


def test_text_that_joins_numbers_later_and_numbers_after_it(new):
    points, truth = blobs(600)
    inputs = [{"features": {"noise": point[2] / 10}} for point in points]
    for row, text in list(enumerate(words(truth)))[70:]:
        inputs[row]["text"] = " ".join(text)
        inputs[row]["features"] |= {"more": points[row, 5] / 10} if row > 130 else {}
    assert one_by_one(new(), inputs, truth) > 0.9


def feed(shard, streams, points, labels, first=0, categories=None):
    """Each label comes right after its event."""
    ids, times = list(range(first, first + len(points))), np.zeros(len(points), np.int64)
    names = [f"x{column}" for column in range(points.shape[1])] if categories else None
    known = np.flatnonzero(~np.ma.getmaskarray(labels))
    return shard.answer(
        event_rows(streams, ids, times, Features(points, names, categories or {})),
        label_rows(
            [streams[row] for row in known],
            [ids[row] for row in known],
            times[known],
            labels[known].tolist(),
        ),
        known + 1,
    )


def new_shard(learner):
    return LocalShard(EngineOptions(learner=learner, probabilities=True))


def test_a_category_with_a_new_value_in_each_event_keeps_memory_bounded(learner):
    shard, sizes, rows = new_shard(learner), [], 20_000
    for part in range(4):
        points, truth = blobs(rows, seed=part)
        values = {"session": [f"{part}-{row}" for row in range(rows)]}
        made = feed(shard, ["ada"] * rows, points, revealed(truth), part * rows, values)
        sizes.append(shard.summary(b"ada").state_bytes)
    assert np.mean(made.labels == truth) > 0.95
    assert max(sizes) < 8 * 4 * rows, "less than a key and a number for each value"


def test_a_young_stream_is_small(new):
    classifier = new()
    classifier.predict_many(np.random.default_rng(0).random((10, 30)), [0, 1] + [None] * 8)
    assert classifier.inspect("default").state_bytes < 3000


def hard(rows, width=5, classes=3, seed=0):
    """Noisy, gappy and drifting, so that every part of a model is at work."""
    rng = np.random.default_rng(seed)
    points, planes = rng.normal(size=(rows, width)), rng.normal(size=(2, width, classes))
    scores = np.einsum("rw,rwc->rc", points, planes[np.arange(rows) // 300 % 2])
    points[rng.random(points.shape) < 0.05] = np.nan
    return points, revealed((scores + rng.normal(size=scores.shape) / 3).argmax(axis=1), 0.5)


def test_a_packed_and_reloaded_stream_goes_on_the_same(learner):
    points, labels = hard(ROWS)
    whole = new_shard(learner)
    expected = feed(whole, ["ada"] * ROWS, points, labels).probabilities
    found, packed = [], None
    for start in range(0, ROWS, 37):
        shard, part = new_shard(learner), slice(start, start + 37)
        if packed:
            shard.load(packed)
        streams = ["ada"] * len(points[part])
        found += feed(shard, streams, points[part], labels[part], start).probabilities
        packed = shard.pack(b"ada")
    assert found == expected


def test_a_stream_depends_neither_on_its_id_nor_on_other_streams(new):
    points, labels = hard(900)
    alone = new().predict_many(points, labels, stream_ids="ada")
    others = [hard(900, 40, 7, seed=1), hard(900, 2, 2, seed=2)]
    classifier, found = new(), []
    for start in range(0, 900, 9):
        part = slice(start, start + 9)
        for name, (other_points, other_labels) in enumerate(others):
            classifier.predict_many(other_points[part] * 1e9, other_labels[part], stream_ids=name)
        classifier.predict("texts", start, text=f"word{start} and more")
        classifier.learn("texts", start, start % 4)
        found += classifier.predict_many(points[part], labels[part], stream_ids="bob").probabilities
    assert found == alone.probabilities


def packed_model(model):
    out = np.zeros(model.nbytes, np.uint8)
    trees.pack(model.layout, model.address, 1, out.ctypes.data)
    return out.tobytes()


def test_a_frozen_prediction_leaves_the_model_unchanged(learner):
    """This drives the learner as the engine does, and so sees its own probabilities."""
    learner = load_learner(learner)
    model, work, step = learner.model(), learner.workspace(LearnerOptions()), Step()
    points, labels = hard(700)
    classes, answered = {}, 0
    for row, point in enumerate(points):
        step.number = step.events = row
        if row and row % 50 == 0:
            learner.close_window(model, work, step)
            step.window_start = row
        step.values = point
        step.terms, step.counts = ([1 + row % 11], [1]) if row > 333 else ([], [])
        before = packed_model(model)
        for step.frozen in (True, False):
            step.memo, step.probabilities = [], np.zeros(len(classes))
            learner.predict(model, work, step)
            assert not step.frozen or packed_model(model) == before
            assert step.probabilities.sum() in (0, pytest.approx(1, abs=1e-4))
            answered += step.frozen and step.probabilities.any()
        if labels[row] is not np.ma.masked:
            step.label = classes.setdefault(labels[row], len(classes))
            step.events, step.classes, step.corrects = row + 1, len(classes), -1
            learner.learn(model, work, step)
    assert answered >= 600
