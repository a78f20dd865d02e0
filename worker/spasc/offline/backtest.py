"""Runs a file through the engine, in the order and with the waits of the worker."""

import logging
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from spasc.engine.options import EngineOptions
from spasc.engine.outputs import DriftEvent
from spasc.events.builder import Rows
from spasc.events.tables import event_rows, label_rows
from spasc.offline import baselines
from spasc.offline.answers import Answers
from spasc.offline.local import LocalShard
from spasc.offline.schedule import Labels, Turn, schedule
from spasc.offline.source import Source
from spasc.offline.vocabulary import NONE
from spasc.units import milliseconds

T = TypeVar("T")

log = logging.getLogger(__name__)

_TURNS_AHEAD = 4


@dataclass
class Result:
    """What came of one turn. Classes are codes."""

    turn: Turn
    answers: Answers
    truth: NDArray[np.int64]
    predicted: NDArray[np.int64]
    guesses: dict[str, NDArray[np.int64]]  # of each baseline
    drifts: list[DriftEvent]  # each index is a row of the file
    late_labels: int


class _Prepared(NamedTuple):
    turn: Turn
    in_time: Labels
    events: Rows
    labels: Rows


class _Mark(NamedTuple):
    """The end of a chunk."""

    row: int
    time: int
    position: int


class Backtest:
    def __init__(self, source: Source, options: EngineOptions, prior: bytes | None) -> None:
        self.source, self._wait = source, milliseconds(options.label_wait)
        self.shard = LocalShard(options)
        self.shard.set_prior(prior)
        self._default = source.classes[options.default_label]
        self._baselines = baselines.Baselines()
        self._marks: deque[_Mark] = deque()

    def results(self) -> Iterator[Result]:
        turns = schedule(self.source.chunks(), self.source.options)
        return map(self._play, _in_background(map(self._prepare, turns)))

    def _prepare(self, turn: Turn) -> _Prepared:
        chunk, streams, labels = turn.events, self.source.streams, turn.labels
        labels = labels[labels["due"] - labels["event_time"] <= self._wait]
        rows = np.arange(chunk.first, chunk.end)
        return _Prepared(
            turn,
            labels,
            event_rows(streams.decode(chunk.streams), rows, chunk.times, chunk.features),
            label_rows(
                streams.decode(labels["stream"]),
                labels["row"],
                labels["due"],
                self.source.classes.decode(labels["label"]),
            ),
        )

    def _play(self, prepared: _Prepared) -> Result:
        turn, labels, chunk = prepared.turn, prepared.in_time, prepared.turn.events
        places = chunk.times.searchsorted(labels["due"], "right")
        answers = self.shard.answer(prepared.events, prepared.labels, places)
        for at, refusal in answers.refused_events.items():
            log.warning("Data row %d was refused: %s.", chunk.first + at + 1, refusal.detail)
        for at, refusal in answers.refused_labels.items():
            row = labels["row"][at] + 1
            log.warning("The label in data row %d was refused: %s.", row, refusal.detail)
        drifts = [replace(drift, index=chunk.first + drift.index) for drift in answers.drifts]
        drifts += [replace(drift, index=chunk.end - 1) for drift in self._expire(turn)]
        if self._default == NONE:
            guessed = self._baselines.guess(chunk.streams, labels, places)
            guesses = dict(zip(baselines.NAMES, guessed, strict=True))
        else:
            guesses = {"default_label": np.full(len(chunk.times), self._default)}
        truth = np.where(chunk.labels == NONE, self._default, chunk.labels)
        codes = np.fromiter(map(self.source.classes.__getitem__, answers.classes), np.int64)
        late = len(turn.labels) - len(labels)
        return Result(turn, answers, truth, codes[answers.codes], guesses, drifts, late)

    def _expire(self, turn: Turn) -> list[DriftEvent]:
        """Free the events that nothing more can happen to. No prediction depends on when."""
        chunk, marks, position = turn.events, self._marks, 0
        if len(chunk.times):
            now = int(chunk.times[-1])
            marks.append(_Mark(chunk.end, now, self.shard.position))
            settled = turn.settled if self._default == NONE else 0
            while marks and (marks[0].row <= settled or marks[0].time + self._wait < now):
                position = marks.popleft().position
        return self.shard.expire(position)


def _in_background(items: Iterator[T]) -> Iterator[T]:
    """Parsing and kernels let go of the interpreter, so a file is read while the engine works."""
    thread = ThreadPoolExecutor(1)
    try:
        coming = deque(thread.submit(next, items, None) for _ in range(_TURNS_AHEAD))
        while (item := coming.popleft().result()) is not None:
            coming.append(thread.submit(next, items, None))
            yield item
    finally:
        thread.shutdown(cancel_futures=True)
