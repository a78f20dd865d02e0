"""The raw data classifier (RDC), which tells a window's concept from its mean alone.

It is Gaussian naive Bayes with one wide variance for all concepts and columns. Equation 17
multiplies its answer by the window's size, so with a variance estimated from a concept's few
windows it would overrule every label.
"""

import math

import numpy as np
from numpy.typing import NDArray

from spasc.compiled import kernel, resize
from spasc.learners.geometry import squared_distance
from spasc.learners.spasc.model import Concept, Pool, Spread, Workspace
from spasc.learners.window import Batch

BREADTH = 10  # times the variance of the stream's most varied column
_LEAST_VARIANCE = 1e-30


@kernel
def summarise(spread: Spread, batch: Batch, work: Workspace) -> None:
    """Reduce the batch to its mean (procedure 4, line 1), and add it to the spread."""
    rows, width = batch.points.shape
    resize(work, "batch_mean", width)
    resize(work, "batch_squares", width)
    mean, squares = work.batch_mean, work.batch_squares
    for column in range(width):
        mean[column] = squares[column] = 0
    for row in range(rows):
        point, share = batch.points[row], np.float32(1 / (row + 1))
        for column in range(width):
            gap = point[column] - mean[column]
            mean[column] += share * gap
            squares[column] += gap * (point[column] - mean[column])
    spread.rows += rows
    newest = rows / spread.rows
    for column in range(width):
        gap = mean[column] - spread.mean[column]
        older = spread.variance[column] + newest * gap * gap
        spread.variance[column] = (1 - newest) * older + squares[column] / spread.rows
        spread.mean[column] += newest * gap


@kernel
def log_posteriors(pool: Pool, work: Workspace, scores: NDArray[np.float64]) -> None:
    """Procedure 4, line 3. All concepts are equally likely beforehand."""
    variance, top, total = _LEAST_VARIANCE, -np.inf, 0.0
    for column_variance in pool.spread.variance:
        variance = max(variance, BREADTH * column_variance)
    for index in range(len(scores)):
        scores[index] = squared_distance(pool.concepts[index].mean, work.batch_mean) / variance / -2
        top = max(top, scores[index])
    for score in scores:
        total += math.exp(score - top)
    for index in range(len(scores)):
        scores[index] -= top + math.log(total)


@kernel
def learn(concept: Concept, work: Workspace) -> None:
    """Procedure 4, line 7."""
    resize(concept, "mean", len(work.batch_mean))
    concept.windows += 1
    for column in range(len(concept.mean)):
        concept.mean[column] += (work.batch_mean[column] - concept.mean[column]) / concept.windows
