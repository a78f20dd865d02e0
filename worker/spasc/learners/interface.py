"""What a learner is: three compiled functions over one stream's model.

Each takes `(model, workspace, step)`. The model is the stream's own, and starts as all zeros.
The workspace holds the options and scratch arrays. All streams share it, so nothing left there
by one call may change the result of another.

- `predict` sees each event once, in order, also while the stream has no class.
- `learn` sees each label with its event's features, however late it comes.
- `close_window` comes between two windows: before the first event of the next one, so that the
  last event's label can still join, or sooner, once two windows' worth of late labels have come.
  So a window may hold no events, or no labels.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from spasc.compiled import Struct, Vector, inlined
from spasc.learners.options import LearnerOptions

NO_DRIFT, NEW, RECURRING = range(3)
MAX_MEMO_BYTES = 4096


class Step(Struct):
    """One event or label on its way through a learner, and the learner's answer."""

    # One for each of the stream's columns, which only ever grow in number. NaN is missing,
    # and all else is finite. A category has a 0/1 column for each of its values.
    values: Vector[np.float32]
    # Sparse names, words and rare categories, by their hash. Each term is there once.
    terms: Vector[np.uint32]
    counts: Vector[np.float32]
    number: int  # of this event, or this label's event, in its stream, from 0
    events: int  # that the stream had before this step
    window_start: int  # the number of the open window's first event
    classes: int  # that the stream has seen, this label's included
    # For `predict`: answer, but leave the model exactly as it is. A prior is asked like this.
    frozen: bool

    label: int  # for `learn`: a class, from 0
    corrects: int  # for `learn`: the class that this event was learnt with before, or -1
    # `predict` may resize and fill this, and `learn` gets it back. It waits in Kafka with the
    # event, so keep it short. It starts empty.
    memo: Vector[np.uint8]

    # From `predict`: one for each class, summing to 1. If they are left at zero, the learner has
    # no classifier yet, and the stream's label frequencies stand in.
    probabilities: Vector[np.float32]
    concept: int  # from `predict`
    pool_size: int  # holds the last value; any of the three may change it

    drift: int
    drift_concept: int
    drift_previous: int


@inlined
def report_drift(step: Step, kind: int, concept: int, previous: int) -> None:
    step.drift, step.drift_concept, step.drift_previous = kind, concept, previous


@dataclass(frozen=True)
class Learner:
    name: str
    version: int  # of the stored model; any change to its structs or their meaning raises it
    model: type[Struct]
    workspace: Callable[[LearnerOptions], Struct]
    predict: Callable[[Any, Any, Step], None]
    learn: Callable[[Any, Any, Step], None]
    close_window: Callable[[Any, Any, Step], None]
