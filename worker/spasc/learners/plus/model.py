"""All that `spasc-plus` holds for one stream."""

import numpy as np

from spasc.compiled import Struct, Vector
from spasc.learners.plus.concept import Concept
from spasc.learners.plus.context import Context
from spasc.learners.plus.memory import Memory
from spasc.learners.plus.neighbours import Neighbours
from spasc.learners.plus.pool import Pool
from spasc.learners.plus.rota import Rota
from spasc.learners.plus.scaler import Scaler
from spasc.learners.plus.stack import Stack
from spasc.learners.plus.tracker import Tracker


class HeldLabel(Struct):
    """A labelled event that waits until it is clear which concept it belongs to."""

    values: Vector[np.float32]
    terms: Vector[np.uint32]
    counts: Vector[np.float32]
    number: int
    label: int


class Ensemble(Struct):
    """What a stream gets once it has had enough labels to make use of it."""

    stack: Stack
    rota: Rota
    context: Context
    pool: Pool
    memory: Memory
    neighbours: Neighbours
    tracker: Tracker
    held: list[HeldLabel]
    switched_at: int  # the stream's events at the last drift
    easy_labels: int


class Model(Struct):
    scaler: Scaler
    concept: Concept  # the active one
    ensemble: list[Ensemble]  # none or one
