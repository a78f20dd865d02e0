"""The standard workload, and variations that change one thing about it."""

import zlib
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .formats import codecs

CHUNK = 5_000
VOCABULARY = 20_000


class Chunk(NamedTuple):
    """Consecutive events. `inputs` are numbers, or for text the ranks of words."""

    streams: np.ndarray
    inputs: np.ndarray
    classes: np.ndarray
    labelled: np.ndarray


class Record(NamedTuple):
    """`tick` is the number of the feature event that the record is, or follows."""

    is_label: bool
    tick: int
    key: bytes
    value: bytes


@dataclass(frozen=True)
class Workload:
    """Streams drawn at random, each with its own hyperplanes through the centre of the cube."""

    events: int = 2_000_000
    streams: int = 10_000
    width: int = 30
    classes: int = 2
    label_share: float = 0.2
    label_delay: int = 50_000
    hot_share: float = 0.0
    shape: str = "array"
    format: str = "json"
    partitioner: str = "murmur2"

    @property
    def name(self):
        return f"workload-{zlib.crc32(repr(self).encode()):08x}"

    def scaled(self, factor):
        """A shorter or longer run in which each stream still has as many events."""
        return replace(
            self,
            events=round(self.events * factor),
            streams=max(1, round(self.streams * factor)),
            label_delay=round(self.label_delay * factor),
        )

    def chunks(self):
        rng = np.random.default_rng(0)
        planes = rng.standard_normal((self.streams, self.classes, self.width), dtype=np.float32)
        meanings = rng.standard_normal((VOCABULARY, self.width), dtype=np.float32)
        for start in range(0, self.events, CHUNK):
            size = min(CHUNK, self.events - start)
            streams = rng.integers(self.streams, size=size)
            streams[rng.random(size) < self.hot_share] = 0
            if self.shape == "text":
                # Log-uniform ranks follow Zipf's law. A text lies at the sum of its words.
                inputs = (VOCABULARY ** rng.random((size, self.width))).astype(int)
                points = meanings[inputs].sum(axis=1)
            else:
                inputs = rng.random((size, self.width)).round(4)
                points = inputs - 0.5
            classes = np.einsum("ecw,ew->ec", planes[streams], points).argmax(axis=1)
            yield Chunk(streams, inputs, classes, rng.random(size) < self.label_share)

    def truth(self):
        return np.concatenate([chunk.classes for chunk in self.chunks()])

    def records(self):
        """Feature events and labels, in the order in which they happen."""
        describe = self._describer()
        features, labels = codecs(self.format)
        due = {}
        rows = (row for chunk in self.chunks() for row in zip(*chunk, strict=True))
        for tick, (stream, inputs, truth, labelled) in enumerate(rows):
            stream_id = f"user-{stream}"
            ids, key = {"stream_id": stream_id, "event_id": f"e{tick}"}, stream_id.encode()
            yield Record(False, tick, key, features.write(ids | describe(inputs)))
            if labelled:
                due[tick + self.label_delay] = key, labels.write(ids | {"label": f"c{truth}"})
            if tick in due:
                yield Record(True, tick, *due.pop(tick))

    def _describer(self):
        names = [f"feature_{column}" for column in range(self.width)]
        words = np.array([_spell(rank) for rank in range(VOCABULARY)], dtype=object)
        return {
            "array": lambda row: {"features": row},
            "named": lambda row: {"features": dict(zip(names, row.tolist(), strict=True))},
            "text": lambda row: {"text": " ".join(words[row])},
        }[self.shape]


def number_in(name):
    """The number of an event or a class, from its name; -1 for none."""
    return -1 if name is None else int(name[1:])


def _spell(rank):
    """A syllable for each digit, so that rare words are longer."""
    syllables = ("ba", "de", "fi", "go", "ku", "la", "me", "ni", "so", "tu")
    return "".join(syllables[int(digit)] for digit in str(rank))


STANDARD = Workload()

WORKLOADS = {
    "standard": STANDARD,
    "1-stream": replace(STANDARD, streams=1),
    "100-streams": replace(STANDARD, streams=100),
    "million-streams": replace(STANDARD, streams=1_000_000),
    "hot-stream": replace(STANDARD, hot_share=0.5),
    "8-features": replace(STANDARD, width=8),
    # Wide events make shorter runs, so that a backlog stays under a gigabyte.
    "500-features": replace(STANDARD, width=500).scaled(1 / 8),
    "2044-features": replace(STANDARD, width=2044).scaled(1 / 32),
    "40-classes": replace(STANDARD, classes=40),
    "named": replace(STANDARD, shape="named"),
    "text": replace(STANDARD, shape="text"),
    "avro": replace(STANDARD, format="avro"),
    "protobuf": replace(STANDARD, format="protobuf"),
    # librdkafka's own hash puts three records in four on another shard's partition.
    "forwarded": replace(STANDARD, partitioner="consistent"),
}
