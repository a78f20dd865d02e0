"""Decides which labels are revealed, and when. `replay` and `send` both follow it.

The order is the one in which the worker merges a backlog: by time, events first on a tie.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from spasc.events.tables import Features
from spasc.offline.cells import NO_TIME
from spasc.offline.options import FileOptions
from spasc.offline.source import Chunk
from spasc.offline.vocabulary import NONE

Labels = NDArray[np.void]
# `due` is a time. While a label waits out a delay, it is a row.
LABEL = np.dtype([(name, np.int64) for name in ("row", "stream", "label", "event_time", "due")])
_NEVER = np.iinfo(np.int64).max


@dataclass
class Turn:
    """A chunk's events, and the labels that come among them. The last turn has only labels."""

    events: Chunk
    revealed: NDArray[np.bool_]  # for each event, whether its label ever comes
    labels: Labels
    settled: int  # no label is still to come for the rows before this one


class _Queue:
    """Labels in sorted runs, so that taking some costs nothing for those that stay."""

    def __init__(self) -> None:
        self._runs: list[tuple[int, Labels]] = []  # each with its lowest row

    def add(self, labels: Labels) -> None:
        if len(labels):
            self._runs.append((int(labels["row"].min()), _in_order(labels)))

    def take(self, before: int) -> Labels:
        taken, kept = [np.empty(0, LABEL)], []
        for lowest, run in self._runs:
            if run["due"][0] < before:
                cut = run["due"].searchsorted(before)
                taken.append(run[:cut])
                run = run[cut:]
            if len(run):
                kept.append((lowest, run))
        self._runs = kept
        return _in_order(np.concatenate(taken))

    def lowest_rows(self) -> Iterator[int]:
        return (lowest for lowest, _ in self._runs)


def _in_order(labels: Labels) -> Labels:
    return labels.take(np.lexsort((labels["row"], labels["due"])))


def schedule(chunks: Iterable[Chunk], options: FileOptions) -> Iterator[Turn]:
    random, by_row, by_time = np.random.default_rng(options.seed), _Queue(), _Queue()
    for chunk in chunks:
        revealed = (random.random(len(chunk.times)) < options.label_share) & (chunk.labels != NONE)
        if chunk.label_times is None:
            by_row.add(
                _labels(chunk, revealed, np.arange(chunk.first, chunk.end) + options.label_delay)
            )
            labels = by_row.take(chunk.end)
            labels["due"] = chunk.times[labels["due"] - chunk.first]
        else:
            revealed &= chunk.label_times != NO_TIME
            labels = _labels(chunk, revealed, np.maximum(chunk.label_times, chunk.times))
        by_time.add(labels)
        now = int(chunk.times[-1])  # the next chunk may have more events at this time
        labels = by_time.take(now)
        settled = min([chunk.end, *by_row.lowest_rows(), *by_time.lowest_rows()])
        yield Turn(chunk, revealed, labels, settled)
    labels = by_row.take(_NEVER)
    labels["due"] = now
    by_time.add(labels)
    yield Turn(_after(chunk), revealed[:0], by_time.take(_NEVER), chunk.end)


def _labels(chunk: Chunk, chosen: NDArray[np.bool_], due: NDArray[np.int64]) -> Labels:
    at = np.flatnonzero(chosen)
    columns = chunk.first + at, chunk.streams[at], chunk.labels[at], chunk.times[at], due[at]
    return np.column_stack(columns).view(LABEL).ravel()


def _after(chunk: Chunk) -> Chunk:
    none, nothing = chunk.times[:0], Features(np.empty((0, 0)))
    return replace(chunk, first=chunk.end, streams=none, labels=none, times=none, features=nothing)
