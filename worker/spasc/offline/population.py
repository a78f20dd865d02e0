"""Learns a prior: one model of all streams together.

A learner follows the latest concept, so in the file's order it would end up as a model of the last
user. It gets a shuffled sample instead.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from spasc.engine.options import EngineOptions
from spasc.errors import UsageError
from spasc.events.builder import Rows
from spasc.events.tables import Features, event_rows, label_rows
from spasc.offline.local import LocalShard
from spasc.offline.schedule import Turn
from spasc.offline.vocabulary import NONE, Classes

SAMPLE_BYTES = 256 << 20
_ROW_BYTES = 256  # besides its features
_STREAM = "population"
_SLICE = 4096


@dataclass
class _Part:
    lots: NDArray[np.float64]  # a random number for each row, which is also its place in the order
    labels: NDArray[np.int64]
    features: Features

    def below(self, limit: float) -> "_Part":
        at, features = np.flatnonzero(self.lots < limit), self.features
        chosen = at.tolist()
        categories = {name: [c[i] for i in chosen] for name, c in features.categories.items()}
        texts = [features.texts[i] for i in chosen] if features.texts else []
        kept = Features(features.numbers[at], features.names, categories, texts)
        return _Part(self.lots[at], self.labels[at], kept)

    @property
    def size(self) -> int:
        features = self.features
        words = 4 * sum(map(len, filter(None, features.texts)))
        return (
            features.numbers.nbytes
            + words
            + len(self.lots) * (_ROW_BYTES + 16 * len(features.categories))
        )


class Population:
    def __init__(self, options: EngineOptions, classes: Classes, seed: int) -> None:
        self._options, self._classes = options, classes
        self._random = np.random.default_rng([seed, 1])
        self._parts: list[_Part] = []
        self._limit, self._bytes = 1.0, 0

    def add(self, turn: Turn) -> None:
        chunk, default = turn.events, self._classes[self._options.default_label]
        labels = np.where(turn.revealed, chunk.labels, default)
        lots = np.where(labels == NONE, 1, self._random.random(len(labels)))
        self._parts.append(_Part(lots, labels, chunk.features).below(self._limit))
        self._bytes += self._parts[-1].size
        if self._bytes > SAMPLE_BYTES:
            self._limit *= 0.75
            self._parts = [part.below(self._limit) for part in self._parts]
            self._bytes = sum(part.size for part in self._parts)

    def learn(self) -> bytes:
        """The prior, packed."""
        shard = LocalShard(replace(self._options, default_label=None, probabilities=False))
        pairs, first = [], 0
        for part in self._parts:
            pairs.append(self._rows(part, first))
            first += len(part.lots)
        addresses = np.vstack(
            [np.column_stack([rows.addresses() for rows in pair]) for pair in pairs]
        )
        shuffled = addresses[np.concatenate([part.lots for part in self._parts]).argsort()]
        for start in range(0, len(shuffled), _SLICE):
            shard.process_all(shuffled[start : start + _SLICE].ravel())
            shard.expire(shard.position)
        if (packed := shard.pack(_STREAM.encode())) is None:
            raise UsageError("No label was revealed, so there is no prior to save.")
        return packed

    def _rows(self, part: _Part, first: int) -> tuple[Rows, Rows]:
        count = len(part.lots)
        ids = [_STREAM] * count, np.arange(first, first + count), np.zeros(count, np.int64)
        return event_rows(*ids, part.features), label_rows(*ids, self._classes.decode(part.labels))
