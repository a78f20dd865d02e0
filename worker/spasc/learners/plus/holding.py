"""Keeps labels from the active concept while it is in doubt, so that none has to be unlearnt."""

import math

from spasc.compiled import inlined, kernel, resize
from spasc.learners.interface import Step
from spasc.learners.plus.concept import mirror, teach
from spasc.learners.plus.inputs import read_event
from spasc.learners.plus.memory import revise
from spasc.learners.plus.model import Ensemble, HeldLabel, Model
from spasc.learners.plus.vectors import copy
from spasc.learners.plus.workspace import Workspace

MOST_HELD = 48


@kernel
def hold(ensemble: Ensemble, step: Step) -> None:
    resize(ensemble, "held", len(ensemble.held) + 1)
    held = ensemble.held[len(ensemble.held) - 1]
    held.number, held.label = step.number, step.label
    resize(held, "values", len(step.values))
    resize(held, "terms", len(step.terms))
    resize(held, "counts", len(step.terms))
    copy(held.values, step.values, len(step.values))
    for term in range(len(step.terms)):
        held.terms[term], held.counts[term] = step.terms[term], step.counts[term]


@kernel
def release(model: Model, ensemble: Ensemble, work: Workspace, step: Step) -> None:
    """Give the held labels to the concept that is now active. It overwrites the event in hand."""
    for index in range(len(ensemble.held)):
        held = ensemble.held[index]
        label = mirror(held.label, ensemble.pool.mirrored)
        _widen(held, len(step.values))
        read_event(model.scaler, held.values, held.terms, held.counts, work)
        teach(model.concept, held.values, label, step.classes, work)
        revise(ensemble.memory, held.number, label, model.concept.id)
    resize(ensemble, "held", 0)


@inlined
def correct_held(ensemble: Ensemble, step: Step) -> None:
    for index in range(len(ensemble.held)):
        if ensemble.held[index].number == step.number:
            ensemble.held[index].label = step.label


@inlined
def _widen(held: HeldLabel, width: int) -> None:
    """Columns that came after an event are missing from it."""
    known = len(held.values)
    resize(held, "values", width)
    for column in range(known, width):
        held.values[column] = math.nan
