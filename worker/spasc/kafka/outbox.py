"""Turns a shard's outputs into records, and keeps them until they are committed."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import repeat, starmap

import msgspec

from spasc.compiled.msgpack import Packed
from spasc.engine.merge import Times
from spasc.engine.outputs import Outputs, Predictions
from spasc.events.formats.codecs import encoder
from spasc.events.messages import Drift, Prediction
from spasc.events.records import Original
from spasc.events.refusals import Refusal
from spasc.kafka.options import WorkerOptions
from spasc.kafka.transaction import Batch
from spasc.monitoring import catalogue
from spasc.monitoring.catalogue import Metric

# With its headers, a dead letter must fit Kafka's usual limit of 1 MB.
_MOST_VALUE_BYTES, _MOST_KEY_BYTES, _MOST_DETAIL_BYTES = 900_000, 50_000, 1000

decode_original = msgspec.msgpack.Decoder(Original).decode


class Writers:
    """The output topics, with their formats."""

    def __init__(self, options: WorkerOptions) -> None:
        self.options = options
        self.predictions = encoder(options, Prediction, options.predictions_topic)
        self.drifts = encoder(options, Drift, options.drift_topic)


@dataclass
class Outbox:
    writers: Writers
    send: Callable[[Batch], None]
    sent: list[Batch | Packed] = field(default_factory=list)  # predictions stay packed
    # For the metrics, which count only what is committed.
    counts: Counter[tuple[Metric, str]] = field(default_factory=Counter)
    event_times: list[Times] = field(default_factory=list)

    def add(self, batch: Batch) -> Batch:
        self.sent.append(batch)
        self.send(batch)
        return batch

    def send_again(self) -> None:
        for item in self.sent:
            if isinstance(item, Batch):
                self.send(item)
            else:
                self._send_predictions(item)

    def _send_predictions(self, packed: Packed) -> None:
        options = self.writers.options
        for made in starmap(Predictions, packed.slices()):
            columns = made.stream_ids, made.event_ids, made.labels, made.confidences, made.concepts
            events = list(map(Prediction, *columns, repeat(options.group), made.probabilities))
            self.send(Batch(options.predictions_topic, made.keys, self.writers.predictions(events)))

    def add_outputs(self, outputs: Outputs) -> None:
        """Refusals of events are left out, since only the caller has those records."""
        writers, options = self.writers, self.writers.options
        if outputs.packed.rows:
            self.sent.append(outputs.packed)
            self._send_predictions(outputs.packed)
            self.counts[catalogue.PREDICTIONS, ""] += outputs.packed.rows
        if outputs.drifts:
            drifts = [
                Drift(d.stream_id, d.event_id, d.kind, d.concept, d.previous, options.group)
                for d in outputs.drifts
            ]
            keys = [str(drift.stream_id).encode() for drift in drifts]
            self.add(Batch(options.drift_topic, keys, writers.drifts(drifts)))
            self.counts.update((catalogue.DRIFT_EVENTS, drift.kind) for drift in drifts)
        for refused in outputs.refused:
            if refused.origin:
                self.add_dead_letter(decode_original(refused.origin), refused.refusal)

    def add_dead_letter(self, original: Original, refusal: Refusal) -> None:
        key = original.key and original.key[:_MOST_KEY_BYTES]
        value = original.value and original.value[:_MOST_VALUE_BYTES]
        headers = {
            "reason": refusal.reason.value,
            "detail": refusal.detail[:_MOST_DETAIL_BYTES].encode(errors="replace").decode(),
            "topic": original.topic,
            "partition": str(original.partition),
            "offset": str(original.offset),
        }
        if (key, value) != (original.key, original.value):
            headers["truncated"] = "true"
        self.add(Batch(self.writers.options.dead_letters_topic, [key], [value], headers=headers))
        self.counts[catalogue.DEAD_LETTERS, refusal.reason.value] += 1

    def clear(self) -> None:
        self.sent, self.counts, self.event_times = [], Counter(), []
