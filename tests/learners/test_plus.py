"""What users rely on in `spasc-plus`, beyond the invariants of every learner."""

import numpy as np
import pytest

from spasc import Classifier


def play(points, truth, share=0.2, seed=0, delay=0, **options):
    hidden = np.random.default_rng(seed).random(len(truth)) >= share
    classifier = Classifier(**options)
    made = classifier.predict_many(points, np.ma.masked_array(truth, hidden), label_delay=delay)
    return made, classifier.inspect("default")


def accuracy(made, truth, last=1000):
    return np.mean(made.labels[-last:] == truth[-last:])


def planes(schedule, length=1500, width=12, noise=0.05, seed=0):
    """A stretch for each item of `schedule`, which names one of some unrelated concepts."""
    rng = np.random.default_rng(seed)
    concepts = np.repeat(schedule, length)
    normals = np.linalg.qr(rng.normal(size=(width, width)))[0]
    points = rng.normal(size=(len(concepts), width))
    truth = np.sum(points * normals[concepts], axis=1) > 0
    return points, truth ^ (rng.random(len(truth)) < noise)


@pytest.mark.parametrize("seed", range(3))
def test_a_steady_stream_has_no_drift(seed):
    made, summary = play(*planes([0] * 8, seed=seed), seed=seed)
    assert made.drifts == []
    assert summary.pool_size == 1


@pytest.mark.parametrize("delay", [0, 100])
def test_a_concept_that_returns_keeps_its_number(delay):
    made, summary = play(*planes([0, 1, 0, 2, 1], noise=0), delay=delay)
    assert [(drift.kind, drift.previous, drift.concept) for drift in made.drifts] == [
        ("new", 0, 1),
        ("recurring", 1, 0),
        ("new", 0, 2),
        ("recurring", 2, 1),
    ]
    for number, drift in enumerate(made.drifts, 1):
        assert 0 <= drift.row - 1500 * number - delay < 300
    assert made.concepts[1499::1500].tolist() == [0, 1, 0, 2, 1]
    assert summary.pool_size == 3


def test_a_concept_that_returns_is_not_learnt_again():
    points, truth = planes([0, 1, 0], width=30, noise=0)
    made, _ = play(points, truth)
    right = made.labels == truth
    assert right[3100:3400].mean() > 0.88 > right[1600:1900].mean()


@pytest.mark.parametrize("size", [1, 2])
def test_a_full_pool_forgets_the_concept_longest_at_rest(size):
    made, summary = play(*planes([0, 1, 2, 0], noise=0), pool_size=size)
    assert [(drift.kind, drift.concept) for drift in made.drifts] == [("new", i) for i in (1, 2, 3)]
    assert summary.pool_size == size


def test_exchanged_classes_are_followed_within_a_few_labels():
    points, truth = planes([0, 0], width=30, noise=0)
    truth[1500:] ^= True
    made, _ = play(points, truth)
    assert [drift.kind for drift in made.drifts] == ["new"]
    assert np.mean(made.labels[1550:1750] == truth[1550:1750]) > 0.85


def test_a_burst_of_a_rare_class_is_no_drift():
    points, _ = planes([0, 0])
    truth = points[:, 0] > 2
    truth[2000:2012] = True
    made, _ = play(points, truth, share=1)
    assert made.drifts == []
    assert np.mean(made.labels[2030:] == truth[2030:]) > 0.97


@pytest.mark.parametrize("noise", [0, 0.05])
def test_confidence_is_calibrated(noise):
    points, truth = planes([0] * 6, noise=noise)
    made, _ = play(points, truth)
    confidences, right = made.confidences[1000:], (made.labels == truth)[1000:]
    gaps = np.bincount(np.minimum(confidences * 10, 9).astype(int), right - confidences)
    assert np.abs(gaps).sum() / len(right) < 0.05


def test_a_rare_class_gets_its_true_share_of_probability_and_a_useful_order():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(60_000, 10))
    truth = rng.random(len(points)) < 1 / (1 + np.exp(7.7 - 2 * points[:, 0]))
    made, _ = play(points, truth, share=1, delay=500, probabilities=True)
    truth = truth[20_000:]
    chances = np.array([shares["true"] for shares in made.probabilities[20_000:]])
    assert truth.mean() < 0.004
    assert chances.mean() == pytest.approx(truth.mean(), rel=0.2)
    assert truth[chances > np.quantile(chances, 0.95)].sum() > 0.5 * truth.sum()


def test_a_sharp_rule_among_useless_columns():
    points = np.random.default_rng(0).integers(1, 6, (8000, 20)).astype(float)
    truth = np.where(points[:, 3] >= 4, points[:, 7] <= 2, points[:, 11] == 3)
    assert accuracy(play(points, truth)[0], truth) > 0.97


