"""Nearest neighbours among the remembered events, by a distance that learns which columns count."""

import math

import numpy as np

from spasc.compiled import Struct, Vector, inlined, kernel, resize
from spasc.learners.plus.memory import Memory, age
from spasc.learners.plus.scaler import SPREAD, Scaler, per_spread
from spasc.learners.plus.vectors import Floats, f32, fill, votes_to_scores
from spasc.learners.plus.workspace import Workspace

FARTHEST = 4.0  # in spreads: the most that one column, or a missing value, adds to a distance
AGEING = 0.5  # a row as old as the memory is long seems this much farther off
FOREIGN = 2.0  # and a row of another concept this many times as far
RELEVANCE_RATE = 0.02


class Neighbours(Struct):
    relevance: Vector[np.float32]  # of each column, less 1; the mean is 0


@kernel
def score_neighbours(memory: Memory, distances: Floats, classes: int, scores: Floats) -> None:
    """Each row votes with the eighth power of its closeness, relative to the nearest."""
    nearest = f32(np.inf)
    for row in range(memory.rows):
        nearest = distances[row] if distances[row] < nearest else nearest
    fill(scores, classes, 0.0)
    for row in range(memory.rows):
        if distances[row] < f32(2.5) * nearest:
            scores[memory.labels[row]] += (nearest / distances[row]) ** 8
    votes_to_scores(scores, classes)


@kernel
def learn_relevance(
    neighbours: Neighbours,
    memory: Memory,
    scaler: Scaler,
    values: Floats,
    label: int,
    work: Workspace,
) -> None:
    """Favour the columns in which the nearest row of this class beats the nearest of another."""
    resize(neighbours, "relevance", len(memory.values))
    friend, foe, to_friend, to_foe = -1, -1, f32(np.inf), f32(np.inf)
    for row in range(memory.rows):
        if memory.labels[row] == label and work.distances[row] < to_friend:
            friend, to_friend = row, work.distances[row]
        elif memory.labels[row] != label and work.distances[row] < to_foe:
            foe, to_foe = row, work.distances[row]
    if friend < 0 or foe < 0:
        return
    # Close calls teach the most.
    rate = RELEVANCE_RATE * math.exp(-((2.5 * (to_foe - to_friend) / (to_foe + to_friend)) ** 2))
    relevance, width, total = neighbours.relevance, len(memory.values), 0.0
    for column in range(width):
        unit, known = per_spread(scaler.columns[SPREAD, column]), memory.values[column]
        lead = _gap(known[foe], values[column], unit) / to_foe
        lead -= _gap(known[friend], values[column], unit) / to_friend
        if values[column] == values[column]:
            relevance[column] += (1 + relevance[column]) * rate * min(max(lead * width, -3), 3)
        total += 1 + relevance[column]
    for column in range(width):
        relevance[column] = 0.998 * ((1 + relevance[column]) * width / total - 1)


@inlined
def _gap(first: np.float32, second: np.float32, unit: np.float32) -> np.float32:
    gap = abs(first - second) * unit
    return gap if gap < f32(FARTHEST) else f32(FARTHEST)


@kernel
def measure_distances(
    neighbours: Neighbours,
    memory: Memory,
    scaler: Scaler,
    values: Floats,
    concept: int,
    work: Workspace,
) -> None:
    """Put the Manhattan distance to each row in `work.distances`."""
    width, allocated = len(neighbours.relevance), len(memory.stamps)
    if len(work.distances) < allocated:
        resize(work, "distances", allocated)
    distances = work.distances
    fill(distances, allocated, 1e-3)
    for column in range(width):
        value, unit = values[column], per_spread(scaler.columns[SPREAD, column])
        if value == value and unit > 0:
            known, weight = memory.values[column], f32(1) + neighbours.relevance[column]
            for row in range(allocated):
                distances[row] += weight * _gap(known[row], value, unit)
    per_row, concepts = f32(1 / len(memory.stamps)) if allocated else f32(0), memory.concepts
    for row in range(memory.rows):
        staleness = math.sqrt(min(f32(age(memory, row)) * per_row, f32(1)))
        foreign = f32(1) if concepts[row] == concept else f32(FOREIGN)
        distances[row] *= foreign + f32(AGEING) * staleness
