"""What a stream keeps, and the scratch space that all streams share."""

import numpy as np

from spasc.compiled import Int32, Matrix, Struct, Vector
from spasc.learners.options import LearnerOptions
from spasc.learners.window import Batch, Window

DEFAULT_LEAVES = 128


class Tree(Struct):
    """The leaves of a cluster tree. Prediction needs no other node."""

    accuracy: float  # on the newest labels
    real: int  # the first leaves hold labelled rows, and the rest are virtual
    centres: Matrix[np.float32]
    labels: Vector[np.int16]


class Ensemble(Struct):
    trees: list[Tree]  # the oldest first
    concept: Int32  # how often every older tree has been discarded at once
    window: Window


class Node(Struct):
    """A run of `Workspace.order`."""

    start: Int32
    end: Int32
    label: Int32
    split: bool


class Workspace(Struct):
    window: int
    most_trees: int
    most_leaves: int
    least_accuracy: float
    rho: float

    point: Vector[np.float32]
    batch: Batch
    # For growing a tree.
    nodes: list[Node]
    order: Vector[np.int32]  # the batch's rows, with those of each node together
    label_counts: Vector[np.int64]
    # For splitting a node.
    centres: Matrix[np.float32]
    sizes: Vector[np.int32]
    members: Vector[np.int32]  # the cluster of each of the batch's rows
    regrouped: Vector[np.int32]
    label_clusters: Vector[np.int32]


def make_workspace(options: LearnerOptions) -> Workspace:
    return Workspace(
        window=options.window,
        most_trees=options.pool_size,
        most_leaves=options.clusters or DEFAULT_LEAVES,
        least_accuracy=options.tree_accuracy,
        rho=options.rho,
    )
