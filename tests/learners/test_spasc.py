import numpy as np
import pytest

from spasc import Classifier
from tests.learners.spasc_reference import Spasc

WINDOW = 40


def drifting(seed, rows=640):
    """Three overlapping classes. Every four windows they trade places, or move, and then return."""
    rng = np.random.default_rng(seed)
    centres = rng.normal(size=(3, 5)) * 2
    blobs = np.r_[0, 1, 2, rng.integers(3, size=rows - 3)]
    phase = np.arange(rows) // (4 * WINDOW) % 3
    points = centres[blobs] + rng.normal(size=(rows, 5)) + 30 * (phase == 2)[:, None]
    revealed = (rng.random(rows) < 0.3) | (np.arange(rows) % WINDOW < 3)
    return points.astype(np.float32), np.where(revealed, (blobs + (phase == 1)) % 3, None)


def by_reference(points, labels, delay, **options):
    reference, batch, late = Spasc(**options), [], []
    answers, drifts = {}, []
    for row, x in enumerate(points.astype(float)):
        if len(batch) == WINDOW:
            previous, size = reference.current, len(reference.pool)
            reference.update(batch + late, seed=row - WINDOW)
            batch, late = [], []
            if reference.current != previous:
                kind = "new" if reference.current == size else "recurring"
                drifts.append((row, kind, reference.current, previous))
        if reference.pool:
            answers[row] = reference.predict(x)
        batch.append((x, None))
        if row >= delay and labels[row - delay] is not None:
            known = points[row - delay].astype(float), labels[row - delay]
            reference.learn(*known)
            if delay < len(batch):
                batch[-1 - delay] = known
            else:
                late.append(known)
    return answers, drifts


@pytest.mark.parametrize("assignment", ["bayesian", "heuristic"])
@pytest.mark.parametrize(
    ("seed", "delay", "clusters", "pool_size", "beta"),
    [(0, 0, 5, 10, 0.1), (1, 0, 2, 3, 0.5), (2, 15, 5, 4, 0.1), (3, 30, 8, 2, 0.1)],
)
def test_it_follows_the_papers_equations(assignment, seed, delay, clusters, pool_size, beta):
    options = {"assignment": assignment, "clusters": clusters, "pool_size": pool_size, "beta": beta}
    points, labels = drifting(seed)
    answers, drifts = by_reference(points, labels, delay, **options)

    classifier = Classifier(learner="spasc", window=WINDOW, probabilities=True, **options)
    made = classifier.predict_many(points, labels, label_delay=delay)

    assert len(answers) == len(points) - WINDOW
    assert drifts
    assert [(d.row, d.kind, d.concept, d.previous) for d in made.drifts] == drifts
    for row, (concept, probabilities) in answers.items():
        assert made.concepts[row] == concept
        assert list(made.probabilities[row].values()) == pytest.approx(probabilities, abs=1e-4)


def two_blobs(rows, seed=0):
    rng = np.random.default_rng(seed)
    sides = rng.integers(2, size=rows)
    return rng.normal(size=(rows, 3)) + 10 * sides[:, None], sides


@pytest.mark.parametrize("assignment", ["bayesian", "heuristic"])
def test_a_concept_that_returns_is_recognised(assignment):
    points, sides = two_blobs(600)
    labels = sides ^ (np.arange(600) // 200 == 1)
    classifier = Classifier(learner="spasc", assignment=assignment, pool_size=2)
    made = classifier.predict_many(points, labels)
    assert [(d.row, d.kind, d.concept) for d in made.drifts] == [
        (250, "new", 1),
        (450, "recurring", 0),
    ]
    assert np.array_equal(made.labels[405:], labels[405:]), "the weights do not wait for a window"


def test_a_window_without_labels_begins_no_concept():
    points, sides = two_blobs(500)
    points[100:] += 50
    classifier = Classifier(learner="spasc")
    made = classifier.predict_many(points, np.ma.masked_array(sides, np.arange(500) >= 100))
    assert made.drifts == []
    assert classifier.inspect("default").pool_size == 1


@pytest.mark.parametrize("learner", ["spasc", "ccem-pl"])
@pytest.mark.parametrize("labelled", [range(60, 90), range(20, 50)], ids=["open", "late"])
def test_a_label_corrected_within_its_window_leaves_no_trace(learner, labelled):
    points, sides = two_blobs(200)
    ids = np.arange(200)

    def probabilities(attempts):
        classifier = Classifier(learner=learner, probabilities=True)
        classifier.predict_many(
            points[:90], np.ma.masked_array(sides, ids >= 20)[:90], event_ids=ids[:90]
        )
        for labels in attempts:
            classifier.learn_many(labels[labelled], event_ids=ids[labelled])
        return classifier.predict_many(points[90:], event_ids=ids[90:]).probabilities

    assert probabilities([1 - sides, sides]) == probabilities([sides]) != probabilities([1 - sides])


@pytest.mark.parametrize("learner", ["spasc", "ccem-pl"])
def test_a_column_that_comes_late_does_not_spoil_older_clusters(learner):
    points, sides = two_blobs(400)
    classifier, right = Classifier(learner=learner), []
    for row, (point, side) in enumerate(zip(points, sides.tolist(), strict=True)):
        features = {"x": point[0]} | ({"pressure": 1000 + point[1] % 1} if row >= 120 else {})
        right.append(classifier.predict("ada", row, features).label == side)
        classifier.learn("ada", row, side)
    assert all(right[50:])
    assert classifier.inspect("ada").drift_events == 0
