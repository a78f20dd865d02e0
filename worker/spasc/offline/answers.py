"""Takes a shard's predictions as arrays, with no Python object for each."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from spasc.compiled import Fixed, Struct, Vector, entry, inlined, msgpack
from spasc.compiled.buffer import append
from spasc.compiled.hashing import hash_bytes, same_bytes
from spasc.compiled.msgpack import Reader, Table, add_row, peek
from spasc.compiled.raw import Bytes, address_of, view, wide, zero
from spasc.engine.outputs import DriftEvent
from spasc.events.messages import Label
from spasc.events.refusals import Refusal

_SLOTS = 1024


@dataclass
class Answers:
    """Codes, confidences, concepts and probabilities have an item for each event."""

    classes: list[Label | None]  # a class may be here more than once
    codes: NDArray[np.int64]  # places in `classes`
    confidences: NDArray[np.float64]  # NaN for none
    concepts: NDArray[np.int64]
    probabilities: list[dict[str, float] | None]
    drifts: list[DriftEvent] = field(default_factory=list)  # each index is of the newest event
    refused_events: dict[int, Refusal] = field(default_factory=dict)
    refused_labels: dict[int, Refusal] = field(default_factory=dict)  # by index among the labels

    @property
    def labels(self) -> NDArray[np.object_]:
        return np.array(self.classes, object)[self.codes]

    @classmethod
    def blank(cls, count: int) -> "Answers":
        zeros = np.zeros(count, np.int64)
        return cls([None], zeros, np.full(count, np.nan), zeros - 1, [None] * count)

    @classmethod
    def join(cls, parts: Sequence["Answers"]) -> "Answers":
        """The parts' predictions alone, one after the other."""
        if len(parts) < 2:
            return parts[0] if parts else cls.blank(0)
        starts = np.cumsum([0] + [len(part.classes) for part in parts[:-1]])
        return cls(
            [label for part in parts for label in part.classes],
            np.concatenate([part.codes + at for part, at in zip(parts, starts, strict=True)]),
            np.concatenate([part.confidences for part in parts]),
            np.concatenate([part.concepts for part in parts]),
            list(chain.from_iterable(part.probabilities for part in parts)),
        )

    def leave_gaps(self, places: list[int]) -> None:
        """Insert a blank prediction so that it ends up at each of these places."""
        whole = Answers.join([self, Answers.blank(1)])
        sources = np.insert(np.arange(len(self.codes)), np.sort(places) - range(len(places)), -1)
        self.classes, self.codes = whole.classes, whole.codes[sources]
        self.confidences, self.concepts = whole.confidences[sources], whole.concepts[sources]
        self.probabilities = [whole.probabilities[source] for source in sources]


class Taker(Struct):
    reader: Reader
    classes: Table
    probabilities: Table
    # By a label's hash, where the last such label lies and its code. Few labels meet in a slot.
    addresses: Annotated[Vector[np.int64], Fixed(_SLOTS)]
    codes: Annotated[Vector[np.int64], Fixed(_SLOTS)]

    def take(self, predictions: Table) -> Answers:
        count = predictions.rows
        codes, concepts, confidences = *np.empty((2, count), np.int64), np.empty(count)
        _take(self, predictions, codes, confidences, concepts)
        (classes,), (probabilities,) = self.classes.take(1), self.probabilities.take(1)
        return Answers(classes, codes, confidences, concepts, probabilities or [None] * count)


@entry
def _take(
    taker: Taker,
    predictions: Table,
    codes: NDArray[np.int64],
    confidences: NDArray[np.float64],
    concepts: NDArray[np.int64],
) -> None:
    """The cells are those of `outputs.publish_prediction`."""
    reader = taker.reader
    reader.next = address_of(predictions.cells.memory)
    zero(address_of(taker.addresses), 8 * _SLOTS)
    for index in range(predictions.rows):
        for _ in range(3):  # the key and the ids
            _scalar(reader)
        codes[index] = _code(taker, _scalar(reader))
        confidences[index] = msgpack.read_number(reader)
        negative, magnitude = msgpack.read_integer(reader)
        concepts[index] = -wide(magnitude) if negative else wide(magnitude)
        start, has_map = reader.next, peek(reader) == msgpack.MAP
        for _ in range(2 * msgpack.read_length(reader)):
            _scalar(reader)
        if has_map:
            append(add_row(taker.probabilities), view(start, reader.next - start, np.uint8))
    predictions.rows = predictions.cells.size = 0


@inlined
def _scalar(reader: Reader) -> Bytes:
    """The next value, still encoded. Kernels write each number in eight bytes."""
    start, tag = reader.next, peek(reader)
    if tag == msgpack.STRING or tag == msgpack.BINARY:
        msgpack.read_bytes(reader)
    else:
        reader.next += 1 if tag <= msgpack.TRUE else 9
    return view(start, reader.next - start, np.uint8)


@inlined
def _code(taker: Taker, label: Bytes) -> int:
    slot = hash_bytes(label, 0) % _SLOTS
    known = taker.addresses[slot]  # it lies before this label, so the view stays in the table
    if not known or not same_bytes(view(known, len(label), np.uint8), label):
        taker.addresses[slot], taker.codes[slot] = address_of(label), taker.classes.rows
        append(add_row(taker.classes), label)
    return int(taker.codes[slot])
