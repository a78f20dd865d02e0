"""Readers of a news feed. Each has a few tastes, and every so often swaps one for another."""

import uuid
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from spasc.events.messages import FeatureEvent, LabelEvent

TOPICS = ("sport", "politics", "science", "music", "food", "travel")
LABEL_SHARE = 0.4
LABEL_DELAY_SECONDS = 0.2
_NOISE = 0.02  # the share of labels that are wrong
_SPELL_ARTICLES = 400, 700  # how long a taste lasts

_encode = msgspec.json.Encoder().encode


class Records(NamedTuple):
    keys: list[str]
    values: list[bytes]


class Readers:
    def __init__(self, count: int) -> None:
        self._random = random = np.random.default_rng(0)
        self.names = [f"reader-{number + 1}" for number in range(count)]
        # A taste is for one topic over another. No two of a reader's tastes share a topic.
        orders = random.permuted(np.tile(np.arange(len(TOPICS)), (count, 1)), axis=1)
        self._tastes = orders.reshape(count, -1, 2)
        self._taste_counts = random.choice([1, 2, 3], count, p=[0.15, 0.55, 0.3])
        self._current = np.zeros(count, np.int64)
        self._left = random.integers(*_SPELL_ARTICLES, size=count)
        self._run, self._articles = uuid.uuid4().hex[:6], 0  # so that no run repeats an id
        self._labels: deque[tuple[float, Records]] = deque()
        self.changes = 0

    def taste(self, reader: int) -> str:
        liked, disliked = self._tastes[reader, self._current[reader]]
        return f"{TOPICS[liked]} over {TOPICS[disliked]}"

    def read(self, count: int, now: float) -> Records:
        """Feature events for `count` more articles. Some of them get a label, later."""
        random, rows = self._random, np.arange(count)
        readers = random.integers(len(self.names), size=count)
        scores = random.random((count, len(TOPICS))).round(2)
        liked, disliked = self._tastes[readers, self._current[readers]].T
        likes = (scores[rows, liked] > scores[rows, disliked]) ^ (random.random(count) < _NOISE)
        keys = [self.names[reader] for reader in readers]
        ids = [f"{self._run}-{self._articles + row}" for row in range(count)]
        rated = np.flatnonzero(random.random(count) < LABEL_SHARE).tolist()
        labels = [
            LabelEvent(keys[row], ids[row], "like" if likes[row] else "skip") for row in rated
        ]
        records = Records([keys[row] for row in rated], list(map(_encode, labels)))
        self._labels.append((now + LABEL_DELAY_SECONDS, records))
        self._articles += count
        self._drift(np.bincount(readers, minlength=len(self.names)))
        events = (
            FeatureEvent(key, event_id, features=dict(zip(TOPICS, line, strict=True)))
            for key, event_id, line in zip(keys, ids, scores.tolist(), strict=True)
        )
        return Records(keys, list(map(_encode, events)))

    def labels_due(self, now: float) -> Iterator[Records]:
        while self._labels and self._labels[0][0] <= now:
            yield self._labels.popleft()[1]

    def _drift(self, articles: NDArray[np.int64]) -> None:
        self._left -= articles
        bored = np.flatnonzero((self._left <= 0) & (self._taste_counts > 1))
        counts = self._taste_counts[bored]
        self._current[bored] = (self._current[bored] + self._random.integers(1, counts)) % counts
        self._left[bored] = self._random.integers(*_SPELL_ARTICLES, size=len(bored))
        self.changes += len(bored)
