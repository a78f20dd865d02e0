"""Wakes the costly parts, keeps them fitted to the memory, and frees them when they sleep."""

from spasc.compiled import clear, inlined, kernel
from spasc.learners.interface import Step
from spasc.learners.plus.forest import tend
from spasc.learners.plus.memory import fit_capacity
from spasc.learners.plus.model import Ensemble, Model
from spasc.learners.plus.rota import is_awake, is_proven, review
from spasc.learners.plus.tracker import refit_tracker
from spasc.learners.plus.workspace import (
    FOREST,
    NEIGHBOURS,
    TRACKER,
    TRACKER_COLUMNS,
    Workspace,
    uses,
)

LABELS_A_CLASS = 3  # among many classes, only the neighbours can make anything of fewer


@kernel
def keep_up(model: Model, ensemble: Ensemble, work: Workspace, step: Step) -> None:
    """Call after each label. It overwrites the event in hand."""
    rota, memory, concept, width = ensemble.rota, ensemble.memory, model.concept, len(step.values)
    if width == 0 or step.classes < 2:
        return
    scarce = step.classes > 2 and memory.added < LABELS_A_CLASS * step.classes
    for part in range(FOREST, TRACKER + 1):
        too_soon = scarce and part != NEIGHBOURS and not is_awake(rota, part)
        if uses(work, part) and not too_soon and review(rota, part, ensemble.stack, step.memo):
            _free(model, ensemble, part)
    fit_capacity(memory, is_proven(rota, FOREST) or is_proven(rota, NEIGHBOURS), work)
    if is_awake(rota, FOREST) and len(ensemble.held) == 0:
        tend(concept.forest, memory, concept.id, step.classes, work)
    if is_awake(rota, TRACKER) and ensemble.tracker.width != width <= TRACKER_COLUMNS:
        refit_tracker(ensemble.tracker, memory, model.scaler, concept.id, step.classes, work)


@inlined
def _free(model: Model, ensemble: Ensemble, part: int) -> None:
    if part == TRACKER:
        clear(ensemble.tracker)
    elif part == FOREST:
        clear(model.concept.forest)
        for index in range(len(ensemble.pool.members)):
            clear(ensemble.pool.members[index].concept.forest)
