"""The steps that each label, and each window, take."""

from spasc.compiled import clear, entry, inlined, resize
from spasc.learners.interface import NEW, Step
from spasc.learners.plus.concept import Concept, is_wordy, mirror, teach
from spasc.learners.plus.context import admit_classes, note_label, score_labels
from spasc.learners.plus.evidence import DOUBT, weigh_evidence
from spasc.learners.plus.holding import MOST_HELD, correct_held, hold, release
from spasc.learners.plus.inputs import read_event
from spasc.learners.plus.memory import remember, revise
from spasc.learners.plus.model import Ensemble, Model
from spasc.learners.plus.neighbours import learn_relevance
from spasc.learners.plus.opinions import ask_neighbours, gather_opinions, is_tracking
from spasc.learners.plus.pool import merge_twins, size, start_pool, switch
from spasc.learners.plus.rota import hasten_trials, is_awake, start_rota
from spasc.learners.plus.scaler import admit_columns, forget_wild_values
from spasc.learners.plus.stack import FIRST_NOISE, assess, learn_weights, start_stack
from spasc.learners.plus.tracker import learn_tracker
from spasc.learners.plus.upkeep import keep_up
from spasc.learners.plus.vectors import copy, fill
from spasc.learners.plus.workspace import NEIGHBOURS, POOL, Workspace, uses

MATURE = 48  # labels, from which a stream of two classes has an ensemble
MATURE_WITH_WORDS = 24  # a stream with a vocabulary is not small anyway
EASY = 0.99  # a label that was predicted this surely teaches little
EASY_KEPT = 16  # so only one in this many is learnt


@entry
def learn(model: Model, work: Workspace, step: Step) -> None:
    admit_columns(model.scaler, len(step.values))
    if len(model.ensemble) == 0 and _is_ready(model.concept, step.classes):
        _mature(model, step.classes)
    if len(model.ensemble) == 0:
        fill(work.class_shares, 2, 0.5)
        read_event(model.scaler, step.values, step.terms, step.counts, work)
        teach(model.concept, step.values, step.label, step.classes, work)
        step.pool_size = 1
        return
    ensemble = model.ensemble[0]
    admit_classes(ensemble.context, step.classes)
    ensemble.pool.tenure += 1
    copy(work.class_shares, ensemble.context.base_rates, step.classes)
    doubt = ensemble.pool.doubt
    if not _may_skip(ensemble, work, step):
        _learn_together(model, ensemble, work, step)
        keep_up(model, ensemble, work, step)
    # What the parts said under a concept that may have ended is no guide to their worth.
    if len(step.memo) and step.number >= ensemble.switched_at and doubt < DOUBT:
        learn_weights(ensemble.stack, step.memo, step.label, work)
    note_label(ensemble.context, step)
    step.pool_size = size(ensemble.pool)


@entry
def close_window(model: Model, work: Workspace, step: Step) -> None:
    forget_wild_values(model.scaler)
    if len(model.ensemble) and len(model.ensemble[0].held) == 0:
        merge_twins(model.ensemble[0].pool)
        step.pool_size = size(model.ensemble[0].pool)


@inlined
def _is_ready(concept: Concept, classes: int) -> bool:
    needed = MATURE_WITH_WORDS if is_wordy(concept) else MATURE
    return classes > 2 or concept.labels >= needed


@inlined
def _mature(model: Model, classes: int) -> None:
    resize(model, "ensemble", 1)
    ensemble, wordy = model.ensemble[0], is_wordy(model.concept)
    start_stack(ensemble.stack, wordy)
    ensemble.stack.noise = FIRST_NOISE
    start_pool(ensemble.pool, wordy)
    start_rota(ensemble.rota, classes)


@inlined
def _may_skip(ensemble: Ensemble, work: Workspace, step: Step) -> bool:
    if len(step.memo) == 0 or step.corrects >= 0 or ensemble.pool.doubt > 0:
        return False
    if assess(ensemble.stack, step.memo, step.label, work.contrast) < EASY:
        return False
    ensemble.easy_labels += 1
    return ensemble.easy_labels % EASY_KEPT != 0


@inlined
def _learn_together(model: Model, ensemble: Ensemble, work: Workspace, step: Step) -> None:
    pool = ensemble.pool
    read_event(model.scaler, step.values, step.terms, step.counts, work)
    parts = gather_opinions(model, ensemble, work, step)
    if is_awake(ensemble.rota, NEIGHBOURS):
        parts |= ask_neighbours(model, ensemble, work, step)
    if step.corrects >= 0:
        revise(ensemble.memory, step.number, mirror(step.label, pool.mirrored), model.concept.id)
        correct_held(ensemble, step)
    elif uses(work, POOL) and step.classes > 1:
        parts |= score_labels(ensemble.context, step, work)
        weigh_evidence(pool, parts, ensemble.context.base_rates, step, work)
    _teach_shared_parts(model, ensemble, work, step)
    _teach_concept(model, ensemble, work, step)


@inlined
def _teach_shared_parts(model: Model, ensemble: Ensemble, work: Workspace, step: Step) -> None:
    """These learn at once, also while the concept is in doubt."""
    values, memory, label = step.values, ensemble.memory, mirror(step.label, ensemble.pool.mirrored)
    if is_tracking(ensemble, len(values)):
        learn_tracker(ensemble.tracker, label, step.classes, work)
    if is_awake(ensemble.rota, NEIGHBOURS):
        learn_relevance(ensemble.neighbours, memory, model.scaler, values, label, work)
    remember(memory, values, label, model.concept.id, step.number, work)


@inlined
def _teach_concept(model: Model, ensemble: Ensemble, work: Workspace, step: Step) -> None:
    pool = ensemble.pool
    if not pool.doubting and len(ensemble.held) == 0:
        teach(model.concept, step.values, mirror(step.label, pool.mirrored), step.classes, work)
        return
    hold(ensemble, step)
    if pool.shortfall <= 0:
        switch(pool, model.concept, step, work)
        ensemble.switched_at = step.events
        if step.drift == NEW:
            hasten_trials(ensemble.rota)
        clear(ensemble.tracker)  # to be fitted again, to this concept's rows
    if not pool.doubting or len(ensemble.held) >= MOST_HELD:
        release(model, ensemble, work, step)
