"""What a stream keeps, and the scratch space that all streams share."""

import math

import numpy as np

from spasc.compiled import Int32, Matrix, Struct, Vector
from spasc.learners.options import LearnerOptions
from spasc.learners.window import Batch, Window

DEFAULT_CLUSTERS = 5


class Clusters(Struct):
    """A cluster-based classifier (section 3.3)."""

    centres: Matrix[np.float32]
    labels: Vector[np.int16]  # each cluster's majority
    sizes: Vector[np.int64]
    label_counts: Matrix[np.int64]


class Concept(Struct):
    log_weight: float
    clusters: Clusters
    # Its part of the raw data classifier.
    windows: int
    mean: Vector[np.float32]  # of its windows' means


class Spread(Struct):
    """Of all the rows that the pool has learnt from."""

    rows: int
    mean: Vector[np.float32]
    variance: Vector[np.float32]


class Pool(Struct):
    concepts: list[Concept]
    current: Int32  # the concept of the last window
    window: Window
    spread: Spread


class Workspace(Struct):
    window: int
    pool_size: int
    clusters: int
    bayesian: bool
    log_beta: float

    point: Vector[np.float32]
    batch: Batch
    # For EM.
    before: Clusters
    members: Vector[np.int32]  # the cluster of each of the batch's rows
    sums: Matrix[np.float64]
    # For the assignment.
    batch_mean: Vector[np.float32]
    batch_squares: Vector[np.float64]
    similarities: Vector[np.float64]


def make_workspace(options: LearnerOptions) -> Workspace:
    return Workspace(
        window=options.window,
        pool_size=options.pool_size,
        clusters=options.clusters or DEFAULT_CLUSTERS,
        bayesian=options.assignment == "bayesian",
        log_beta=math.log(options.beta),
    )
