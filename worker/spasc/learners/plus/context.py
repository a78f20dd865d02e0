"""What the stream's recent past says about an event. Most of it comes from unlabelled events."""

import math

import numpy as np

from spasc.compiled import Float32, Struct, Vector, inlined, kernel, resize
from spasc.learners.interface import Step
from spasc.learners.plus.stack import Memo
from spasc.learners.plus.vectors import Floats, clip, f32
from spasc.learners.plus.workspace import BASE_RATE, LAST_LABELS, RUN, Workspace

TREND_COLUMNS = 16  # the most that have trends, since each takes a byte of the memo
TREND_STEP = 1 / 32  # of a spread
TREND_RATE = 0.03  # an event's part in its columns' recent levels
RATE_HORIZON = 2000  # labels
RARE = 0.015  # a share of the labels
FEW = 6  # labels of a rare class, at which the base rates have half the say
LAST_RATE = 0.4  # the newest label's part in the last labels
LAST_FADE = 8  # events after which the last labels count half


class Context(Struct):
    base_rates: Vector[np.float32]  # by class, over many labels
    log_base_rates: Vector[np.float32]
    last_labels: Vector[np.float32]  # the same, over the last few
    belief: Vector[np.float32]  # in the previous event's class: its label, or else its prediction
    previous: Vector[np.float32]  # that event's inputs
    levels: Vector[np.float32]  # each column's mean over the last few dozen events
    usual_jump: Float32  # from one event's inputs to the next
    jumps: int
    labels: int
    first_class_labels: int
    last_labelled: int


@inlined
def admit_classes(context: Context, classes: int) -> None:
    known = len(context.belief)
    resize(context, "base_rates", classes)
    resize(context, "log_base_rates", classes)
    resize(context, "last_labels", classes)
    resize(context, "belief", classes)
    for label in range(known, classes):
        context.log_base_rates[label] = -math.log(2 + 2 * min(context.labels, RATE_HORIZON))


@kernel
def note_label(context: Context, step: Step) -> None:
    context.labels += 1
    context.first_class_labels += step.label == 0
    context.last_labelled = step.number
    rate = 1 / min(context.labels, RATE_HORIZON)
    for label in range(step.classes):
        is_it = 1.0 if label == step.label else 0.0
        # The small addition keeps an absent class's share from becoming a slow, denormal number.
        context.base_rates[label] += rate * (is_it + 1e-9 - context.base_rates[label])
        context.last_labels[label] += LAST_RATE * (is_it + 1e-9 - context.last_labels[label])
        if label == step.label or context.labels < 64 or context.labels % 8 == 0:
            context.log_base_rates[label] = math.log(context.base_rates[label] + rate / 2)
        if step.number == step.events - 1:
            context.belief[label] = is_it


@inlined
def score_labels(context: Context, step: Step, work: Workspace) -> int:
    """Give the opinions that come from labels alone. Return a bit for each."""
    freshness = f32(3 / (1 + abs(step.number - context.last_labelled) / LAST_FADE))
    for label in range(step.classes):
        work.opinions[BASE_RATE, label] = context.log_base_rates[label]
        work.opinions[LAST_LABELS, label] = freshness * context.last_labels[label]
    parts = 1 << BASE_RATE if step.frozen else 1 << BASE_RATE | 1 << LAST_LABELS
    return parts & ~work.left_out


@inlined
def inexperience(context: Context, probabilities: Floats) -> float:
    """How far to fall back on the base rates, where one of two classes is rare and barely seen."""
    fewer = min(context.first_class_labels, context.labels - context.first_class_labels)
    if len(context.base_rates) > 2 or fewer + 1 >= RARE * context.labels:
        return 0.0
    # An event that is plainly of the rare class is still called so.
    common = 0 if fewer < context.first_class_labels else 1
    return FEW / (FEW + fewer) * min(2 * float(probabilities[common]), 1.0)


@inlined
def score_run(context: Context, classes: int, work: Workspace) -> int:
    """Expect the previous event's class again, as far as the two events look alike."""
    likeness = f32(4 * _likeness(context, work.inputs))
    for label in range(classes):
        work.opinions[RUN, label] = likeness * context.belief[label]
    return 1 << RUN & ~work.left_out


@kernel
def _likeness(context: Context, inputs: Floats) -> float:
    """How much this event looks like the one before, from 0 to 1."""
    resize(context, "previous", len(inputs))
    previous, jump = context.previous, f32(1e-6)
    for i in range(len(inputs)):
        jump += abs(inputs[i] - previous[i])
        previous[i] = inputs[i]
    context.jumps += 1
    context.usual_jump += (float(jump) - context.usual_jump) / min(context.jumps, 200)
    return float(1 / (1 + (jump / context.usual_jump) ** 2))


@kernel
def follow_trends(context: Context, inputs: Floats, trends: Memo) -> None:
    """Write how far each column stands from its recent level, a byte each."""
    resize(context, "levels", len(trends))
    for column in range(len(trends)):
        trend = inputs[1 + column] - context.levels[column]
        context.levels[column] += TREND_RATE * trend + 1e-12
        trends[column] = int(clip(f32(trend / TREND_STEP), f32(127)) + 128.5)
