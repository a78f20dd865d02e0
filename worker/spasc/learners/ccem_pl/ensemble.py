"""Selects the trees that still fit the stream (section 5.1), and takes their vote (5.2)."""

from spasc.compiled import entry, inlined, kernel, resize, swap
from spasc.learners import window
from spasc.learners.ccem_pl.model import Ensemble, Tree, Workspace
from spasc.learners.ccem_pl.tree import grow, real_label, virtual_label
from spasc.learners.geometry import NO_LABEL, Floats
from spasc.learners.interface import NEW, Step, report_drift
from spasc.learners.window import Batch

_LEAST_WEIGHT = 1e-6  # the newest tree is kept, and so votes, whatever its accuracy


@entry
def predict(ensemble: Ensemble, work: Workspace, step: Step) -> None:
    if len(ensemble.trees):
        resize(work, "point", window.point_width(ensemble.window))
        window.locate(ensemble.window, step, work.point)
        vote(ensemble, work, work.point, step.probabilities)
    step.concept = ensemble.concept
    window.add_event(ensemble.window, step, work.window)


@entry
def learn(ensemble: Ensemble, work: Workspace, step: Step) -> None:
    window.add_label(ensemble.window, step, work.window)


@entry
def close_window(ensemble: Ensemble, work: Workspace, step: Step) -> None:
    """The method names no concepts. One ends here when none of its trees is accurate any more."""
    batch = work.batch
    window.close(ensemble.window, step, batch)
    for index in range(len(ensemble.trees)):
        tree = ensemble.trees[index]
        resize(tree, "centres", len(tree.labels), window.point_width(ensemble.window))
        for leaf in range(len(tree.labels)):
            window.fill_new_columns(ensemble.window, batch, tree.centres[leaf])
    if batch.labelled and renew(ensemble, work, batch):
        ensemble.concept += 1
        report_drift(step, NEW, ensemble.concept, ensemble.concept - 1)
    step.pool_size = len(ensemble.trees)


@kernel
def vote(ensemble: Ensemble, work: Workspace, point: Floats, shares: Floats) -> None:
    """Add each class's share of the vote. A tree with no virtual leaf has one voice."""
    total = 0.0
    for index in range(len(ensemble.trees)):
        total += _weight(ensemble.trees[index], work)
    for index in range(len(ensemble.trees)):
        tree = ensemble.trees[index]
        weight = _weight(tree, work) / total
        if len(tree.labels) > tree.real:
            shares[virtual_label(tree, point)] += (1 - work.rho) * weight
            weight *= work.rho
        shares[real_label(tree, point)] += weight


@inlined
def _weight(tree: Tree, work: Workspace) -> float:
    return max(tree.accuracy - work.least_accuracy, _LEAST_WEIGHT)


@kernel
def renew(ensemble: Ensemble, work: Workspace, batch: Batch) -> bool:
    """Select among the trees, and add the batch's. Return whether every older tree failed."""
    older = len(ensemble.trees)
    for index in range(older - 1, -1, -1):
        _score(ensemble.trees[index], batch)
        if ensemble.trees[index].accuracy <= work.least_accuracy:
            _discard(ensemble, index)
    kept = len(ensemble.trees)
    if kept >= work.most_trees:
        _discard(ensemble, _least_accurate(ensemble))
    newest = len(ensemble.trees)
    resize(ensemble, "trees", newest + 1)
    grow(ensemble.trees[newest], batch, work)
    _score(ensemble.trees[newest], batch)
    return older > 0 and kept == 0


@kernel
def _score(tree: Tree, batch: Batch) -> None:
    right = 0
    for row in range(len(batch.labels)):
        if batch.labels[row] != NO_LABEL:
            right += real_label(tree, batch.points[row]) == batch.labels[row]
    tree.accuracy = right / batch.labelled


@inlined
def _least_accurate(ensemble: Ensemble) -> int:
    """The oldest, on a tie."""
    worst = 0
    for index in range(len(ensemble.trees)):
        if ensemble.trees[index].accuracy < ensemble.trees[worst].accuracy:
            worst = index
    return worst


@kernel
def _discard(ensemble: Ensemble, index: int) -> None:
    last = len(ensemble.trees) - 1
    for later in range(index, last):
        swap(ensemble.trees[later], ensemble.trees[later + 1])
    resize(ensemble, "trees", last)
