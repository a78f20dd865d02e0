"""Bayesian softmax regression, learnt one label at a time by assumed-density filtering.

All classes share one covariance. It is stored as what the labels have *explained* of a prior of
1, so that a new column, which starts as zeros, starts with the whole prior.
"""

import math

import numpy as np

from spasc.compiled import Float32, Matrix, Struct, inlined, kernel, resize
from spasc.learners.plus.vectors import Floats, add_scaled, dot, f32, fill, softmax
from spasc.learners.plus.workspace import Workspace

CORRELATED_INPUTS = 96  # the most that get a full covariance, whose cost is their square
WRONG_LABELS = 0.02  # the share of each class's labels that is taken to be noise


class Linear(Struct):
    weights: Matrix[np.float32]  # by class and input
    explained: Matrix[np.float32]  # square, or one row that holds only the diagonal
    caution: Float32  # how far uncertainty has lately flattened the scores


@kernel
def score_linear(linear: Linear, inputs: Floats, classes: int, scores: Floats) -> None:
    fill(scores, classes, 0.0)
    for label in range(len(linear.weights)):
        scores[label] = linear.caution * dot(linear.weights[label], inputs, linear.weights.shape[1])


@kernel
def make_room(linear: Linear, inputs: int, classes: int, correlated: bool) -> None:
    resize(linear, "weights", classes, inputs)
    was_diagonal = len(linear.explained) == 1
    if correlated and inputs <= CORRELATED_INPUTS:
        resize(linear, "explained", inputs, inputs)
        for i in range(1, inputs if was_diagonal else 0):
            linear.explained[i, i], linear.explained[0, i] = linear.explained[0, i], 0
    else:
        for i in range(len(linear.explained)):
            linear.explained[0, i] = linear.explained[i, i]
        resize(linear, "explained", 1, inputs)


@kernel
def learn_linear(
    linear: Linear, inputs: Floats, label: int, prior: float, forgetting: float, work: Workspace
) -> None:
    """`prior` is each weight's variance, and `forgetting` the share of it that a label restores."""
    classes, width = linear.weights.shape
    if len(work.gains) < width:
        resize(work, "gains", width)
    gains, errors = work.gains, work.scores
    _find_gains(linear.explained, inputs, gains)
    variance = prior * max(dot(gains, inputs, width), 0.0)
    for other in range(classes):
        errors[other] = dot(linear.weights[other], inputs, width)
    caution, certainty = find_errors(classes, label, variance, work)
    # A foregone label, as most are where one class is rare, is no reason to forget.
    forgetting *= min(abs(errors[label]) * 10, 1.0)
    linear.caution += (caution - linear.caution) * (0.1 if linear.caution else 1.0)
    for other in range(classes):
        if abs(errors[other]) > 1e-4:
            add_scaled(linear.weights[other], gains, width, prior * errors[other])
    _explain(linear.explained, gains, f32(prior * certainty), f32(1 - forgetting))


@kernel
def find_errors(classes: int, label: int, variance: float, work: Workspace) -> tuple[float, float]:
    """Replace each of `work.scores`, which have this variance, by the step that the label asks.

    Return the factor by which the variance flattens the scores, and the precision gained.
    """
    scores = work.scores
    caution = 1 / math.sqrt(1 + math.pi / 4 * variance)
    for other in range(classes):
        scores[other] *= caution
    softmax(scores, classes)
    impurity = max(1 - dot(scores, scores, classes), 0.0)
    curvature = caution**2 * impurity / math.sqrt(classes - 1)
    belief = scores[label] / (scores[label] + WRONG_LABELS * work.class_shares[label])
    scores[label] -= 1
    for other in range(classes):
        scores[other] *= -caution * belief
    return caution, curvature / (1 + curvature * variance / 2)


@inlined
def _find_gains(explained: Floats, inputs: Floats, gains: Floats) -> None:
    """The covariance times the inputs."""
    width = explained.shape[1]
    if len(explained) == 1:
        for i in range(width):
            gains[i] = inputs[i] * (f32(1) - explained[0, i])
    else:
        for i in range(width):
            gains[i] = inputs[i] - dot(explained[i], inputs, width)


@inlined
def _explain(explained: Floats, gains: Floats, certainty: np.float32, kept: np.float32) -> None:
    width = explained.shape[1]
    if len(explained) == 1:
        for i in range(width):
            explained[0, i] = kept * explained[0, i] + certainty * gains[i] * gains[i]
    else:
        for i in range(width):
            row, factor = explained[i], certainty * gains[i]
            for j in range(width):
                row[j] = kept * row[j] + factor * gains[j] + f32(1e-20)  # never denormal
