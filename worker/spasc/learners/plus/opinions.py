"""Asks the classifiers that are awake about the event in hand."""

from spasc.compiled import inlined, kernel
from spasc.learners.interface import Step
from spasc.learners.plus.concept import mirror_scores, score_concept
from spasc.learners.plus.linear import score_linear
from spasc.learners.plus.model import Ensemble, Model
from spasc.learners.plus.neighbours import measure_distances, score_neighbours
from spasc.learners.plus.rota import is_awake
from spasc.learners.plus.stack import MEMO_BYTES
from spasc.learners.plus.tracker import read_tracker_inputs
from spasc.learners.plus.workspace import CLASSIFIERS, NEIGHBOURS, TRACKER, Workspace


@inlined
def is_tracking(ensemble: Ensemble, width: int) -> bool:
    """The tracker waits out new columns, which move its inputs, until it has been refitted."""
    return is_awake(ensemble.rota, TRACKER) and ensemble.tracker.width == width


@kernel
def gather_opinions(model: Model, ensemble: Ensemble, work: Workspace, step: Step) -> int:
    """Ask the concept and the tracker. Return a bit for each part that gave an opinion.

    This leaves the tracker's inputs in `work`, ready for learning.
    """
    values, classes, opinions = step.values, step.classes, work.opinions
    parts = score_concept(model.concept, values, classes, work, opinions)
    if is_tracking(ensemble, len(values)):
        read_tracker_inputs(len(values), step.memo[MEMO_BYTES:], work)
        score_linear(ensemble.tracker.linear, work.tracker_inputs, classes, opinions[TRACKER])
        parts |= 1 << TRACKER
    if ensemble.pool.mirrored:
        for part in range(CLASSIFIERS):
            mirror_scores(opinions[part])
    return parts


@kernel
def ask_neighbours(model: Model, ensemble: Ensemble, work: Workspace, step: Step) -> int:
    """The dearest opinion. This leaves the distances in `work`, ready for learning."""
    memory, scores = ensemble.memory, work.opinions[NEIGHBOURS]
    measure_distances(
        ensemble.neighbours, memory, model.scaler, step.values, model.concept.id, work
    )
    score_neighbours(memory, work.distances, step.classes, scores)
    if ensemble.pool.mirrored:
        mirror_scores(scores)
    return 1 << NEIGHBOURS
