"""Two guesses that need no features, from the same labels as the learner gets, as late."""

import numpy as np
from numpy.typing import NDArray

from spasc.compiled import Matrix, Struct, Vector, entry, resize
from spasc.offline.schedule import Labels

NAMES = ("majority", "last_label")
_MAJORITY, _LAST, _MAJORITY_COUNT = range(3)


class _Memory(Struct):
    streams: Matrix[np.int64]  # a class is one more than its code, so that zero is none
    counts: Vector[np.int64]  # for each pair of a stream and a class


class Baselines:
    def __init__(self) -> None:
        self._memory = _Memory()
        self._pairs: dict[int, int] = {}

    def guess(
        self, streams: NDArray[np.int64], labels: Labels, places: NDArray[np.int64]
    ) -> NDArray[np.int64]:
        """The class that each baseline (a line) gives each event."""
        keys, inverse = np.unique(labels["stream"] << 32 | labels["label"], return_inverse=True)
        pairs = [self._pairs.setdefault(key, len(self._pairs)) for key in keys.tolist()]
        known = np.column_stack(
            [places, labels["stream"], labels["label"], np.array(pairs, np.int64)[inverse]]
        )
        memory = self._memory
        resize(memory, "streams", max(len(memory.streams), int(streams.max(initial=0)) + 1), 3)
        resize(memory, "counts", len(self._pairs))
        guesses = np.empty((len(NAMES), len(streams)), np.int64)
        _guess(memory, streams, known, guesses)
        return guesses


@entry
def _guess(
    memory: _Memory,
    streams: NDArray[np.int64],
    labels: NDArray[np.int64],
    guesses: NDArray[np.int64],
) -> None:
    state, counts, event = memory.streams, memory.counts, 0
    for index in range(len(labels) + 1):
        while event < (labels[index, 0] if index < len(labels) else len(streams)):
            guesses[_MAJORITY, event] = state[streams[event], _MAJORITY] - 1
            guesses[_LAST, event] = state[streams[event], _LAST] - 1
            event += 1
        if index < len(labels):
            stream, label, pair = labels[index, 1], labels[index, 2], labels[index, 3]
            counts[pair] += 1
            state[stream, _LAST] = label + 1
            if counts[pair] > state[stream, _MAJORITY_COUNT]:
                state[stream, _MAJORITY], state[stream, _MAJORITY_COUNT] = label + 1, counts[pair]
