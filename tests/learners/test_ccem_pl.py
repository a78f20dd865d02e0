import numpy as np
import pytest

from spasc import Classifier
from spasc.compiled import entry
from spasc.learners.ccem_pl.ensemble import renew, vote
from spasc.learners.ccem_pl.model import Ensemble, make_workspace
from spasc.learners.options import LearnerOptions


@entry
def add_tree(ensemble, work):
    return renew(ensemble, work, work.batch)


@entry
def shares_of(ensemble, work, point):
    shares = np.zeros(work.batch.classes, np.float32)
    vote(ensemble, work, point, shares)
    return shares


class Forest:
    def __init__(self, **options):
        self.ensemble, self.work = Ensemble(), make_workspace(LearnerOptions(**options))

    def add(self, points, labels):
        """-1 is no label."""
        batch, labels = self.work.batch, np.array(labels)
        batch.points, batch.labels = points, labels
        batch.classes, batch.labelled = 3, np.count_nonzero(labels >= 0)
        add_tree(self.ensemble, self.work)
        return self.ensemble.trees[-1]

    def shares(self, point):
        return shares_of(self.ensemble, self.work, np.array(point, np.float32))


def blobs(*groups):
    """Points and labels, from groups of (centre, rows, label)."""
    centres, sizes, labels = zip(*groups, strict=True)
    noise = np.random.default_rng(0).normal(size=(sum(sizes), 2)) / 100
    return np.repeat(centres, sizes, axis=0) + noise, np.repeat(labels, sizes)


def leaves(tree):
    kinds = ["real"] * tree.real + ["virtual"] * (len(tree.labels) - tree.real)
    centres = map(tuple, tree.centres.round().astype(int).tolist())
    return set(zip(kinds, centres, tree.labels.tolist(), strict=True))


def test_nodes_are_split_until_they_are_pure():
    groups = [((0, 0), 9, 0), ((10, 0), 8, 1), ((20, 0), 7, 0), ((30, 0), 6, 2)]
    tree = Forest().add(*blobs(*groups))
    assert leaves(tree) == {("real", centre, label) for centre, _, label in groups}


def test_unlabelled_rows_near_labelled_ones_move_their_leaf():
    tree = Forest().add(*blobs(((0, 0), 5, 0), ((0, 4), 5, -1), ((20, 0), 5, 1)))
    assert leaves(tree) == {("real", (0, 2), 0), ("real", (20, 0), 1)}


def test_unlabelled_rows_far_from_labelled_ones_form_a_virtual_leaf():
    tree = Forest().add(*blobs(((0, 0), 20, 0), ((20, 0), 3, 1), ((20, 9), 10, -1)))
    assert leaves(tree) == {("real", (0, 0), 0), ("real", (20, 0), 1), ("virtual", (20, 9), 1)}


def test_a_real_leaf_of_one_row_is_removed_unless_there_is_no_other():
    assert leaves(Forest().add(*blobs(((0, 0), 5, 0), ((9, 9), 1, 1)))) == {("real", (0, 0), 0)}
    assert len(leaves(Forest().add(*blobs(((0, 0), 1, 0), ((9, 9), 1, 1))))) == 2


def test_equal_rows_with_different_labels_end_in_one_leaf():
    assert leaves(Forest().add(np.ones((5, 2)), [0, 1, 1, 2, 1])) == {("real", (1, 1), 1)}


@pytest.mark.parametrize("most", [1, 2, 7])
def test_a_tree_has_at_most_as_many_leaves_as_asked(most):
    rng = np.random.default_rng(0)
    tree = Forest(clusters=most).add(rng.random((400, 2)), rng.integers(3, size=400))
    assert len(tree.labels) == most


@pytest.mark.parametrize("seed", range(4))
def test_selection_and_vote_follow_the_papers_equations(seed):
    rng = np.random.default_rng(seed)
    forest, expected = Forest(pool_size=4, tree_accuracy=0.55, rho=0.6), []

    def nearest(centres, labels, point):
        return labels[((centres - point) ** 2).sum(axis=1).argmin()]

    for turn in np.cumsum(rng.random(12) / 2):
        points = rng.normal(size=(120, 2))
        labels = (points @ [np.cos(turn), np.sin(turn)] > 0) + (points[:, 0] > 1).astype(int)
        labels[(rng.random(120) < 0.5) | (points[:, 1] > 0.8)] = -1
        new = forest.add(points, labels)
        centres, names = new.centres.copy(), new.labels.copy()
        known = [(x, label) for x, label in zip(points, labels, strict=True) if label >= 0]

        def accuracy(tree, known=known):
            return np.mean([nearest(*tree[0], x) == label for x, label in known])

        expected = [tree for tree in expected if accuracy(tree) > 0.55]
        if len(expected) == 4:
            del expected[np.argmin([accuracy(tree) for tree in expected])]
        real, virtual = slice(new.real), slice(new.real, None)
        expected.append(((centres[real], names[real]), (centres[virtual], names[virtual])))
        weights = np.array([accuracy(tree) - 0.55 for tree in expected])
        for point in rng.normal(size=(10, 2)):
            shares = np.zeros(3)
            for (real, virtual), weight in zip(expected, weights / weights.sum(), strict=True):
                shares[nearest(*real, point)] += 0.6 * weight
                shares[nearest(*(virtual if len(virtual[1]) else real), point)] += 0.4 * weight
            assert forest.shares(point) == pytest.approx(shares, abs=1e-5)
    assert any(len(virtual[1]) for _, virtual in expected)


def test_a_drift_is_reported_when_no_older_tree_is_accurate():
    rng = np.random.default_rng(0)
    sides = rng.integers(2, size=600)
    points = rng.normal(size=(600, 3)) + 10 * sides[:, None]
    labels = sides ^ (np.arange(600) >= 400)
    classifier = Classifier(learner="ccem-pl", pool_size=5)
    made = classifier.predict_many(points, labels)
    assert [(d.row, d.kind, d.concept, d.previous) for d in made.drifts] == [(450, "new", 1, 0)]
    assert np.array_equal(made.labels[450:], labels[450:])
    assert classifier.inspect("default").pool_size == 3
