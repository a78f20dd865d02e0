"""Clusters the rows of one node, with no chance involved."""

import numpy as np
from numpy.typing import NDArray

from spasc.compiled import inlined, kernel, resize
from spasc.learners.ccem_pl.model import Workspace
from spasc.learners.geometry import NO_LABEL, Floats, squared_distance
from spasc.learners.window import Batch

Indices = NDArray[np.int32]

MAX_ITERATIONS = 5
_NO_CLUSTER = -1


@kernel
def cluster(batch: Batch, rows: Indices, most: int, work: Workspace) -> int:
    """Set `work.members` and `work.sizes`. Return the number of clusters; some may be empty."""
    count = _seed(batch, rows, most, work)
    for _ in range(MAX_ITERATIONS):
        moved = False
        for row in rows:
            nearest = _nearest(work.centres, count, batch.points[row])
            moved |= nearest != work.members[row]
            work.members[row] = nearest
        if not moved:
            break
        _recentre(batch, rows, count, work)
    return count


@kernel
def _seed(batch: Batch, rows: Indices, most: int, work: Workspace) -> int:
    """Start from each class's mean. Short of two, from the mean and the row farthest from it."""
    count, clusters = 0, work.label_clusters
    for label in range(batch.classes):
        clusters[label] = _NO_CLUSTER
    for row in rows:
        label = batch.labels[row]
        if label != NO_LABEL and clusters[label] == _NO_CLUSTER and count < most:
            clusters[label] = count
            count += 1
        work.members[row] = _NO_CLUSTER if label == NO_LABEL else clusters[label]
    if count == 0:
        for row in rows:
            work.members[row] = 0
    _recentre(batch, rows, max(count, 1), work)
    if count < 2:
        farthest = batch.points[_farthest(batch, rows, work.centres[0])]
        for column in range(len(farthest)):
            work.centres[1, column] = farthest[column]
    for row in rows:
        work.members[row] = _NO_CLUSTER
    return max(count, 2)


@kernel
def prepare(batch: Batch, work: Workspace) -> None:
    rows, width = batch.points.shape
    resize(work, "centres", max(batch.classes, 2), width)
    resize(work, "sizes", max(batch.classes, 2))
    resize(work, "label_clusters", batch.classes)
    resize(work, "members", rows)


@inlined
def _nearest(centres: Floats, count: int, point: Floats) -> int:
    nearest, least = 0, np.inf
    for index in range(count):
        distance = squared_distance(centres[index], point)
        if distance < least:
            nearest, least = index, distance
    return nearest


@inlined
def _farthest(batch: Batch, rows: Indices, centre: Floats) -> int:
    farthest, most = rows[0], 0.0
    for row in rows:
        distance = squared_distance(centre, batch.points[row])
        if distance > most:
            farthest, most = row, distance
    return int(farthest)


@kernel
def _recentre(batch: Batch, rows: Indices, count: int, work: Workspace) -> None:
    """An empty cluster keeps its centre."""
    sizes = work.sizes
    for index in range(count):
        sizes[index] = 0
    for row in rows:
        index = work.members[row]
        if index != _NO_CLUSTER:
            sizes[index] += 1
            add_to_mean(work.centres[index], batch.points[row], int(sizes[index]))


@inlined
def add_to_mean(mean: Floats, point: Floats, count: int) -> None:
    """Take in the `count`th point. The first replaces what was there."""
    share, kept = np.float32(1 / count), np.float32(count > 1)
    for column in range(len(mean)):
        old = kept * mean[column]
        mean[column] = old + share * (point[column] - old)
