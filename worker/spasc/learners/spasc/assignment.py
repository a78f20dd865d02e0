"""Finds the concept that a window belongs to (sections 3.2.1 and 3.2.2)."""

import math

from spasc.compiled import kernel, resize
from spasc.learners.spasc import rdc
from spasc.learners.spasc.clusters import error_rate, log_likelihood
from spasc.learners.spasc.model import Pool, Workspace
from spasc.learners.window import Batch

LOG_LIKELY = math.log(0.65)  # theta 1 is this for each row and each label
ACCURATE = 0.95  # theta 2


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
    scores = work.similarities
    rdc.log_posteriors(pool, work, scores)
    for index in range(len(scores)):
        scores[index] *= len(batch.labels)
        scores[index] += log_likelihood(pool.concepts[index].clusters, batch)
