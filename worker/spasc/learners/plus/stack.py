"""Weighs the parts' opinions, and learns the weights from what they said at prediction time.

The weights follow a Kalman filter on the log-loss. What the parts said waits with the event in a
*memo*, which tells only three outcomes apart, so its size does not depend on the classes: the
leading class, the runner-up, and all the rest.
"""

import math
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from spasc.compiled import Fixed, Float32, Matrix, Struct, Vector, inlined, kernel, resize
from spasc.learners.plus.vectors import Floats, add_scaled, clip, dot, f32, fill, largest, softmax
from spasc.learners.plus.workspace import BAYES, CLASSIFIERS, LINEAR, PARTS, WORDS, Workspace

Memo = NDArray[np.uint8]

# The memo's bytes: two classes, the entropy among the rest, then each part's score for the
# runner-up and for the rest, less its score for the leader.
LEADER, RUNNER_UP, REST_ENTROPY, RUNNER_UP_SCORES = range(4)
REST_SCORES = RUNNER_UP_SCORES + PARTS
MEMO_BYTES = REST_SCORES + PARTS
NO_REST = 255
ZERO = 128
STEPS = 12  # in one unit of score

DEEPEST = 8.0  # how far below its favourite a part may put a class
WEIGHT_VARIANCE = 0.1  # before any label, of a classifier's weight
CONTEXT_VARIANCE = 0.05  # and of the others'
WEIGHT_FORGETTING = 0.001  # the share of that which each label restores
FIRST_NOISE = 0.03
LEAST_NOISE = 0.0003
NOISE_RATE = 0.01
# Of the linear part, word regression and naive Bayes, which needs the fewest labels on text.
FIRST_WEIGHTS = (0.8, 0.3, 0.5)
FIRST_WEIGHTS_ON_TEXT = (0.2, 0.1, 1.75)
LEAST_CURVATURE = 0.05  # keeps one great surprise from throwing the weights far


class Stack(Struct):
    weights: Annotated[Vector[np.float32], Fixed(PARTS)]
    covariance: Matrix[np.float32]
    # The share of labels that follow the base rates, whatever the parts say. If it starts at 0,
    # it stays there.
    noise: Float32


@inlined
def _prior_variance(part: int) -> float:
    return WEIGHT_VARIANCE if part < CLASSIFIERS else CONTEXT_VARIANCE


@inlined
def set_first_weights(weights: Floats, wordy: bool) -> None:
    fill(weights, PARTS, 0.0)
    first = FIRST_WEIGHTS_ON_TEXT if wordy else FIRST_WEIGHTS
    weights[LINEAR], weights[WORDS], weights[BAYES] = first


@kernel
def start_stack(stack: Stack, wordy: bool) -> None:
    set_first_weights(stack.weights, wordy)
    resize(stack, "covariance", PARTS, PARTS)
    for part in range(PARTS):
        stack.covariance[part, part] = _prior_variance(part)


@kernel
def combine(weights: Floats, opinions: Floats, parts: int, classes: int, out: Floats) -> None:
    """Write the probabilities that the opinions give. `parts` has a bit for each that speaks."""
    if classes == 2:  # as a constant, which lets the compiler do away with the loops
        _combine(weights, opinions, parts, 2, out)
    else:
        _combine(weights, opinions, parts, classes, out)


@inlined
def _combine(weights: Floats, opinions: Floats, parts: int, classes: int, out: Floats) -> None:
    fill(out, classes, 0.0)
    for part in range(PARTS):
        if parts >> part & 1:
            scores, weight = opinions[part], weights[part]
            floor = f32(largest(scores, classes) - DEEPEST)
            for label in range(classes):
                scores[label] = scores[label] if scores[label] > floor else floor
                out[label] += weight * scores[label]
    softmax(out, classes)


@kernel
def write_memo(
    opinions: Floats, parts: int, probabilities: Floats, classes: int, memo: Memo, work: Workspace
) -> None:
    leader, runner_up = _top_two(probabilities, classes)
    memo[LEADER], memo[RUNNER_UP], memo[REST_ENTROPY] = leader, runner_up, NO_REST
    shares = work.rival_scores
    if classes > 2:
        memo[REST_ENTROPY] = int(STEPS * _share_rest(probabilities, classes, memo, shares) + 0.5)
    for part in range(PARTS):
        memo[RUNNER_UP_SCORES + part] = memo[REST_SCORES + part] = ZERO
        if parts >> part & 1:
            lead = opinions[part, leader]
            memo[RUNNER_UP_SCORES + part] = _pack(opinions[part, runner_up] - lead)
            if classes > 2:
                memo[REST_SCORES + part] = _pack(dot(opinions[part], shares, classes) - lead)


@inlined
def _pack(score: float) -> int:
    return int(clip(f32(score * STEPS), f32(127)) + ZERO + 0.5)


@inlined
def _unpack(byte: int) -> float:
    return (float(byte) - ZERO) / STEPS


