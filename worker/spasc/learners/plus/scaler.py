"""Puts every column on one scale, learnt from all events, whether labelled or not."""

import math

import numpy as np

from spasc.compiled import Matrix, Struct, inlined, kernel, resize
from spasc.learners.plus.vectors import Floats, clip, f32

MEAN, SPREAD, SEEN, LOW, HIGH = range(5)

HORIZON = 5000  # events that the mean and the spread remember
INPUT_LIMIT = 3.0  # in spreads, for what the classifiers see
UPDATE_LIMIT = 8.0  # in spreads, for what moves the scaler
LARGEST, SMALLEST = 1e37, 1e-30  # beyond these float32 overflows, or gets slow
WILD = 1e4  # a spread this many times a window's whole range came from a wild value


class Scaler(Struct):
    columns: Matrix[np.float32]  # LOW and HIGH are there from the second window


@inlined
def admit_columns(scaler: Scaler, width: int) -> None:
    resize(scaler, "columns", max(len(scaler.columns), LOW), width)


@kernel
def observe(scaler: Scaler, values: Floats) -> None:
    """Move each column's mean and standard deviation, without ever squaring a raw value."""
    admit_columns(scaler, len(values))
    means, spreads, seen = scaler.columns[MEAN], scaler.columns[SPREAD], scaler.columns[SEEN]
    for i in range(len(values)):
        value, mean, spread, count = values[i], means[i], spreads[i], seen[i]
        present = f32(1) if value == value else f32(0)
        count = count + present if count < f32(HORIZON) else count
        rate = present / (count + f32(SMALLEST))
        gap = clip(value, f32(LARGEST)) - mean
        # A column that has not yet varied takes its first gap as the unit.
        varied = f32(1) if spread > f32(SMALLEST) else f32(0)
        unit = spread if spread > f32(SMALLEST) else abs(gap)
        steps = clip(gap / (unit + f32(SMALLEST)), f32(UPDATE_LIMIT))
        seen[i], means[i] = count, mean + rate * steps * unit
        spreads[i] = unit * math.sqrt((f32(1) - rate) * (varied + rate * steps * steps))
    if len(scaler.columns) > LOW:
        lows, highs = scaler.columns[LOW], scaler.columns[HIGH]
        for i in range(len(values)):
            value, low, high = values[i], lows[i], highs[i]
            lows[i] = value if value < low else low
            highs[i] = value if value > high else high


@inlined
def per_spread(spread: np.float32) -> np.float32:
    """The factor that scales a column. It is 0 for a column that has never varied."""
    return f32(1) / spread if spread > f32(SMALLEST) else f32(0)


@kernel
def scale(scaler: Scaler, values: Floats, scaled: Floats) -> None:
    """A missing value becomes 0, the mean."""
    means, spreads = scaler.columns[MEAN], scaler.columns[SPREAD]
    for i in range(len(values)):
        steps = (values[i] - means[i]) * per_spread(spreads[i])
        scaled[i] = clip(steps, f32(INPUT_LIMIT)) if steps == steps else f32(0)


@kernel
def forget_wild_values(scaler: Scaler) -> None:
    """Start a column again if a wild value came before there was a spread to limit it."""
    resize(scaler, "columns", HIGH + 1, scaler.columns.shape[1])
    columns = scaler.columns
    for i in range(columns.shape[1]):
        extent = columns[HIGH, i] - columns[LOW, i]
        if 0 < extent * WILD < columns[SPREAD, i]:
            columns[MEAN, i] = columns[LOW, i] + extent / 2
            columns[SPREAD, i], columns[SEEN, i] = extent / 4, 10
        columns[LOW, i], columns[HIGH, i] = np.inf, -np.inf
