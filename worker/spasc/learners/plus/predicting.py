"""The step that each event takes."""

from spasc.compiled import entry, inlined, resize
from spasc.learners.interface import Step
from spasc.learners.plus.concept import is_wordy, score_concept
from spasc.learners.plus.context import (
    TREND_COLUMNS,
    follow_trends,
    inexperience,
    score_labels,
    score_run,
)
from spasc.learners.plus.evidence import hedge
from spasc.learners.plus.inputs import read_event
from spasc.learners.plus.model import Ensemble, Model
from spasc.learners.plus.opinions import ask_neighbours, gather_opinions, is_tracking
from spasc.learners.plus.pool import active_id
from spasc.learners.plus.rota import is_awake
from spasc.learners.plus.scaler import observe
from spasc.learners.plus.stack import MEMO_BYTES, combine, set_first_weights, write_memo
from spasc.learners.plus.vectors import Floats, copy, largest, prefetch_all
from spasc.learners.plus.workspace import NEIGHBOURS, TREND, Workspace, uses

PLAIN = 0.98  # if the cheap parts are this sure, the neighbours are not asked


@entry
def predict(model: Model, work: Workspace, step: Step) -> None:
    if not step.frozen:
        observe(model.scaler, step.values)
    if step.classes < 2:
        return
    read_event(model.scaler, step.values, step.terms, step.counts, work)
    if len(model.ensemble):
        _predict_together(model, model.ensemble[0], work, step)
    else:
        parts = score_concept(model.concept, step.values, step.classes, work, work.opinions)
        set_first_weights(work.shift, is_wordy(model.concept))
        combine(work.shift, work.opinions, parts, step.classes, step.probabilities)


@inlined
def _predict_together(model: Model, ensemble: Ensemble, work: Workspace, step: Step) -> None:
    context, width, classes = ensemble.context, len(step.values), step.classes
    is_next = not step.frozen  # a frozen question is not about the stream's next event
    if is_next and is_tracking(ensemble, width) and width <= TREND_COLUMNS and uses(work, TREND):
        resize(step, "memo", MEMO_BYTES + width)
        follow_trends(context, work.inputs, step.memo[MEMO_BYTES:])
    else:
        resize(step, "memo", MEMO_BYTES)
    prefetch_all(model.concept.linear.weights)
    prefetch_all(ensemble.tracker.linear.weights)
    parts = gather_opinions(model, ensemble, work, step)
    if is_awake(ensemble.rota, NEIGHBOURS):
        prefetch_all(ensemble.memory.values)
    parts |= score_labels(context, step, work)
    if is_next:
        parts |= score_run(context, classes, work)
    if is_awake(ensemble.rota, NEIGHBOURS) and not _is_plain(ensemble, parts, work, step):
        parts |= ask_neighbours(model, ensemble, work, step)
    hedge(ensemble.pool, model.concept, parts, step, work)
    combine(ensemble.stack.weights, work.opinions, parts, classes, step.probabilities)
    write_memo(work.opinions, parts, step.probabilities, classes, step.memo, work)
    if is_next:
        copy(context.belief, step.probabilities, classes)
    _temper(ensemble, step.probabilities)
    step.concept = active_id(ensemble.pool)


@inlined
def _is_plain(ensemble: Ensemble, parts: int, work: Workspace, step: Step) -> bool:
    combine(ensemble.stack.weights, work.opinions, parts, step.classes, step.probabilities)
    return largest(step.probabilities, step.classes) > PLAIN


@inlined
def _temper(ensemble: Ensemble, probabilities: Floats) -> None:
    """Mix in the base rates, for labels that are noise and for a class that is barely known."""
    context = ensemble.context
    share = max(ensemble.stack.noise, inexperience(context, probabilities))
    for label in range(len(probabilities)):
        probabilities[label] += share * (context.base_rates[label] - probabilities[label])