@inlined
def _top_two(probabilities: Floats, classes: int) -> tuple[int, int]:
    first, second = (0, 1) if probabilities[0] >= probabilities[1] else (1, 0)
    for label in range(2, classes):
        if probabilities[label] > probabilities[first]:
            first, second = label, first
        elif probabilities[label] > probabilities[second]:
            second = label
    return first, second


@inlined
def _share_rest(probabilities: Floats, classes: int, memo: Memo, shares: Floats) -> float:
    """Find each class's share of the rest, and return their (collision) entropy."""
    total = f32(0)
    for label in range(classes):
        is_rest = label != memo[LEADER] and label != memo[RUNNER_UP]
        shares[label] = probabilities[label] if is_rest else f32(0)
        total += shares[label]
    for label in range(classes):
        shares[label] /= total
    return -math.log(dot(shares, shares, classes))


@inlined
def spoke(memo: Memo, part: int) -> bool:
    return bool(memo[RUNNER_UP_SCORES + part] != ZERO or memo[REST_SCORES + part] != ZERO)


@kernel
def assess(stack: Stack, memo: Memo, label: int, contrast: Floats) -> float:
    """The probability of the label's outcome, or 0 if its class was unknown to the memo.

    `contrast` gets each part's score for that outcome, less its mean score for the other two.
    """
    second_score, rest_score = 0.0, memo[REST_ENTROPY] / STEPS
    for part in range(PARTS):
        second_score += stack.weights[part] * _unpack(memo[RUNNER_UP_SCORES + part])
        rest_score += stack.weights[part] * _unpack(memo[REST_SCORES + part])
    second = math.exp(min(max(second_score, -30.0), 30.0))
    rest = 0.0 if memo[REST_ENTROPY] == NO_REST else math.exp(min(max(rest_score, -30.0), 30.0))
    if label == memo[LEADER]:
        odds, of_second, of_rest = 1.0, -second / (second + rest), -rest / (second + rest)
    elif label == memo[RUNNER_UP]:
        odds, of_second, of_rest = second, 1.0, -rest / (1 + rest)
    else:
        odds, of_second, of_rest = rest, -second / (1 + second), 1.0
    for part in range(PARTS):
        contrast[part] = of_second * _unpack(memo[RUNNER_UP_SCORES + part])
        contrast[part] += of_rest * _unpack(memo[REST_SCORES + part])
    return odds / (1 + second + rest)


@kernel
def learn_weights(stack: Stack, memo: Memo, label: int, work: Workspace) -> None:
    contrast, shift, covariance = work.contrast, work.shift, stack.covariance
    right = assess(stack, memo, label, contrast)
    if right == 0:
        return
    for part in range(PARTS):
        shift[part] = dot(covariance[part], contrast, PARTS)
    curvature = (1 - right) * max(right, (1 - right) * LEAST_CURVATURE)
    damping = _believe(stack, memo, label, right, work.class_shares) / (
        1 + curvature * max(dot(shift, contrast, PARTS), 0.0)
    )
    add_scaled(stack.weights, shift, PARTS, (1 - right) * damping)
    forgetting = WEIGHT_FORGETTING * min(10 * (1 - right), 1.0)  # next to none if foregone
    for part in range(PARTS):
        add_scaled(covariance[part], shift, PARTS, -shift[part] * curvature * damping)
        covariance[part, part] += forgetting * (_prior_variance(part) - covariance[part, part])
    for part in range(CLASSIFIERS):
        if stack.weights[part] < 0:
            set_weight(stack, part, 0.0)
    for part in range(CLASSIFIERS):
        stack.weights[part] = max(stack.weights[part], 0)


@inlined
def _believe(stack: Stack, memo: Memo, label: int, right: float, shares: Floats) -> float:
    """The chance that a label is no noise. The share of noise is learnt from that, by EM."""
    if stack.noise == 0:
        return 1.0
    share = shares[label]
    if label != memo[LEADER] and label != memo[RUNNER_UP]:
        share = max(1 - shares[memo[LEADER]] - shares[memo[RUNNER_UP]], share)
    as_noise, as_signal = stack.noise * share, (1 - stack.noise) * right
    belief = as_signal / (as_signal + as_noise)
    stack.noise = max(stack.noise + NOISE_RATE * (1 - belief - stack.noise), LEAST_NOISE)
    return float(belief)


@kernel
def set_weight(stack: Stack, part: int, weight: float) -> None:
    """Set one weight, and let the parts that say much the same make up the difference."""
    change = (weight - stack.weights[part]) / stack.covariance[part, part]
    add_scaled(stack.weights, stack.covariance[part], PARTS, change)


@kernel
def reset_weight(stack: Stack, part: int, weight: float) -> None:
    """Forget what was learnt about one part."""
    for other in range(PARTS):
        stack.covariance[part, other] = stack.covariance[other, part] = 0
    stack.weights[part], stack.covariance[part, part] = weight, _prior_variance(part)


@inlined
def significance(stack: Stack, part: int) -> float:
    """A weight in standard deviations: how surely the part adds to what the others say."""
    return float(stack.weights[part] / math.sqrt(stack.covariance[part, part]))