def test_a_curved_boundary():
    points = np.random.default_rng(0).normal(size=(6000, 3))
    truth = np.sum(points**2, axis=1) > 2.4
    assert accuracy(play(points, truth)[0], truth) > 0.9


def test_many_classes_from_a_few_labels_each():
    rng = np.random.default_rng(0)
    truth = rng.integers(40, size=1500)
    points = 2 * rng.normal(size=(40, 16))[truth] + rng.normal(size=(1500, 16))
    assert accuracy(play(points, truth)[0], truth, last=300) > 0.9


def test_units_and_offsets_do_not_matter():
    points, truth = planes([0, 0])
    plain = accuracy(play(points, truth)[0], truth)
    odd = accuracy(play((points + 100) * np.logspace(-20, 25, 12), truth)[0], truth)
    assert odd == pytest.approx(plain, abs=0.015)


@pytest.mark.parametrize("row", [0, 1, 2, 700])
def test_a_wild_value_does_not_cost_its_column(row):
    points, _ = planes([0], width=3)
    truth = points[:, 0] > 0
    points[row, 0] = 1e30
    assert accuracy(play(points, truth)[0], truth, last=1200) > 0.95


@pytest.mark.parametrize("delay", [0, 200])
def test_unlabelled_events_reveal_a_level_that_wanders(delay):
    rng = np.random.default_rng(0)
    excess = rng.normal(size=(10_000, 2))
    points = excess + 3 * np.sin(np.arange(10_000) / 300)[:, None] * [1, 0]
    truth = excess[:, 0] > 0
    assert accuracy(play(points, truth, 0.05, delay=delay)[0], truth, last=4000) > 0.8


def test_unlabelled_events_carry_evidence_along_a_run():
    rng = np.random.default_rng(0)
    truth = np.repeat(rng.integers(2, size=300), 40)
    points = rng.normal(size=(len(truth), 4)) + 0.67 * truth[:, None]  # alone, one gives 75%
    assert accuracy(play(points, truth, delay=200)[0], truth, last=6000) > 0.8


def test_corrections_undo_wrong_labels():
    points, truth = planes([0], width=4, noise=0)
    classifier, ids = Classifier(), np.arange(100)
    classifier.predict_many(points[:100], ~truth[:100], event_ids=ids)
    classifier.learn_many(truth[:100], event_ids=ids)
    assert accuracy(classifier.predict_many(points[100:]), truth) > 0.8


def test_a_stream_that_a_linear_model_fits_stays_small():
    points, truth = planes([0, 1] * 7, width=30)
    assert play(points[:10], truth[:10], share=1)[1].state_bytes <= 2 << 10
    assert play(points, truth)[1].state_bytes <= 64 << 10


def test_an_endless_vocabulary_takes_bounded_memory_and_keeps_its_common_words():
    classifier, sizes, right = Classifier(), [], 0
    for event in range(1200):
        label = bool(event % 3)
        text = " ".join([f"clue{label}"] * 3 + [f"once{event}x{i}" for i in range(1500)])
        right += classifier.predict("ada", event, text=text).label == label and event >= 1100
        classifier.learn("ada", event, label)
        sizes.append(classifier.inspect("ada").state_bytes)
    assert max(sizes) < 3 << 20
    assert right > 90


def test_the_first_of_a_rare_class_does_not_inflate_its_probability():
    rng, chances = np.random.default_rng(0), []
    for _ in range(30):
        truth = np.arange(400) == 300
        made, _ = play(rng.normal(size=(400, 20)), truth, share=1, delay=30, probabilities=True)
        chances += [shares["true"] for shares in made.probabilities[331:]]
    assert 0.5 / 400 < np.mean(chances) < 4 / 400


def test_a_rare_class_that_stands_out_is_soon_predicted():
    truth = np.arange(2000) % 150 == 149
    points = np.random.default_rng(0).normal(size=(2000, 8)) + 4 * truth[:, None]
    made, _ = play(points, truth, share=1)
    assert (made.labels == truth)[600:].all()


def test_the_signs_of_sparse_values_count():
    """Naive Bayes sees only which names are there, which says nothing here."""
    rng = np.random.default_rng(0)
    classifier, weights, right = Classifier(), rng.normal(size=200), []
    for event in range(2000):
        names, values = rng.choice(200, 10, replace=False), rng.normal(size=10)
        label = bool(weights[names] @ values > 0)
        sparse = {f"item{name}": value for name, value in zip(names, values.tolist(), strict=True)}
        right.append(classifier.predict("ada", event, sparse=sparse).label == label)
        classifier.learn("ada", event, label)
    assert np.mean(right[-500:]) > 0.8
