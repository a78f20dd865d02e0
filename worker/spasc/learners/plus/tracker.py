"""A quick, forgetful linear model that also sees curves and trends. For narrow streams only.

Its inputs are the scaled columns, each column's trend (see context.py), and *folds*: the distance
from each of some fixed, random planes.
"""

import math

from spasc.compiled import Struct, clear, inlined, kernel, resize
from spasc.learners.plus.context import TREND_COLUMNS, TREND_STEP
from spasc.learners.plus.inputs import read_columns
from spasc.learners.plus.linear import Linear, learn_linear, make_room
from spasc.learners.plus.memory import Memory, find_rows
from spasc.learners.plus.scaler import Scaler
from spasc.learners.plus.stack import Memo
from spasc.learners.plus.vectors import add_scaled, copy, f32, fill, padded
from spasc.learners.plus.workspace import TRACKER_FOLDS, Workspace

TRACKER_PRIOR = 3.0  # a weight's variance, times the root of the number of columns
TRACKER_FORGETTING = 0.001
FOLD_SIZE = 0.6
FEWEST_FOLDS = 24
REFIT_ROWS = 128


class Tracker(Struct):
    linear: Linear
    width: int  # the columns that it was fitted to


@kernel
def read_tracker_inputs(width: int, trends: Memo, work: Workspace) -> None:
    """Extend `work.inputs`. `trends` is empty where they are unknown."""
    first_fold = 1 + width + (width if width <= TREND_COLUMNS else 0)
    resize(work, "tracker_inputs", max(padded(first_fold + FEWEST_FOLDS), TRACKER_FOLDS))
    inputs = work.tracker_inputs
    fill(inputs, len(inputs), 0.0)
    copy(inputs, work.inputs, 1 + width)
    for column in range(len(trends) if width <= TREND_COLUMNS else 0):
        inputs[1 + width + column] = (trends[column] - 128.0) * TREND_STEP
    folds, per_column = work.scores, 1 / math.sqrt(max(width, 1))
    fill(folds, TRACKER_FOLDS, 0.0)
    add_scaled(folds, work.directions[0], TRACKER_FOLDS, 0.7)
    for i in range(1, 1 + width):
        add_scaled(folds, work.directions[i], TRACKER_FOLDS, inputs[i] * per_column)
    for fold in range(len(inputs) - first_fold):
        inputs[first_fold + fold] = f32(FOLD_SIZE) * (abs(folds[fold]) - f32(1))


@inlined
def learn_tracker(tracker: Tracker, label: int, classes: int, work: Workspace) -> None:
    make_room(tracker.linear, len(work.tracker_inputs), classes, True)
    prior = TRACKER_PRIOR / math.sqrt(tracker.width)
    learn_linear(tracker.linear, work.tracker_inputs, label, prior, TRACKER_FORGETTING, work)


@kernel
def refit_tracker(
    tracker: Tracker, memory: Memory, scaler: Scaler, concept: int, classes: int, work: Workspace
) -> None:
    """Start again from a concept's remembered events. This overwrites `work.inputs`."""
    clear(tracker)
    width = tracker.width = len(memory.values)
    resize(work, "recalled", width)
    for i in range(find_rows(memory, concept, REFIT_ROWS, work)):
        row = work.rows[i]
        for column in range(width):
            work.recalled[column] = memory.values[column, row]
        read_columns(scaler, work.recalled, work)
        read_tracker_inputs(width, work.memo[:0], work)
        learn_tracker(tracker, int(memory.labels[row]), classes, work)
