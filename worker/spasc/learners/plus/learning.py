"""The steps that each label, and each window, take."""

import math

from spasc.compiled import clear, entry, inlined, kernel, resize
from spasc.learners.interface import Step
from spasc.learners.plus.concept import mirror, teach
from spasc.learners.plus.context import note_label
from spasc.learners.plus.forest import tend
from spasc.learners.plus.inputs import read_columns, read_tokens
from spasc.learners.plus.memory import remember, revise
from spasc.learners.plus.model import Ensemble, HeldLabel, Model
from spasc.learners.plus.neighbours import learn_relevance
from spasc.learners.plus.pool import DOUBT, merge_twins, size, start_pool, switch, weigh_evidence
from spasc.learners.plus.rota import FIRST_TRIAL, PROVEN, SLEEPS, WAKES, is_awake, review
from spasc.learners.plus.scaler import forget_wild_values
from spasc.learners.plus.stack import MEMO_BYTES, assess, learn_weights, significance, start_stack
from spasc.learners.plus.tracker import learn_tracker, read_tracker_inputs, refit_tracker
from spasc.learners.plus.vectors import copy
from spasc.learners.plus.workspace import (
    FOREST,
    NEIGHBOURS,
    POOL,
    TRACKER,
    TRACKER_COLUMNS,
    Workspace,
    uses,
)

MATURE = 32.0  # labels, from which a stream of two classes has an ensemble
MOST_HELD = 32.0
EASY = 0.998  # a label that was predicted this surely teaches little
EASY_KEPT = 8.0  # so only one in this many is learnt
HOLD_STACK = 2.5


@entry
def learn(model: Model, work: Workspace, step: Step) -> None:
    if len(model.ensemble) == 0 and (model.concept.labels >= MATURE or step.classes > 2):
        _mature(model, step)
    if len(model.ensemble):
        _learn_together(model, model.ensemble[0], work, step)
    else:
        _read(model, work, step)
        teach(model.concept, step.values, step.label, step.classes, work)
        step.pool_size = 1


@entry
def close_window(model: Model, work: Workspace, step: Step) -> None:
    forget_wild_values(model.scaler)
    if len(model.ensemble) and len(model.ensemble[0].held) == 0:
        merge_twins(model.ensemble[0].pool)
        step.pool_size = size(model.ensemble[0].pool)


@inlined
def _read(model: Model, work: Workspace, step: Step) -> None:
    read_columns(model.scaler, step.values, work)
    read_tokens(model.scaler, step.values, step.terms, step.counts, work)


@inlined
def _mature(model: Model, step: Step) -> None:
    resize(model, "ensemble", 1)
    ensemble = model.ensemble[0]
    start_stack(ensemble.stack)
    start_pool(ensemble.pool)
    for part in range(FOREST, TRACKER + 1):
        # A linear model needs many labels for many classes, so those get help at once.
        ensemble.rota.countdown[part] = 0 if step.classes > 2 else FIRST_TRIAL - MATURE


@inlined
def _learn_together(model: Model, ensemble: Ensemble, work: Workspace, step: Step) -> None:
    pool = ensemble.pool
    note_label(ensemble.context, step)
    if _may_skip(ensemble, work, step):
        return
    _read(model, work, step)
    if step.corrects >= 0:
        _correct(model, ensemble, step)
    elif uses(work, POOL) and step.classes > 1:
        weigh_evidence(pool, model.concept, ensemble.context.base_rates, step, work)
    # What the parts said under a concept that has since been left is no guide to their worth.
    if len(step.memo) and step.number >= ensemble.switched_at and pool.doubt < HOLD_STACK:
        learn_weights(ensemble.stack, step.memo, step.label, work)
    _teach_shared_parts(model, ensemble, work, step)
    if pool.doubt < DOUBT and len(ensemble.held) == 0:
        teach(model.concept, step.values, mirror(step.label, pool.mirrored), step.classes, work)
    else:
        _hold(ensemble, step)
        _settle(model, ensemble, work, step)
    if is_awake(ensemble.rota, FOREST) and len(ensemble.held) == 0:
        tend(model.concept.forest, ensemble.memory, model.concept.id, step.classes, work)
    _review_parts(model, ensemble, work, step)
    step.pool_size = size(pool)


@inlined
def _may_skip(ensemble: Ensemble, work: Workspace, step: Step) -> bool:
    if len(step.memo) == 0 or step.corrects >= 0 or ensemble.pool.doubt > 0:
        return False
    if assess(ensemble.stack, step.memo, step.label, work.contrast) < EASY:
        return False
    ensemble.easy_labels += 1
    return ensemble.easy_labels % int(EASY_KEPT) != 0


