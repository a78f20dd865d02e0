"""Points, distances and chance, for the learners that cluster."""

import numpy as np
from numpy.typing import NDArray

from spasc.compiled import inlined, kernel
from spasc.compiled.hashing import finish, mix

Floats = NDArray[np.float32]
Labels = NDArray[np.int16]

NO_LABEL = -1
_LANES = 8


@inlined
def padded(width: int) -> int:
    """Points end in zeros up to this width, so that loops over them are whole vector steps."""
    return (width + _LANES - 1) // _LANES * _LANES


@inlined
def squared_distance(centre: Floats, point: Floats) -> float:
    total = np.float32(0)
    for column in range(len(centre)):
        gap = centre[column] - point[column]
        total += gap * gap
    return float(total)


@kernel
def nearest_labelled(centres: Floats, labels: Labels, point: Floats) -> int:
    """The nearest of the centres that have a label; the first, on a tie."""
    nearest, least = 0, np.inf
    for index in range(len(labels)):
        if labels[index] != NO_LABEL:
            distance = squared_distance(centres[index], point)
            if distance < least:
                nearest, least = index, distance
    return nearest


@inlined
def majority(label_counts: NDArray[np.int64]) -> int:
    """The most frequent label; the first, on a tie."""
    best, most = NO_LABEL, 0
    for label in range(len(label_counts)):
        if label_counts[label] > most:
            best, most = label, label_counts[label]
    return best


@inlined
def draw(seed: int, index: int, limit: int) -> int:
    """The `index`th pseudo-random number of `seed`, from 0 to below `limit`."""
    return finish(mix(mix(seed, 1), index)) % limit
