"""Small sums that every part needs, written so that they vectorise."""

import math

import numpy as np
from numpy.typing import NDArray

from spasc.compiled import inlined, kernel, trees
from spasc.compiled.raw import address_of

Floats = NDArray[np.float32]
f32 = np.float32

LANES = 16  # float32 numbers in the widest vector register
_MOST_PREFETCHED_BYTES = 8192  # further on, the processor has noticed by itself


@inlined
def padded(length: int) -> int:
    return (length + LANES - 1) // LANES * LANES


@inlined
def prefetch_all(numbers: Floats) -> None:
    """With many streams, waiting for memory costs more than the sums, unless the waits overlap."""
    trees.prefetch_bytes(address_of(numbers), min(4 * numbers.size, _MOST_PREFETCHED_BYTES))


@inlined
def clip(value: np.float32, limit: np.float32) -> np.float32:
    value = value if value < limit else limit
    return value if value > -limit else -limit


@inlined
def fill(target: Floats, length: int, value: float) -> None:
    for i in range(length):
        target[i] = value


@inlined
def copy(target: Floats, source: Floats, length: int) -> None:
    for i in range(length):
        target[i] = source[i]


@inlined
def dot(first: Floats, second: Floats, length: int) -> float:
    total = f32(0)
    for i in range(length):
        total += first[i] * second[i]
    return float(total)


@inlined
def add_scaled(target: Floats, source: Floats, length: int, factor: float) -> None:
    for i in range(length):
        target[i] += f32(factor) * source[i]


@inlined
def largest(values: Floats, length: int) -> float:
    best = values[0]
    for i in range(length):
        best = values[i] if values[i] > best else best
    return float(best)


@inlined
def softmax(scores: Floats, classes: int) -> None:
    """Turn scores into probabilities, in place. None of them is zero."""
    top, total = f32(largest(scores, classes)), f32(0)
    for label in range(classes):
        gap = scores[label] - top
        scores[label] = math.exp(gap) if gap > -16 else f32(1e-7)
        total += scores[label]
    for label in range(classes):
        scores[label] /= total


@kernel
def votes_to_scores(votes: Floats, classes: int) -> None:
    """Turn votes into smoothed log-probabilities, in place. No vote at all scores 0."""
    total = 1e-9
    for label in range(classes):
        total += votes[label]
    smoothing = f32(0.02 * total / math.sqrt(classes))
    for label in range(classes):
        votes[label] = math.log(f32(1) + votes[label] / smoothing) if votes[label] > 0 else 0


@inlined
def scramble(number: int) -> int:
    """A well-mixed 31-bit hash: the learner's only source of chance."""
    number = (number * 0x2545F491 + 0x3C6EF372) & 0x7FFFFFFF
    number = ((number ^ (number >> 15)) * 0x2C1B3C6D) & 0x7FFFFFFF
    number = ((number ^ (number >> 13)) * 0x297A2D39) & 0x7FFFFFFF
    return number ^ (number >> 16)
