"""The options, and the scratch space that all streams share."""

from typing import Annotated

import numpy as np

from spasc.compiled import Fixed, Matrix, Struct, Vector, inlined
from spasc.learners.options import LearnerOptions
from spasc.learners.plus.vectors import scramble

MAX_CLASSES = 256

# The parts that give an opinion, which is a score for each class. The first four belong to a
# concept. The last three need no features, and may have a negative weight.
LINEAR, WORDS, BAYES, FOREST, NEIGHBOURS, TRACKER, BASE_RATE, LAST_LABELS, RUN = range(9)
CONCEPT_PARTS, CLASSIFIERS, PARTS = FOREST + 1, TRACKER + 1, RUN + 1
# What else an ablation can leave out.
TREND, POOL, MIRRORS = range(PARTS, PARTS + 3)

TREES = 8
TRACKER_COLUMNS = 64
TRACKER_FOLDS = 64


class Words(Struct):
    """The table of words.py. It is declared here because the workspace holds a spare."""

    keys: Vector[np.uint32]  # open addressing; the length is a power of two, and 0 is free
    explained: Vector[np.float32]  # of each token's prior, as in `Linear`
    weights: Matrix[np.float32]  # by slot and class
    counts: Matrix[np.float32]  # by slot and class
    totals: Vector[np.float32]  # of the counts, by class
    biases: Vector[np.float32]  # of naive Bayes, by class
    used: int
    labels: int


class Workspace(Struct):
    pool_size: int
    clusters: int  # 0 leaves it to the stream's width
    left_out: int  # a bit for each part; only benchmarks and tests set any
    directions: Matrix[np.float32]  # fixed and random, for the tracker

    # The event in hand.
    inputs: Vector[np.float32]  # a constant, the scaled columns, then zeros
    tracker_inputs: Vector[np.float32]
    tokens: int
    token_keys: Vector[np.uint32]
    token_amounts: Vector[np.float32]

    # By class; the opinions by part and class.
    opinions: Matrix[np.float32]
    rival_opinions: Matrix[np.float32]
    scores: Annotated[Vector[np.float32], Fixed(MAX_CLASSES)]
    rival_scores: Annotated[Vector[np.float32], Fixed(MAX_CLASSES)]
    verdict: Annotated[Vector[np.float32], Fixed(MAX_CLASSES)]
    rival_verdict: Annotated[Vector[np.float32], Fixed(MAX_CLASSES)]
    class_shares: Annotated[Vector[np.float32], Fixed(MAX_CLASSES)]
    products: Annotated[Vector[np.float64], Fixed(MAX_CLASSES)]

    # Each of these serves one part.
    memo: Annotated[Vector[np.uint8], Fixed(32)]
    contrast: Annotated[Vector[np.float32], Fixed(PARTS)]
    shift: Annotated[Vector[np.float32], Fixed(PARTS)]
    leaves: Annotated[Vector[np.int64], Fixed(TREES)]
    running_merits: Vector[np.float32]
    gains: Vector[np.float32]
    recalled: Vector[np.float32]
    distances: Vector[np.float32]
    slots: Vector[np.int32]
    rows: Vector[np.int32]
    spans: Matrix[np.int32]  # of `rows`, by tree node
    spare_words: Words


def make_workspace(options: LearnerOptions) -> Workspace:
    draws = np.asarray(scramble(np.arange((TRACKER_COLUMNS + 1) * TRACKER_FOLDS)))  # type: ignore[arg-type]
    return Workspace(
        pool_size=options.pool_size,
        clusters=options.clusters or 0,
        directions=(draws / 2**30 - 1).reshape(-1, TRACKER_FOLDS) * 3**0.5,
        opinions=np.zeros((PARTS, MAX_CLASSES)),
        rival_opinions=np.zeros((PARTS, MAX_CLASSES)),
    )


@inlined
def uses(work: Workspace, part: int) -> bool:
    return work.left_out >> part & 1 == 0
