"""What the engine keeps for one stream, beside the learner's model."""

import numpy as np

from spasc.compiled import (
    Float32,
    Int32,
    Struct,
    UInt8,
    UInt16,
    UInt32,
    Vector,
    inlined,
    kernel,
    pointer_to,
    resize,
    trees,
)
from spasc.compiled.hashing import hash_bytes, same_bytes
from spasc.compiled.raw import Bytes, address_of, move, view
from spasc.engine.columns import Columns

NO_CLASS = -1
RECENT_DRIFTS = 8


class Class(Struct):
    labels: int
    key: UInt32
    start: UInt32  # of its text
    size: UInt16
    type: UInt8


class PastDrift(Struct):
    time: int
    concept: Int32
    previous: Int32
    kind: UInt8


class Deferred(Struct):
    """Under a default label, an event that is learnt once its wait is over."""

    time: int
    event: int  # its journal position
    label: int  # the position of its HELD label, or 0


class Residence(Struct):
    """What is true of a stream only in this process."""

    model: int  # the root of the learner's tree
    dirty: bool  # changed since its checkpoint
    checkpoint: int  # `seen` in that checkpoint, or 0
    checkpoint_bytes: int


class Stream(Struct):
    residence: Residence
    id: Vector[np.uint8]
    seen: int  # the journal position of its newest row
    events: int
    window_start: int
    labels: int
    drifts: Int32
    waiting: Int32
    late_labels: Int32  # in the open window
    width: Int32  # of its arrays, plus one; 0 until it has had one
    concept: Int32
    pool_size: UInt16
    trust: UInt16
    accuracy: Float32
    classes: list[Class]
    class_texts: Vector[np.uint8]
    columns: Columns
    recent_drifts: list[PastDrift]
    deferred: list[Deferred]
    deferred_done: int  # how many at the front of `deferred` have been learnt


_DEFERRED_BYTES = Deferred._numba_type_.size
stream_at = pointer_to(Stream)


@inlined
def footprint(stream: Stream) -> int:
    return trees.size_of(stream.root) + trees.size_of(stream.residence.model)


@inlined
def learnt_bytes(stream: Stream) -> int:
    """The footprint without the deferred events, which follow the traffic and not the model."""
    return footprint(stream) - len(stream.deferred) * _DEFERRED_BYTES


@inlined
def is_blank(stream: Stream) -> bool:
    """Whether there is nothing to remember: it is new, or has been erased."""
    return stream.events == 0 and stream.waiting == 0


@inlined
def class_key(label: Bytes) -> int:
    return hash_bytes(label, 0)


@inlined
def class_text(stream: Stream, index: int) -> Bytes:
    known = stream.classes[index]
    return view(address_of(stream.class_texts) + known.start, known.size, np.uint8)


@kernel
def find_class(stream: Stream, label: Bytes) -> int:
    key = class_key(label)
    for index in range(len(stream.classes)):
        if stream.classes[index].key == key and same_bytes(class_text(stream, index), label):
            return index
    return NO_CLASS


@kernel
def add_class(stream: Stream, label: Bytes, json_type: int) -> int:
    index, start = len(stream.classes), len(stream.class_texts)
    resize(stream, "classes", index + 1)
    resize(stream, "class_texts", start + len(label))
    move(address_of(stream.class_texts) + start, address_of(label), len(label))
    new = stream.classes[index]
    new.key, new.start, new.size, new.type = class_key(label), start, len(label), json_type
    return index


@kernel
def majority_key(stream: Stream) -> int:
    key, most = 0, 0
    for index in range(len(stream.classes)):
        if stream.classes[index].labels > most:
            key, most = stream.classes[index].key, stream.classes[index].labels
    return key


@kernel
def remember_drift(stream: Stream, time: int, kind: int, concept: int, previous: int) -> None:
    resize(stream, "recent_drifts", min(stream.drifts + 1, RECENT_DRIFTS))
    drift = stream.recent_drifts[stream.drifts % RECENT_DRIFTS]
    drift.time, drift.kind, drift.concept, drift.previous = time, kind, concept, previous
    stream.drifts += 1
