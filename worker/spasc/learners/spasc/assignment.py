"""Finds the concept that a window belongs to (sections 3.2.1 and 3.2.2)."""

import math

import numpy as np

from spasc.compiled import kernel, resize
from spasc.learners.spasc.clusters import error_rate, log_likelihood
from spasc.learners.spasc.model import Pool, Profile, Workspace
from spasc.learners.window import Batch

LOG_LIKELY = math.log(0.65)  # theta 1 is this for each row and each label
ACCURATE = 0.95  # theta 2
_LEAST_VARIANCE = 1e-12


@kernel
def assign_batch(pool: Pool, batch: Batch, work: Workspace) -> tuple[int, bool]:
    """The most similar concept, and whether it is similar enough."""
    resize(work, "similarities", len(pool.concepts))
    similarities = work.similarities
    if work.bayesian:
        _bayesian_similarities(pool, batch, work)
        threshold = (len(batch.labels) + batch.labelled) * LOG_LIKELY
    else:
        for index in range(len(similarities)):
            clusters = pool.concepts[index].clusters
            similarities[index] = 1 - error_rate(clusters, batch) if batch.labelled else 0
        threshold = ACCURATE
    best = pool.current
    for index in range(len(similarities)):
        if similarities[index] > similarities[best]:
            best = index
    return best, bool(similarities[best] > threshold)


@kernel
def _bayesian_similarities(pool: Pool, batch: Batch, work: Workspace) -> None:
    """Equation 17."""
    scores, top, total = work.similarities, -np.inf, 0.0
    for index in range(len(scores)):
        scores[index] = _log_density(pool.concepts[index].profile, work)
        top = max(top, scores[index])
    for score in scores:
        total += math.exp(score - top)
    for index in range(len(scores)):
        scores[index] = len(batch.labels) * (scores[index] - top - math.log(total))
        scores[index] += log_likelihood(pool.concepts[index].clusters, batch)


@kernel
def summarise(batch: Batch, work: Workspace) -> None:
    """Reduce the batch to its mean, for the raw data classifier (RDC).

    The RDC is Gaussian naive Bayes. A concept with one window has no variance yet, so none may be
    less than that of a mean of this many rows.
    """
    rows, width = batch.points.shape
    resize(work, "batch_mean", width)
    resize(work, "variance_floor", width)
    mean, floor = work.batch_mean, work.variance_floor
    for column in range(width):
        mean[column], floor[column] = 0, _LEAST_VARIANCE
    for row in range(rows):
        point = batch.points[row]
        for column in range(width):
            mean[column] += point[column]
    for column in range(width):
        mean[column] /= rows
    for row in range(rows):
        point = batch.points[row]
        for column in range(width):
            gap = (point[column] - mean[column]) / rows
            floor[column] += gap * gap


@kernel
def _log_density(profile: Profile, work: Workspace) -> float:
    total = 0.0
    for column in range(len(work.batch_mean)):
        variance = max(profile.variance[column], work.variance_floor[column])
        gap = work.batch_mean[column] - profile.mean[column]
        total -= (gap * gap / variance + math.log(variance)) / 2
    return total


@kernel
def learn_profile(profile: Profile, work: Workspace) -> None:
    """Procedure 4, line 7."""
    width = len(work.batch_mean)
    resize(profile, "mean", width)
    resize(profile, "variance", width)
    profile.windows += 1
    share = 1 / profile.windows
    for column in range(width):
        gap = work.batch_mean[column] - profile.mean[column]
        profile.mean[column] += share * gap
        profile.variance[column] = (1 - share) * (profile.variance[column] + share * gap * gap)
