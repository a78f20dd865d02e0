"""Puts every column on one scale, learnt from all events, whether labelled or not."""

import math

import numpy as np

from spasc.compiled import Matrix, Struct, inlined, kernel, resize
from spasc.learners.plus.vectors import Floats, clip, f32

MEAN, SPREAD, SEEN, LOW, HIGH = range(5)

HORIZON = 5000.0  # events that the mean and the spread remember
INPUT_LIMIT = 3.0  # in spreads, for what the classifiers see
UPDATE_LIMIT = 8.0  # in spreads, for what moves the scaler
LARGEST, SMALLEST = 1e37, 1e-30  # beyond these float32 overflows, or gets slow
WILD = 1e4  # a spread this many times a window's whole range came from a wild value


class Scaler(Struct):
    columns: Matrix[np.float32]  # LOW and HIGH are there from the second window


@kernel
def observe(scaler: Scaler, values: Floats) -> None:
    """Move each column's mean and standard deviation, without ever squaring a raw value."""
    resize(scaler, "columns", max(len(scaler.columns), LOW), len(values))
    means, spreads, seen = scaler.columns[MEAN], scaler.columns[SPREAD], scaler.columns[SEEN]
    for i in range(len(values)):
        present = f32(values[i] == values[i])
        seen[i] = min(seen[i] + present, f32(HORIZON))
        rate = present / max(seen[i], f32(1))
        gap = clip(values[i], f32(LARGEST)) - means[i]
        varied = spreads[i] > f32(SMALLEST)
        unit = spreads[i] if varied else abs(gap) + f32(SMALLEST)
        steps = clip(gap / unit, f32(UPDATE_LIMIT))
        means[i] += rate * steps * unit if varied else rate * gap
        spreads[i] = unit * math.sqrt((f32(1) - rate) * (f32(varied) + rate * steps * steps))
    if len(scaler.columns) > LOW:
        lows, highs = scaler.columns[LOW], scaler.columns[HIGH]
        for i in range(len(values)):
            lows[i] = values[i] if values[i] < lows[i] else lows[i]
            highs[i] = values[i] if values[i] > highs[i] else highs[i]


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
