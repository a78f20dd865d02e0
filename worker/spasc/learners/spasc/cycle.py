"""The two phases: classify each event (section 3.1), then update the pool (3.2)."""

from spasc.compiled import entry, inlined, kernel, resize
from spasc.learners import window
from spasc.learners.geometry import NO_LABEL, Floats
from spasc.learners.interface import NEW, RECURRING, Step, report_drift
from spasc.learners.spasc import clusters, rdc
from spasc.learners.spasc.assignment import assign_batch
from spasc.learners.spasc.model import Pool, Workspace
from spasc.learners.window import Batch


@entry
def predict(pool: Pool, work: Workspace, step: Step) -> None:
    if len(pool.concepts):
        step.concept = _heaviest(pool)
        chosen = pool.concepts[step.concept].clusters
        cluster = clusters.nearest(chosen, _point(pool, work, step))
        for label in range(step.classes):
            step.probabilities[label] = clusters.posterior(chosen, cluster, label, step.classes)
    window.add_event(pool.window, step, work.window)


@entry
def learn(pool: Pool, work: Workspace, step: Step) -> None:
    """Procedure 2: each member that is wrong keeps beta of its weight (equation 2)."""
    replaced = window.add_label(pool.window, step, work.window)
    point = _point(pool, work, step)
    for index in range(len(pool.concepts)):
        concept = pool.concepts[index]
        predicted = clusters.classify(concept.clusters, point)
        if predicted != step.label:
            concept.log_weight += work.log_beta
        if replaced != NO_LABEL and predicted != replaced:
            concept.log_weight -= work.log_beta


@entry
def close_window(pool: Pool, work: Workspace, step: Step) -> None:
    """Procedure 3. A window with no label can update a concept, but not begin one."""
    batch = work.batch
    window.close(pool.window, step, batch)
    _widen(pool, batch)
    size, previous = len(pool.concepts), pool.current
    if size == 0 and batch.labelled == 0:
        return
    rdc.summarise(pool.spread, batch, work)
    best, similar = assign_batch(pool, batch, work) if size else (0, False)
    if similar or size >= work.pool_size or batch.labelled == 0:
        clusters.update(pool.concepts[best].clusters, batch, work)
    else:
        best = size
        resize(pool, "concepts", size + 1)
        clusters.build(pool.concepts[best].clusters, batch, work)
    rdc.learn(pool.concepts[best], work)
    if batch.labelled:
        _reset_weights(pool, batch, work)
    if best != previous:
        report_drift(step, NEW if best == size else RECURRING, best, previous)
    pool.current, step.pool_size = best, len(pool.concepts)


@inlined
def _heaviest(pool: Pool) -> int:
    """On a tie, the concept of the last window."""
    best = pool.current
    for index in range(len(pool.concepts)):
        if pool.concepts[index].log_weight > pool.concepts[best].log_weight + 1e-9:
            best = index
    return best


@inlined
def _point(pool: Pool, work: Workspace, step: Step) -> Floats:
    resize(work, "point", window.point_width(pool.window))
    window.locate(pool.window, step, work.point)
    return work.point


@kernel
def _reset_weights(pool: Pool, batch: Batch, work: Workspace) -> None:
    """Procedure 3, lines 8 to 11."""
    for index in range(len(pool.concepts)):
        concept = pool.concepts[index]
        concept.log_weight = 2 * clusters.error_rate(concept.clusters, batch) * work.log_beta


@kernel
def _widen(pool: Pool, batch: Batch) -> None:
    width = window.point_width(pool.window)
    resize(pool.spread, "mean", width)
    resize(pool.spread, "variance", width)
    window.fill_new_columns(pool.window, batch, pool.spread.mean)
    for index in range(len(pool.concepts)):
        concept = pool.concepts[index]
        resize(concept, "mean", width)
        window.fill_new_columns(pool.window, batch, concept.mean)
        resize(concept.clusters, "centres", len(concept.clusters.labels), width)
        for cluster in range(len(concept.clusters.labels)):
            window.fill_new_columns(pool.window, batch, concept.clusters.centres[cluster])
