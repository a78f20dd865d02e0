"""Writes a shard's predictions, drift events and refusals for Python to take."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from spasc.compiled import inlined, kernel, msgpack
from spasc.compiled.buffer import Buffer
from spasc.compiled.msgpack import (
    Packed,
    add_row,
    write_bytes,
    write_float,
    write_integer,
    write_tag,
)
from spasc.compiled.raw import Bytes, wide
from spasc.engine.core import Core
from spasc.engine.stream import Stream, class_text
from spasc.events import refusals, rows
from spasc.events.messages import Id, Label
from spasc.events.refusals import Refusal
from spasc.events.rows import Row
from spasc.learners.interface import NEW, Step
from spasc.outcomes import DRIFT_KINDS


@dataclass
class Predictions:
    """One item in each list for each event that was accepted, in order."""

    keys: list[bytes]
    stream_ids: list[Id]
    event_ids: list[Id]
    labels: list[Label | None]
    confidences: list[float | None]
    concepts: list[int]
    probabilities: list[dict[str, float] | None]


@dataclass
class DriftEvent:
    index: int  # of the row that brought it about
    stream_id: Id
    event_id: Id
    kind: Any
    concept: int
    previous: int


@dataclass
class Refused:
    index: int
    refusal: Refusal
    origin: bytes  # the memo of a label, which may have come in an earlier batch


@dataclass
class Outputs:
    done: int  # how many of the rows were processed
    packed: Packed  # the predictions
    drifts: list[DriftEvent]
    refused: list[Refused]

    @property
    def predictions(self) -> Predictions:
        return Predictions(*self.packed.columns())


def take_outputs(core: Core, done: int) -> Outputs:
    drifts = [
        DriftEvent(index, stream_id, event_id, DRIFT_KINDS[kind - NEW], concept, previous)
        for index, stream_id, event_id, kind, concept, previous in core.drifts.take_rows(6)
    ]
    refused = [
        Refused(index, refusals.explain(code, *widths), origin)
        for index, code, *widths, origin in core.refusals.take_rows(5)
    ]
    return Outputs(done, core.predictions.take_packed(7), drifts, refused)


@kernel
def write_name(out: Buffer, text: Bytes, json_type: int) -> None:
    """An id or a label, in the type in which it was sent."""
    if json_type == rows.INTEGER:
        negative, value = text[0] == ord("-"), 0
        for index in range(negative, len(text)):
            value = 10 * value + wide(text[index]) - ord("0")
        write_integer(
            out, -value if negative else value, msgpack.INT64 if negative else msgpack.UINT64
        )
    elif json_type == rows.BOOLEAN:
        write_tag(out, msgpack.TRUE if text[0] == ord("t") else msgpack.FALSE)
    else:
        write_bytes(out, msgpack.STRING, text)


@inlined
def _write_ids(out: Buffer, row: Row) -> None:
    write_name(out, rows.stream_id(row), row.stream_type)
    write_name(out, rows.event_id(row), row.event_type)


@inlined
def _write_probability(out: Buffer, core: Core, probability: float) -> None:
    # The compiler would turn a division by a constant into a multiplication: 0.36164599999999997.
    write_float(out, np.rint(np.float64(probability) * core.rules.precision) / core.rules.precision)


@kernel
def publish_prediction(core: Core, row: Row, stream: Stream, prior: Stream) -> int:
    """Write the most probable class of the stream and its prior, and return that class's key."""
    out, best, most, classes, owner = add_row(core.predictions), -1, 0.0, 0, stream
    write_bytes(out, msgpack.BINARY, rows.stream_id(row))
    _write_ids(out, row)
    for source, step in ((stream, core.step), (prior, core.prior_step)):
        for index in range(len(step.probabilities)):
            classes += step.probabilities[index] >= 0
            if step.probabilities[index] > most:
                best, most, owner = index, step.probabilities[index], source
    if classes:
        write_name(out, class_text(owner, best), owner.classes[best].type)
    else:
        write_tag(out, msgpack.NIL)
    if classes > 1:
        _write_probability(out, core, min(most, 1.0))
    else:
        write_tag(out, msgpack.NIL)
    write_integer(out, stream.concept)
    if core.rules.probabilities:
        msgpack.write_length(out, msgpack.MAP, classes)
        _write_probabilities(out, core, stream, core.step)
        _write_probabilities(out, core, prior, core.prior_step)
    else:
        write_tag(out, msgpack.NIL)
    return int(owner.classes[best].key) if classes else 0


@kernel
def _write_probabilities(out: Buffer, core: Core, stream: Stream, step: Step) -> None:
    for index in range(len(step.probabilities)):
        if step.probabilities[index] >= 0:
            write_bytes(out, msgpack.STRING, class_text(stream, index))
            _write_probability(out, core, step.probabilities[index])


@kernel
def publish_drift(core: Core, row: Row) -> None:
    out, step = add_row(core.drifts), core.step
    write_integer(out, core.index)
    _write_ids(out, row)
    for number in (step.drift, step.drift_concept, step.drift_previous):
        write_integer(out, number)


@kernel
def refuse(core: Core, row: Row, code: int, width: int, stream: Stream) -> None:
    out = add_row(core.refusals)
    for number in (core.index, code, width, stream.width - 1):
        write_integer(out, number)
    write_bytes(out, msgpack.BINARY, rows.memo(row))