@inlined
def _correct(model: Model, ensemble: Ensemble, step: Step) -> None:
    label = mirror(step.label, ensemble.pool.mirrored)
    revise(ensemble.memory, step.number, label, model.concept.id)
    for index in range(len(ensemble.held)):
        if ensemble.held[index].number == step.number:
            ensemble.held[index].label = step.label


@inlined
def _teach_shared_parts(model: Model, ensemble: Ensemble, work: Workspace, step: Step) -> None:
    """These learn at once, also while the concept is in doubt."""
    values, concept, memory = step.values, model.concept.id, ensemble.memory
    label = mirror(step.label, ensemble.pool.mirrored)
    widened = len(values) > len(memory.values)
    if is_awake(ensemble.rota, TRACKER) and len(values) <= TRACKER_COLUMNS:
        read_tracker_inputs(len(values), step.memo[MEMO_BYTES:], work)
        learn_tracker(ensemble.tracker, len(values), label, step.classes, work)
    if is_awake(ensemble.rota, NEIGHBOURS):
        learn_relevance(ensemble.neighbours, memory, model.scaler, values, concept, label, work)
    remember(memory, values, label, concept, step.number, work)
    if widened and is_awake(ensemble.rota, TRACKER):  # its inputs have moved
        _refit_tracker(model, ensemble, work, step)
        read_columns(model.scaler, values, work)


@inlined
def _hold(ensemble: Ensemble, step: Step) -> None:
    resize(ensemble, "held", len(ensemble.held) + 1)
    held = ensemble.held[len(ensemble.held) - 1]
    held.number, held.label = step.number, step.label
    resize(held, "values", len(step.values))
    resize(held, "terms", len(step.terms))
    resize(held, "counts", len(step.terms))
    copy(held.values, step.values, len(step.values))
    for term in range(len(step.terms)):
        held.terms[term], held.counts[term] = step.terms[term], step.counts[term]


@inlined
def _settle(model: Model, ensemble: Ensemble, work: Workspace, step: Step) -> None:
    """Once a rival has won or the doubt has passed, give the held labels to the active concept."""
    pool, drifted = ensemble.pool, ensemble.pool.shortfall <= 0
    if drifted:
        switch(pool, model.concept, step, work)
        ensemble.switched_at = step.events
    elif pool.doubt >= DOUBT and len(ensemble.held) < MOST_HELD:
        return
    for index in range(len(ensemble.held)):
        held = ensemble.held[index]
        label = mirror(held.label, pool.mirrored)
        _widen(held, len(step.values))
        read_columns(model.scaler, held.values, work)
        read_tokens(model.scaler, held.values, held.terms, held.counts, work)
        teach(model.concept, held.values, label, step.classes, work)
        if drifted:
            revise(ensemble.memory, held.number, label, model.concept.id)
    resize(ensemble, "held", 0)
    if drifted and is_awake(ensemble.rota, TRACKER):
        _refit_tracker(model, ensemble, work, step)


@inlined
def _widen(held: HeldLabel, width: int) -> None:
    """Columns that came after an event are missing from it."""
    known = len(held.values)
    resize(held, "values", width)
    for column in range(known, width):
        held.values[column] = math.nan


@kernel
def _refit_tracker(model: Model, ensemble: Ensemble, work: Workspace, step: Step) -> None:
    if len(step.values) <= TRACKER_COLUMNS:
        concept = model.concept.id
        refit_tracker(ensemble.tracker, ensemble.memory, model.scaler, concept, step.classes, work)


@inlined
def _review_parts(model: Model, ensemble: Ensemble, work: Workspace, step: Step) -> None:
    if len(step.values) == 0 or step.classes < 2:
        return
    for part in range(FOREST, TRACKER + 1):
        if not uses(work, part):
            continue
        change = review(ensemble.rota, part, ensemble.stack, step.memo)
        if part == TRACKER and change == WAKES:
            _refit_tracker(model, ensemble, work, step)
        elif part == TRACKER and change == SLEEPS:
            clear(ensemble.tracker)
        elif part == FOREST and change == SLEEPS:
            clear(model.concept.forest)
            for index in range(len(ensemble.pool.members)):
                clear(ensemble.pool.members[index].concept.forest)
        if part != TRACKER and is_awake(ensemble.rota, part):
            ensemble.memory.roomy |= significance(ensemble.stack, part) > PROVEN
