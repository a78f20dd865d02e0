"""What a shard counts for the metrics."""

from typing import Annotated

import numpy as np

from spasc.compiled import Fixed, Struct, UInt32, Vector, inlined, kernel, resize
from spasc.compiled.raw import Bytes, address_of, move
from spasc.engine.stream import Stream, class_key, class_text, majority_key
from spasc.events import rows
from spasc.events.rows import Row
from spasc.outcomes import LABEL_DELAY_SECONDS, MAX_WATCHED_CLASSES, OUTCOMES

CORRECT, WRONG, DUPLICATE, CORRECTED, UNMATCHED, ASSUMED, SKIPPED = range(len(OUTCOMES))
_DELAY_BOUNDS_MS = np.array(LABEL_DELAY_SECONDS) * 1000


class ClassTally(Struct):
    key: UInt32
    text: Vector[np.uint8]
    actual: int
    predicted: int
    correct: int


class Tally(Struct):
    outcomes: Annotated[Vector[np.int64], Fixed(len(OUTCOMES))]
    too_late: int  # labels that found their event, but with a timestamp past the wait
    delays: Annotated[Vector[np.int64], Fixed(len(LABEL_DELAY_SECONDS) + 1)]
    delay_ms: float
    # Counted when a label is learnt, which under a default label is later than it comes.
    scored: int
    correct: int
    baseline_correct: int
    classes: list[ClassTally]


@kernel
def count_arrival(tally: Tally, event: Row, label: Row) -> None:
    tally.outcomes[CORRECT if class_key(rows.label(label)) == event.predicted else WRONG] += 1
    delay, bucket = max(label.time - event.time, 0), 0
    while bucket < len(_DELAY_BOUNDS_MS) and delay > _DELAY_BOUNDS_MS[bucket]:
        bucket += 1
    tally.delays[bucket] += 1
    tally.delay_ms += delay


@inlined
def _watched(tally: Tally, key: int) -> int:
    for index in range(len(tally.classes)):
        if tally.classes[index].key == key:
            return index
    return -1


@kernel
def _watch(tally: Tally, key: int, text: Bytes) -> int:
    index = _watched(tally, key)
    if index < 0 and len(tally.classes) < MAX_WATCHED_CLASSES:
        index = len(tally.classes)
        resize(tally, "classes", index + 1)
        new = tally.classes[index]
        new.key = key
        resize(new, "text", len(text))
        move(address_of(new.text), address_of(text), len(text))
    return index


@kernel
def count_score(tally: Tally, stream: Stream, label: Bytes, predicted: int) -> None:
    key = class_key(label)
    tally.scored += 1
    tally.correct += key == predicted
    tally.baseline_correct += key == majority_key(stream)
    actual = _watch(tally, key, label)
    if actual >= 0:
        tally.classes[actual].actual += 1
        tally.classes[actual].correct += key == predicted
    said = _watched(tally, predicted)
    for index in range(len(stream.classes) if said < 0 else 0):
        if stream.classes[index].key == predicted:
            said = _watch(tally, predicted, class_text(stream, index))
    if said >= 0:
        tally.classes[said].predicted += 1
