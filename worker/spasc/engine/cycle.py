"""Applies journal rows to a stream: the classify/update cycle.

Live work and restores both come through here, so a replayed row does exactly what it did at first.
Nothing here joins, refuses, or depends on anything but the stream and the row.
"""

from spasc.compiled import clear, inlined, kernel, resize, trees
from spasc.compiled.raw import address_of, move, zero
from spasc.engine import deferred
from spasc.engine.columns import admit, fill
from spasc.engine.core import CLOSE_WINDOW, LEARN, PREDICT, Core, call_learner
from spasc.engine.outputs import publish_drift
from spasc.engine.residents import POOL_SIZES, queue_change
from spasc.engine.stream import (
    NO_CLASS,
    Stream,
    add_class,
    find_class,
    footprint,
    is_blank,
    learnt_bytes,
    remember_drift,
)
from spasc.events import rows
from spasc.events.rows import Row
from spasc.learners.interface import NO_DRIFT, Step

ACCURACY_MEMORY = 100  # labels
_ROW_WORK = 32  # a row is also copied to Kafka and to disk
_WINDOW_WORK = 16  # a window step costs about this many passes over a model


@kernel
def apply(core: Core, stream: Stream, row: Row, position: int) -> None:
    """For an event, `core.step` then holds the learner's answer."""
    residents = core.residents
    if not stream.residence.dirty:
        queue_change(residents, stream, position)
    size = footprint(stream)
    _count_in(core, stream, -1)
    if row.kind == rows.EVENT:
        _observe(core, stream, row, position)
    elif row.kind == rows.LEARNT:
        _learn(core, stream, row)
    elif row.kind == rows.HELD:
        deferred.deferred_event(stream, row.number).label = position
    elif row.kind == rows.DROPPED:
        deferred.drop_first(stream)
    elif row.kind == rows.FORGET:
        _erase(core, stream)
    else:
        stream.waiting += 1 if row.kind == rows.WAITING else -1
    stream.seen = position
    _count_in(core, stream, 1)
    residents.bytes += footprint(stream) - size
    residents.changed_bytes += footprint(stream) - size
    core.work += learnt_bytes(stream) + _ROW_WORK * row.size


@inlined
def _count_in(core: Core, stream: Stream, change: int) -> None:
    if not is_blank(stream):
        core.residents.pool_sizes[min(stream.pool_size, POOL_SIZES - 1)] += change


@kernel
def _observe(core: Core, stream: Stream, row: Row, position: int) -> None:
    if stream.events - stream.window_start >= core.rules.window:
        _close_window(core, stream, row)
    _present(core, stream, row)
    ask(core, stream, core.step, stream.events, False)
    _hear(core, stream, row)
    stream.concept = core.step.concept
    stream.events += 1
    if core.rules.default_label:
        deferred.defer(stream, row.time, position)


@kernel
def ask(core: Core, stream: Stream, step: Step, number: int, frozen: bool) -> None:
    """Have the learner predict the features in `step`."""
    _describe(stream, step, number)
    step.frozen = frozen
    resize(step, "memo", 0)
    resize(step, "probabilities", step.classes)
    probabilities, total = step.probabilities, 0.0
    zero(address_of(probabilities), 4 * len(probabilities))
    call_learner(core, PREDICT, stream, step)
    for probability in probabilities:
        total += probability
    if not 0.5 < total < 2:
        for index in range(len(probabilities)):
            probabilities[index] = stream.classes[index].labels / stream.labels


@kernel
def _learn(core: Core, stream: Stream, row: Row) -> None:
    step = core.step
    if _present(core, stream, row):
        ask(core, stream, step, row.number, False)  # the new model has not seen this event
    label = find_class(stream, rows.label(row))
    if label == NO_CLASS:
        label = add_class(stream, rows.label(row), row.label_type)
    stream.classes[label].labels += 1
    stream.labels += 1
    stream.trust = row.trust
    if not row.corrects:
        correct = stream.classes[label].key == row.predicted
        stream.accuracy += (correct - stream.accuracy) / min(stream.labels, ACCURACY_MEMORY)
        if core.rules.default_label:
            deferred.drop_first(stream)
    _describe(stream, step, row.number)
    step.label, step.corrects = label, row.corrects - 1
    resize(step, "memo", row.memo_bytes)
    move(address_of(step.memo), address_of(rows.memo(row)), row.memo_bytes)
    call_learner(core, LEARN, stream, step)
    _hear(core, stream, row)
    stream.late_labels += row.number < stream.window_start
    if stream.late_labels >= 2 * core.rules.window:
        _close_window(core, stream, row)


@kernel
def _close_window(core: Core, stream: Stream, row: Row) -> None:
    _describe(stream, core.step, stream.events)
    call_learner(core, CLOSE_WINDOW, stream, core.step)
    _hear(core, stream, row)
    stream.window_start, stream.late_labels = stream.events, 0
    core.work += _WINDOW_WORK * learnt_bytes(stream)


@kernel
def _present(core: Core, stream: Stream, row: Row) -> bool:
    """Put the row's features in the step. Return whether the model had to start again."""
    # Until it has learnt a label, a stream follows the width of whatever comes.
    restarted = row.width != rows.NO_ARRAY and stream.width != 0 and stream.width != row.width + 1
    if restarted:
        _clear_model(core, stream)
        stream.window_start = stream.events
    if row.width != rows.NO_ARRAY:
        stream.width = row.width + 1
    if not fill(stream.columns, row, core.step):
        admit(stream.columns, row)
        fill(stream.columns, row, core.step)
    return restarted


@inlined
def _describe(stream: Stream, step: Step, number: int) -> None:
    step.number, step.events, step.window_start = number, stream.events, stream.window_start
    step.classes, step.pool_size = len(stream.classes), stream.pool_size
    step.concept, step.drift, step.frozen = stream.concept, NO_DRIFT, False


@inlined
def _hear(core: Core, stream: Stream, row: Row) -> None:
    step = core.step
    stream.pool_size = step.pool_size
    if step.drift != NO_DRIFT:
        remember_drift(stream, row.time, step.drift, step.drift_concept, step.drift_previous)
        publish_drift(core, row)


@kernel
def _clear_model(core: Core, stream: Stream) -> None:
    model = stream.residence.model
    trees.clear(core.residents.model_layout, model, model)
    clear(stream.columns)
    stream.pool_size = stream.concept = 0


@kernel
def _erase(core: Core, stream: Stream) -> None:
    _clear_model(core, stream)
    home, stream_id = stream.residence, stream.id.copy()
    kept = home.model, home.dirty, home.checkpoint, home.checkpoint_bytes
    clear(stream)
    home.model, home.dirty, home.checkpoint, home.checkpoint_bytes = kept
    resize(stream, "id", len(stream_id))
    move(address_of(stream.id), address_of(stream_id), len(stream_id))
