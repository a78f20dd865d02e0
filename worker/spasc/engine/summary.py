"""One stream, as people see it."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from spasc.engine.stream import RECENT_DRIFTS, Stream
from spasc.events import rows
from spasc.events.messages import Label
from spasc.learners.interface import NEW
from spasc.outcomes import DRIFT_KINDS

_EPOCH = datetime.fromtimestamp(0, UTC)
_LAST_MILLISECOND = 253_402_300_799_999  # of the year 9999


@dataclass(frozen=True)
class RecentDrift:
    time: datetime
    kind: str
    concept: int
    previous: int


@dataclass(frozen=True)
class StreamSummary:
    stream_id: str
    events: int
    labels: int
    waiting_labels: int
    accuracy: float | None  # over about its last hundred labels
    classes: dict[Label, int]  # with the number of labels of each
    concept: int
    pool_size: int
    drift_events: int
    recent_drifts: list[RecentDrift]
    state_bytes: int


def summarise(stream: Stream) -> StreamSummary:
    texts, classes = stream.class_texts.tobytes(), {}
    for known in stream.classes:
        text = texts[known.start : known.start + known.size].decode()
        classes[text if known.type == rows.STRING else json.loads(text)] = known.labels
    ring, oldest = stream.recent_drifts, stream.drifts % RECENT_DRIFTS
    recent = [
        RecentDrift(
            _EPOCH + timedelta(milliseconds=min(max(drift.time, 0), _LAST_MILLISECOND)),
            DRIFT_KINDS[drift.kind - NEW],
            drift.concept,
            drift.previous,
        )
        for drift in ring[oldest:] + ring[:oldest]
    ]
    return StreamSummary(
        stream_id=stream.id.tobytes().decode(),
        events=stream.events,
        labels=stream.labels,
        waiting_labels=stream.waiting,
        accuracy=stream.accuracy if stream.labels else None,
        classes=classes,
        concept=stream.concept,
        pool_size=stream.pool_size,
        drift_events=stream.drifts,
        recent_drifts=recent,
        state_bytes=stream.nbytes + Stream.at(stream.residence.model).nbytes,
    )
