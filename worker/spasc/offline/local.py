"""A shard whose whole journal is in memory, for `replay` and the Python API."""

from collections import deque
from dataclasses import replace
from time import monotonic

import numpy as np
from numpy.typing import NDArray

from spasc.engine import join
from spasc.engine.aside import NOTHING, Meanwhile
from spasc.engine.options import EngineOptions
from spasc.engine.outputs import DriftEvent, Outputs, take_outputs
from spasc.engine.recovery import Addresses
from spasc.engine.shard import Shard
from spasc.events.builder import Rows
from spasc.offline.answers import Answers, Taker


class LocalShard(Shard):
    def __init__(self, options: EngineOptions) -> None:
        super().__init__(options)
        self._taker = Taker()

    def answer(self, events: Rows, labels: Rows, places: NDArray[np.int64]) -> Answers:
        """Process events and labels. Each label comes after as many events as its place says."""
        label_at = places + np.arange(len(places))
        addresses = np.insert(events.addresses(), places, labels.addresses())
        refused_events, refused_labels = events.refusals(), labels.refusals()
        parts, drifts, start = [], [], 0
        while start < len(addresses):
            done = join.process(self.core, addresses[start:])
            parts.append(self._taker.take(self.core.predictions))
            outputs = take_outputs(self.core, done)
            for drift in outputs.drifts:
                at = start + drift.index
                drift.index = at - int(label_at.searchsorted(at, "right"))
            drifts += outputs.drifts
            for refused in outputs.refused:
                at = start + refused.index
                earlier_labels = int(label_at.searchsorted(at))
                if at in label_at[earlier_labels : earlier_labels + 1]:
                    refused_labels[earlier_labels] = refused.refusal
                elif not refused.origin:  # or it is of a label that had waited for this event
                    refused_events[at - earlier_labels] = refused.refusal
            start += done
        answers = Answers.join(parts)
        if refused_events:
            answers.leave_gaps(list(refused_events))
        return replace(
            answers, drifts=drifts, refused_events=refused_events, refused_labels=refused_labels
        )

    def expire(self, position: int) -> list[DriftEvent]:
        """End the wait of the rows before `position`, and free them."""
        drifts = []
        while self.horizon < position:
            drifts += [drift for outputs in self.expire_some(position) for drift in outputs.drifts]
        self.drop_expired_tail()
        return drifts


class TimedShard(LocalShard):
    """Ends waits by the clock, as the worker does, and sooner when they outgrow their memory."""

    _STEPS = 256  # a wait ends late by at most one such part of it

    def __init__(self, options: EngineOptions, pending_bytes: int) -> None:
        super().__init__(options)
        self._wait, self._most_bytes = options.label_wait.total_seconds(), pending_bytes
        self._deadlines: deque[tuple[float, int]] = deque()  # each for the rows before a position

    def process(self, addresses: Addresses, meanwhile: Meanwhile = NOTHING) -> Outputs:
        outputs = super().process(addresses, meanwhile)
        self._start_waits()
        return outputs

    def answer(self, events: Rows, labels: Rows, places: NDArray[np.int64]) -> Answers:
        answers = super().answer(events, labels, places)
        self._start_waits()
        return answers

    def _start_waits(self) -> None:
        deadlines, deadline = self._deadlines, monotonic() + self._wait
        if deadlines and deadlines[-1][0] >= deadline:
            deadlines[-1] = deadlines[-1][0], self.position
        else:
            deadlines.append((deadline + self._wait / self._STEPS, self.position))

    def end_waits(self) -> None:
        over, now = 0, monotonic()
        while self._deadlines and self._deadlines[0][0] < now:
            over = self._deadlines.popleft()[1]
        if self.position - self.horizon > self._most_bytes:
            over = max(over, self.position - self._most_bytes * 15 // 16)
        if over:
            self.expire(over)
