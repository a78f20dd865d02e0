"""The events and labels of a fault run, and what an undisturbed engine makes of them."""

import time

import msgspec
import numpy as np
from confluent_kafka import Producer

from spasc.compiled import entry
from spasc.compiled.raw import address_of
from spasc.engine.options import EngineOptions
from spasc.engine.shard import Shard
from spasc.events import rows
from spasc.events.messages import FeatureEvent, LabelEvent
from spasc.events.rows import row_at
from spasc.state.records import decode_block_part
from tests.support.engine import decode
from tests.support.worker import read_topic

WIDTH, LABEL_DELAY, LABEL_SHARE = 30, 500, 0.2


class Load:
    """Event `n` is step `2n`, and its label is step `2n + 1`."""

    def __init__(self, seed, events):
        rng, self.events = np.random.default_rng(seed), events
        self.streams = rng.integers(max(events // 400, 20), size=events)
        self.values = rng.integers(100, size=(events, WIDTH), dtype=np.uint8)
        flipped = np.arange(events) * 4 // events % 2 == 1
        self.classes = (self.values[np.arange(events), self.streams % WIDTH] >= 50) != flipped
        self.labelled = np.flatnonzero(rng.random(events) < LABEL_SHARE)
        steps = np.concatenate([2 * np.arange(events), 2 * self.labelled + 1])
        self.steps = steps[np.argsort(self._tick(steps), kind="stable")]
        self.start_ms = int(time.time() * 1000) - events - LABEL_DELAY

    @staticmethod
    def _tick(steps):
        return steps // 2 + steps % 2 * LABEL_DELAY

    def value(self, step):
        number = step // 2
        stream = int(self.streams[number])
        if step % 2:
            return msgspec.json.encode(LabelEvent(stream, number, bool(self.classes[number])))
        return msgspec.json.encode(FeatureEvent(stream, number, None, self.values[number].tolist()))

    def send(self, pipeline, progress=lambda: 1, label_partitioner="murmur2_random"):
        """Send everything, but never further than the share that `progress` gives."""
        config = {"bootstrap.servers": pipeline.brokers, "enable.idempotence": True, "log_level": 0}
        config |= {"queue.buffering.max.messages": 0, "batch.num.messages": 200}
        topics = pipeline.topics["features"], pipeline.topics["labels"]
        producers = [
            Producer(config | {"partitioner": partitioner})
            for partitioner in ("murmur2_random", label_partitioner)
        ]
        for start in range(0, len(self.steps), 100):
            while start > progress() * len(self.steps):
                time.sleep(0.01)
            for step in self.steps[start : start + 100].tolist():
                key, when = str(self.streams[step // 2]), self.start_ms + self._tick(step)
                producers[step % 2].produce(topics[step % 2], self.value(step), key, timestamp=when)
            for producer in producers:
                producer.poll(0)
        assert not any(producer.flush(120) for producer in producers)

    def predictions(self, steps):
        """Those of a fresh engine that takes these steps, by event."""
        shard, made = Shard(EngineOptions()), {}
        for batch in np.array_split(steps, len(steps) // 5000 + 1):
            addresses, alive = np.zeros(len(batch), np.int64), []
            for parity, kind in enumerate((rows.EVENT, rows.LABEL)):
                chosen = batch % 2 == parity
                alive.append(decode(kind, list(map(self.value, batch[chosen].tolist())))[0])
                addresses[chosen] = alive[-1].addresses()
            while len(addresses):
                outputs = shard.process(addresses)
                said, addresses = outputs.predictions, addresses[outputs.done :]
                answers = zip(said.labels, said.confidences, said.concepts, strict=True)
                made.update(zip(said.event_ids, answers, strict=True))
        return made


def logged_steps(pipeline):
    """The events and the learnt labels in the group's log, each shard's in order."""
    steps, parts = [], {}
    for record in read_topic(pipeline.brokers, f"{pipeline.group}-log"):
        block, position, data = decode_block_part(record.value())
        parts.setdefault(record.partition(), []).append(data)
        if position + len(data) == block.end:
            steps.append(
                _steps_in(np.frombuffer(b"".join(parts.pop(record.partition())), np.uint8))
            )
    return np.concatenate(steps)


@entry
def _steps_in(block):
    steps, at = [], 0
    while at < len(block):
        row, number = row_at(address_of(block) + at), 0
        for digit in rows.event_id(row):
            number = 10 * number + digit - ord("0")
        if row.kind == rows.EVENT or row.kind == rows.LEARNT:
            steps.append(2 * number + (row.kind == rows.LEARNT))
        at += row.size
    return np.array(steps, np.int64)
