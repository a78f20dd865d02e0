"""The cluster-based classifier: built and updated by EM that keeps its clusters pure."""

import math

import numpy as np

from spasc.compiled import assign, inlined, kernel, resize
from spasc.learners.geometry import (
    NO_LABEL,
    Floats,
    draw,
    majority,
    nearest_labelled,
    squared_distance,
)
from spasc.learners.spasc.model import Clusters, Workspace
from spasc.learners.window import Batch

MAX_ITERATIONS = 10
SMOOTHING = 0.1  # labels' worth, shared by the classes


@inlined
def nearest(clusters: Clusters, point: Floats) -> int:
    return nearest_labelled(clusters.centres, clusters.labels, point)


@inlined
def classify(clusters: Clusters, point: Floats) -> int:
    """Section 3.3.4."""
    return int(clusters.labels[nearest(clusters, point)])


@inlined
def posterior(clusters: Clusters, cluster: int, label: int, classes: int) -> float:
    """The label's smoothed share of the cluster (section 3.3.4)."""
    counts, total = clusters.label_counts[cluster], SMOOTHING
    for count in counts:
        total += count
    return float((counts[label] if label < len(counts) else 0) + SMOOTHING / classes) / total


@kernel
def error_rate(clusters: Clusters, batch: Batch) -> float:
    wrong = 0
    for row in range(len(batch.labels)):
        if batch.labels[row] != NO_LABEL:
            wrong += classify(clusters, batch.points[row]) != batch.labels[row]
    return wrong / batch.labelled


@kernel
def log_likelihood(clusters: Clusters, batch: Batch) -> float:
    """Of the batch's labels, given their points (equation 11)."""
    total = 0.0
    for row in range(len(batch.labels)):
        if batch.labels[row] != NO_LABEL:
            cluster = nearest(clusters, batch.points[row])
            total += math.log(posterior(clusters, cluster, int(batch.labels[row]), batch.classes))
    return total


@kernel
def build(clusters: Clusters, batch: Batch, work: Workspace) -> None:
    """Section 3.3.2. The rows are first shuffled, and dealt to the clusters."""
    rows, width = batch.points.shape
    count = min(work.clusters, rows)
    resize(clusters, "centres", count, width)
    resize(clusters, "labels", count)
    resize(clusters, "sizes", count)
    _begin(clusters, batch, work)
    members = work.members
    for row in range(rows):
        other = draw(batch.seed, row, row + 1)
        members[row] = members[other]
        members[other] = row % count
    _maximise(clusters, batch, work)
    _iterate(clusters, batch, work)


@kernel
def update(clusters: Clusters, batch: Batch, work: Workspace) -> None:
    """Section 3.3.3. The rows of earlier batches stay in their clusters."""
    _begin(clusters, batch, work)
    _iterate(clusters, batch, work)


@kernel
def _begin(clusters: Clusters, batch: Batch, work: Workspace) -> None:
    count, width = clusters.centres.shape
    resize(clusters, "label_counts", count, batch.classes)
    assign(work.before, clusters)
    resize(work, "sums", count, width)
    resize(work, "members", len(batch.labels))
    for row in range(len(batch.labels)):
        work.members[row] = -1


@kernel
def _iterate(clusters: Clusters, batch: Batch, work: Workspace) -> None:
    for _ in range(MAX_ITERATIONS):
        moved = False
        for row in range(len(batch.labels)):
            cluster = _expected_cluster(clusters, batch.points[row], int(batch.labels[row]))
            moved |= cluster != work.members[row]
            work.members[row] = cluster
        if not moved:
            return
        _maximise(clusters, batch, work)


@inlined
def _expected_cluster(clusters: Clusters, point: Floats, label: int) -> int:
    """The nearest cluster (equation 25), among those of the point's label if any (35)."""
    labels, constrained = clusters.labels, False
    if label != NO_LABEL:
        for cluster in range(len(labels)):
            constrained |= labels[cluster] == label
    best, least = 0, np.inf
    for cluster in range(len(labels)):
        if not constrained or labels[cluster] == label:
            distance = squared_distance(clusters.centres[cluster], point)
            if distance < least:
                best, least = cluster, distance
    return best


@kernel
def _maximise(clusters: Clusters, batch: Batch, work: Workspace) -> None:
    """Equation 41, over the earlier rows and the batch's. An empty cluster keeps its centre."""
    before, sums, sizes, counts = work.before, work.sums, clusters.sizes, clusters.label_counts
    count, width = sums.shape
    for cluster in range(count):
        size, centre, total = before.sizes[cluster], before.centres[cluster], sums[cluster]
        sizes[cluster] = size
        for column in range(width):
            total[column] = size * centre[column]
        for label in range(batch.classes):
            counts[cluster, label] = before.label_counts[cluster, label]
    for row in range(len(batch.labels)):
        cluster, point = work.members[row], batch.points[row]
        total = sums[cluster]
        sizes[cluster] += 1
        for column in range(width):
            total[column] += point[column]
        if batch.labels[row] != NO_LABEL:
            counts[cluster, batch.labels[row]] += 1
    for cluster in range(count):
        clusters.labels[cluster] = majority(counts[cluster])
        size, centre, total = sizes[cluster], clusters.centres[cluster], sums[cluster]
        if size:
            for column in range(width):
                centre[column] = total[column] / size
