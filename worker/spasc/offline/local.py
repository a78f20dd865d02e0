"""A shard whose whole journal is in memory, for `replay` and the Python API."""

from collections import deque
from dataclasses import dataclass, field, replace
from time import monotonic
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from spasc.engine.options import EngineOptions
from spasc.engine.outputs import DriftEvent, Outputs
from spasc.engine.recovery import Addresses
from spasc.engine.shard import Shard
from spasc.events.builder import Rows
from spasc.events.messages import Label
from spasc.events.refusals import Refusal

T = TypeVar("T")


@dataclass
class Answers:
    """Each list of predictions has an item for each event. Indices, too, count events."""

    labels: list[Label | None] = field(default_factory=list)
    confidences: list[float | None] = field(default_factory=list)
    concepts: list[int] = field(default_factory=list)
    probabilities: list[dict[str, float] | None] = field(default_factory=list)
    drifts: list[DriftEvent] = field(default_factory=list)  # each at the newest event by then
    refused_events: dict[int, Refusal] = field(default_factory=dict)
    refused_labels: dict[int, Refusal] = field(default_factory=dict)  # by index among the labels


class LocalShard(Shard):
    def answer(self, events: Rows, labels: Rows, places: NDArray[np.int64]) -> Answers:
        """Process events and labels. Each label comes after as many events as its place says."""
        addresses = np.insert(events.addresses(), places, labels.addresses())
        is_event = np.insert(np.ones(events.count, np.bool_), places, False)
        newest_event = np.cumsum(is_event) - 1
        answers = Answers(refused_events=events.refusals(), refused_labels=labels.refusals())
        start = 0
        while start < len(addresses):
            outputs = self.process(addresses[start:])
            answers.labels += outputs.predictions.labels
            answers.confidences += outputs.predictions.confidences
            answers.concepts += outputs.predictions.concepts
            answers.probabilities += outputs.predictions.probabilities
            for drift in outputs.drifts:
                answers.drifts.append(replace(drift, index=int(newest_event[start + drift.index])))
            for refused in outputs.refused:
                at = start + refused.index
                if not is_event[at]:
                    answers.refused_labels[at - int(newest_event[at]) - 1] = refused.refusal
                elif not refused.origin:  # or it is of a label that had waited for this event
                    answers.refused_events[int(newest_event[at])] = refused.refusal
            start += outputs.done
        if answers.refused_events:
            _leave_gaps(answers, events.count)
        return answers

    def process_all(self, addresses: Addresses) -> list[DriftEvent]:
        drifts = []
        while len(addresses):
            outputs = self.process(addresses)
            drifts += outputs.drifts
            addresses = addresses[outputs.done :]
        return drifts

    def expire(self, position: int) -> list[DriftEvent]:
        """End the wait of the rows before `position`, and free them."""
        drifts = []
        while self.horizon < position:
            span = self.read(self.horizon, position)
            drifts += self.process_all(self.expiring(span))
            self.set_horizon(span.end)
        self.drop_expired_tail()
        return drifts


def _leave_gaps(answers: Answers, count: int) -> None:
    def spread(values: list[T], blank: T) -> list[T]:
        given = iter(values)
        return [blank if at in answers.refused_events else next(given) for at in range(count)]

    answers.labels = spread(answers.labels, None)
    answers.confidences = spread(answers.confidences, None)
    answers.concepts = spread(answers.concepts, -1)
    answers.probabilities = spread(answers.probabilities, None)


class TimedShard(LocalShard):
    """Ends waits by the clock, as the worker does, and sooner when they outgrow their memory."""

    _STEPS = 256  # a wait ends late by at most one such part of it

    def __init__(self, options: EngineOptions, pending_bytes: int) -> None:
        super().__init__(options)
        self._wait, self._most_bytes = options.label_wait.total_seconds(), pending_bytes
        self._deadlines: deque[tuple[float, int]] = deque()  # each for the rows before a position

    def process(self, addresses: Addresses) -> Outputs:
        outputs = super().process(addresses)
        deadlines, deadline = self._deadlines, monotonic() + self._wait
        if deadlines and deadlines[-1][0] >= deadline:
            deadlines[-1] = deadlines[-1][0], self.position
        else:
            deadlines.append((deadline + self._wait / self._STEPS, self.position))
        return outputs

    def end_waits(self) -> None:
        over, now = 0, monotonic()
        while self._deadlines and self._deadlines[0][0] < now:
            over = self._deadlines.popleft()[1]
        if self.position - self.horizon > self._most_bytes:
            over = max(over, self.position - self._most_bytes * 15 // 16)
        if over:
            self.expire(over)
