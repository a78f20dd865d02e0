"""Drives a shard with events as JSON would bring them, without Kafka."""

import json
import time
from dataclasses import asdict

import numpy as np

from spasc.engine.options import EngineOptions
from spasc.engine.shard import Shard
from spasc.events import rows
from spasc.events.formats.codecs import decoder
from spasc.events.formats.options import FormatOptions
from spasc.events.messages import FeatureEvent, LabelEvent
from spasc.events.records import Records, rows_from_records
from spasc.outcomes import OUTCOMES

DECODERS = {
    rows.EVENT: decoder(FormatOptions(), FeatureEvent),
    rows.LABEL: decoder(FormatOptions(), LabelEvent),
}


def event(stream, number, features=(0.0, 1.0), **more):
    return {"stream_id": stream, "event_id": number, "features": features, **more}


def label(stream, number, value, **more):
    return {"stream_id": stream, "event_id": number, "label": value, **more}


def is_label(record):
    return not record.keys() & {"features", "sparse", "text"}


def decode(kind, values, times=None, keys=None):
    """The rows and the refusals of raw values."""
    count = len(values)
    records = Records(
        kind, "in", 0, list(range(count)), times or [0] * count, keys or [None] * count, values
    )
    return rows_from_records(records, DECODERS[kind])


def drifting_records(seed, streams, events, width=3, label_share=0.5, delay=7):
    """Events of some streams whose rule flips now and then, with late labels, in order of time."""
    rng, records, due = np.random.default_rng(seed), [], {}
    for number in range(events):
        stream, values = int(rng.integers(streams)), rng.random(width).round(3)
        records.append(event(f"s{stream}", number, values.tolist()))
        flipped = number * 4 // events % 2
        if rng.random() < label_share:
            truth = "yes" if (values[stream % width] > 0.5) != flipped else "no"
            due[number + delay] = label(f"s{stream}", number, truth)
        if number in due:
            records.append(due.pop(number))
    return timed(records)


def timed(records):
    """The records with rising timestamps, from two hours ago: Kafka deletes much older ones."""
    start = (int(time.time()) - 2 * 3600) * 1000
    return [record | {"time": start + tick} for tick, record in enumerate(records)]


class Driver:
    def __init__(self, **options):
        self.shard = Shard(EngineOptions(**options))
        self.predictions, self.drifts, self.refused = [], [], []

    def feed(self, *records):
        """Process dicts as one batch. Return the last prediction so far."""
        addresses, alive = np.zeros(len(records), np.int64), []
        for kind in rows.EVENT, rows.LABEL:
            chosen = [
                i for i, record in enumerate(records) if is_label(record) == (kind == rows.LABEL)
            ]
            values = [json.dumps(records[index]).encode() for index in chosen]
            batch, refusals = decode(kind, values, [records[i].get("time", 0) for i in chosen])
            addresses[chosen] = batch.addresses()
            alive.append(batch)
            self.refused += refusals.values()
        self._note(self.shard.process_all(addresses))
        return self.predictions[-1] if self.predictions else None

    def expire(self):
        """End the wait of all that has been processed."""
        end = self.shard.position
        while self.shard.horizon < end:
            self._note(self.shard.expire_some(end))

    def _note(self, all_outputs):
        for outputs in all_outputs:
            made = outputs.predictions
            columns = made.stream_ids, made.event_ids, made.labels, made.confidences, made.concepts
            names = "stream_id", "event_id", "label", "confidence", "concept"
            self.predictions += [
                dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)
            ]
            self.drifts += [asdict(drift) | {"index": None} for drift in outputs.drifts]
            self.refused += [refused.refusal for refused in outputs.refused]

    @property
    def outcomes(self):
        counts = zip(OUTCOMES, self.shard.core.tally.outcomes.tolist(), strict=True)
        return {outcome: count for outcome, count in counts if count}

    def stream(self, name):
        return self.shard.summary(name.encode())


def by_event(predictions):
    """Predictions in a form that does not depend on their order or their group."""
    found = {
        (made["stream_id"], made["event_id"]): (made["label"], made["confidence"], made["concept"])
        for made in predictions
    }
    assert len(found) == len(predictions), "an event was predicted twice"
    return found


def undisturbed(records, **options):
    driver = Driver(**options)
    driver.feed(*records)
    return by_event(driver.predictions)
