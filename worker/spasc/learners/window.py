"""A stream's open window: its events and the labels that came meanwhile, as points.

A point has a column for each of the step's values and, once the stream has had a term, a fixed
block of buckets into which terms are folded. A missing value stands at its column's mean in the
last window that had any.
"""

import math

import numpy as np

from spasc.compiled import Int32, Matrix, Struct, Vector, clear, inlined, kernel, resize
from spasc.learners.geometry import NO_LABEL, Floats, padded
from spasc.learners.interface import Step

TERM_BUCKETS = 512
# The squared distance between any two points must stay finite as a float32.
_LARGEST = np.float32(1e15)


class Rows(Struct):
    count: Int32
    points: Matrix[np.float32]  # NaN is missing
    labels: Vector[np.int16]


class Window(Struct):
    width: Int32
    buckets: Int32  # 0 until the stream has had a term
    bucket_start: Int32
    means: Vector[np.float32]  # as wide as the last closed window
    events: Rows
    late: Rows  # labelled events of earlier windows
    late_numbers: Vector[np.int64]


class Batch(Struct):
    """A closed window, with no value missing."""

    points: Matrix[np.float32]
    labels: Vector[np.int16]
    labelled: int
    classes: int
    seed: int
    known_width: int  # of the window before; later columns are new
    totals: Vector[np.float64]
    present: Vector[np.float64]


@inlined
def _bounded(value: np.float32) -> np.float32:
    value = _LARGEST if value > _LARGEST else value
    return -_LARGEST if value < -_LARGEST else value


@kernel
def _encode(window: Window, step: Step, point: Floats, width: int) -> None:
    """Write the first `width` columns of the step's point."""
    values, start, buckets = step.values, window.bucket_start, window.buckets
    leading = min(start if buckets else width, width, len(values))
    for column in range(leading):
        point[column] = _bounded(values[column])
    if buckets == 0 or width <= start:
        return
    for column in range(start + buckets, width):
        point[column] = _bounded(values[column - buckets])
    for column in range(start, start + buckets):
        point[column] = 0
    for index in range(len(step.terms)):
        column = start + step.terms[index] % buckets
        point[column] = _bounded(point[column] + step.counts[index])


@kernel
def locate(window: Window, step: Step, point: Floats) -> None:
    """Write the step's point, in the columns that the last closed window had."""
    means = window.means
    _encode(window, step, point, len(means))
    for column in range(len(means)):
        point[column] = means[column] if math.isnan(point[column]) else point[column]
    for column in range(len(means), len(point)):
        point[column] = 0


@inlined
def point_width(window: Window) -> int:
    return padded(len(window.means))


@inlined
def _is_bucket(window: Window, column: int) -> bool:
    return window.bucket_start <= column < window.bucket_start + window.buckets


@kernel
def _widen_rows(window: Window, rows: Rows, old_width: int) -> None:
    resize(rows, "points", len(rows.labels), window.width)
    for row in range(rows.count):
        for column in range(old_width, window.width):
            rows.points[row, column] = 0 if _is_bucket(window, column) else np.nan


@kernel
def _append(window: Window, rows: Rows, step: Step, label: int, most: int) -> None:
    if len(step.terms) and window.buckets == 0:
        window.buckets, window.bucket_start = TERM_BUCKETS, len(step.values)
    old_width, window.width = window.width, len(step.values) + window.buckets
    if window.width != old_width:
        _widen_rows(window, window.events, old_width)
        _widen_rows(window, window.late, old_width)
    row = rows.count
    if row == len(rows.labels):
        room = max(min(2 * row + 2, most), row + 1)
        resize(rows, "labels", room)
        resize(rows, "points", room, window.width)
    _encode(window, step, rows.points[row], window.width)
    rows.labels[row] = label
    rows.count += 1


@inlined
def add_event(window: Window, step: Step, window_size: int) -> None:
    if not step.frozen and step.number >= step.window_start:
        _append(window, window.events, step, NO_LABEL, window_size)


@kernel
def add_label(window: Window, step: Step, window_size: int) -> int:
    """Join the label to the window. Return the one that it replaces there, if any."""
    rows, row = window.events, step.number - step.window_start
    if row < 0:
        rows, row = window.late, _late_row(window, step)
    if row == rows.count:
        _append(window, rows, step, NO_LABEL, 2 * window_size)
        resize(window, "late_numbers", len(rows.labels))
        window.late_numbers[row] = step.number
    replaced = int(rows.labels[row])
    rows.labels[row] = step.label
    return replaced


@inlined
def _late_row(window: Window, step: Step) -> int:
    if step.corrects != NO_LABEL:
        for row in range(window.late.count):
            if window.late_numbers[row] == step.number:
                return row
    return window.late.count


@kernel
def close(window: Window, step: Step, batch: Batch) -> None:
    """Move the window's rows to `batch`."""
    size = window.events.count + window.late.count
    batch.known_width, batch.classes, batch.labelled = len(window.means), step.classes, 0
    batch.seed = step.window_start
    _update_means(window, batch)
    resize(batch, "labels", size)
    resize(batch, "points", size, point_width(window))
    _move_rows(window, window.events, batch, 0)
    _move_rows(window, window.late, batch, window.events.count)
    clear(window.events)
    clear(window.late)
    resize(window, "late_numbers", 0)


@kernel
def _update_means(window: Window, batch: Batch) -> None:
    resize(window, "means", window.width)
    resize(batch, "totals", window.width)
    resize(batch, "present", window.width)
    totals, present = batch.totals, batch.present
    for column in range(window.width):
        totals[column] = present[column] = 0
    for rows in (window.events, window.late):
        for row in range(rows.count):
            point = rows.points[row]
            for column in range(len(point)):
                missing = math.isnan(point[column])
                totals[column] += 0 if missing else point[column]
                present[column] += 0 if missing else 1
    for column in range(window.width):
        if present[column]:
            window.means[column] = totals[column] / present[column]


@kernel
def _move_rows(window: Window, rows: Rows, batch: Batch, first: int) -> None:
    means = window.means
    for row in range(rows.count):
        source, target = rows.points[row], batch.points[first + row]
        for column in range(len(means)):
            target[column] = means[column] if math.isnan(source[column]) else source[column]
        for column in range(len(means), len(target)):
            target[column] = 0
        batch.labels[first + row] = rows.labels[row]
        batch.labelled += rows.labels[row] != NO_LABEL


@kernel
def fill_new_columns(window: Window, batch: Batch, centre: Floats) -> None:
    """Give a centre that is older than some columns what a missing value has in them."""
    for column in range(batch.known_width, len(window.means)):
        centre[column] = 0 if _is_bucket(window, column) else window.means[column]
