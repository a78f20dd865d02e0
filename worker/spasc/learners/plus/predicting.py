"""The step that each event takes."""

from spasc.compiled import entry, inlined, resize
from spasc.learners.interface import Step
from spasc.learners.plus.concept import mirror_opinions, score_concept
from spasc.learners.plus.context import TREND_COLUMNS, follow_trends, score_context
from spasc.learners.plus.inputs import read_columns, read_tokens
from spasc.learners.plus.linear import score_linear
from spasc.learners.plus.model import Ensemble, Model
from spasc.learners.plus.neighbours import score_neighbours
from spasc.learners.plus.pool import active_id, hedge
from spasc.learners.plus.rota import is_awake
from spasc.learners.plus.scaler import observe
from spasc.learners.plus.stack import MEMO_BYTES, combine, set_first_weights, write_memo
from spasc.learners.plus.tracker import read_tracker_inputs
from spasc.learners.plus.vectors import copy
from spasc.learners.plus.workspace import (
    CLASSIFIERS,
    NEIGHBOURS,
    TRACKER,
    TRACKER_COLUMNS,
    TREND,
    Workspace,
    uses,
)


@entry
def predict(model: Model, work: Workspace, step: Step) -> None:
    if not step.frozen:
        observe(model.scaler, step.values)
    step.concept = 0
    if step.classes == 0:
        return
    read_columns(model.scaler, step.values, work)
    read_tokens(model.scaler, step.values, step.terms, step.counts, work)
    if step.classes == 1:
        step.probabilities[0] = 1
        return
    parts = score_concept(model.concept, step.values, step.classes, work, work.opinions)
    if len(model.ensemble):
        _predict_together(model, model.ensemble[0], parts, work, step)
    else:
        set_first_weights(work.shift)
        combine(work.shift, work.opinions, parts, step.classes, step.probabilities)


@inlined
def _predict_together(
    model: Model, ensemble: Ensemble, parts: int, work: Workspace, step: Step
) -> None:
    width, classes, opinions = len(step.values), step.classes, work.opinions
    tracking = (
        is_awake(ensemble.rota, TRACKER) and len(ensemble.memory.values) == width <= TRACKER_COLUMNS
    )
    trends = (
        width
        if tracking and width <= TREND_COLUMNS and uses(work, TREND) and not step.frozen
        else 0
    )
    resize(step, "memo", MEMO_BYTES + trends)
    if tracking:
        if trends:
            follow_trends(ensemble.context, work.inputs, step.memo[MEMO_BYTES:])
        read_tracker_inputs(width, step.memo[MEMO_BYTES:], work)
        score_linear(ensemble.tracker, work.tracker_inputs, classes, opinions[TRACKER])
        parts |= 1 << TRACKER
    if is_awake(ensemble.rota, NEIGHBOURS):
        score_neighbours(
            ensemble.neighbours,
            ensemble.memory,
            model.scaler,
            step.values,
            model.concept.id,
            classes,
            work,
            opinions[NEIGHBOURS],
        )
        parts |= 1 << NEIGHBOURS
    if ensemble.pool.mirrored:
        mirror_opinions(opinions, CLASSIFIERS)
    hedge(ensemble.pool, model.concept, parts, step, work)
    parts |= score_context(ensemble.context, step, work)
    combine(ensemble.stack.weights, opinions, parts, classes, step.probabilities)
    write_memo(opinions, parts, step.probabilities, classes, step.memo, work)
    if not step.frozen:
        copy(ensemble.context.belief, step.probabilities, classes)
    step.concept = active_id(ensemble.pool)
