"""Reads the metrics off a worker's shards."""

import math
from collections.abc import Collection, Sequence

import numpy as np

from spasc.compiled import clear
from spasc.engine import checkpoints
from spasc.engine.residents import POOL_SIZES
from spasc.engine.stream import Stream
from spasc.monitoring import catalogue
from spasc.monitoring.metrics import Metrics
from spasc.outcomes import MAX_WATCHED_CLASSES, OUTCOMES
from spasc.state.memory import used_by
from spasc.state.stored_shard import StoredShard

NOTABLE_STREAMS = 10  # of the busiest, and as many of the least accurate
ENOUGH_LABELS = 30  # to call a stream inaccurate
_ACCURACY_MEMORY = 1000
_SURVEYED_SLOTS = 32_768  # in each report, so that its cost does not grow with the streams
_ADDRESS, _EVENTS, _LABELS, _ACCURACY = range(4)


class Reporter:
    def __init__(self, metrics: Metrics, watched: Collection[str]) -> None:
        self._metrics, self._watched = metrics, {name.encode() for name in watched}
        self._scored = self._correct = 0.0
        self._classes: set[str] = set()
        self._notable: set[bytes] = set()
        self._surveys = 0
        metrics.set(catalogue.ACCURACY, math.nan)

    def count_committed(self, stored: StoredShard) -> None:
        metrics, tally = self._metrics, stored.shard.core.tally
        if not (tally.scored or tally.outcomes.any()):
            return
        for outcome, count in zip(OUTCOMES, tally.outcomes.tolist(), strict=True):
            metrics.add(catalogue.LABELS, count, outcome)
        metrics.add_buckets(catalogue.LABEL_DELAY, tally.delays, tally.delay_ms / 1000)
        metrics.add(catalogue.SCORED, tally.scored)
        metrics.add(catalogue.SCORED_CORRECT, tally.correct)
        metrics.add(catalogue.BASELINE_CORRECT, tally.baseline_correct)
        if tally.scored:
            kept = math.exp(-tally.scored / _ACCURACY_MEMORY)
            self._scored = kept * self._scored + tally.scored
            self._correct = kept * self._correct + tally.correct
            metrics.set(catalogue.ACCURACY, self._correct / self._scored)
        for known in tally.classes:
            name = known.text.tobytes().decode()
            if name in self._classes or len(self._classes) < MAX_WATCHED_CLASSES:
                self._classes.add(name)
                metrics.add(catalogue.CLASS_LABELS, known.actual, name)
                metrics.add(catalogue.CLASS_PREDICTED, known.predicted, name)
                metrics.add(catalogue.CLASS_CORRECT, known.correct, name)
        clear(tally)

    def report_totals(self, shards: Sequence[StoredShard]) -> None:
        metrics, ledgers = self._metrics, [stored.shard.core.ledger for stored in shards]
        sizes = np.zeros(POOL_SIZES, np.int64)
        for stored in shards:
            sizes += stored.shard.residents.pool_sizes
        metrics.set(
            catalogue.POOL_SIZE,
            {str(size): n for size, n in enumerate(sizes.tolist()) if n or not size},
        )
        metrics.set(catalogue.STREAMS, int(sizes.sum()))
        metrics.set(catalogue.STREAMS_IN_MEMORY, sum(s.shard.residents.count for s in shards))
        metrics.set(catalogue.STATE_BYTES, sum(map(used_by, shards)))
        metrics.set(catalogue.PENDING_EVENTS, sum(ledger.pending_events for ledger in ledgers))
        metrics.set(catalogue.WAITING_LABELS, sum(ledger.waiting_labels for ledger in ledgers))

    def load_watched(self, stored: StoredShard) -> None:
        for name in self._watched:
            if not stored.shard.locate(name):
                stored.shard.recall(name)

    def report_streams(self, shards: Sequence[StoredShard]) -> None:
        """Survey some more streams, and report those that stand out among all surveyed so far."""
        streams: dict[bytes, Stream] = {}
        for stored in shards:
            slots = _SURVEYED_SLOTS // len(shards) + 1
            found = checkpoints.survey(stored.shard.core, self._surveys * slots, slots)
            judged = found[found[:, _LABELS] >= ENOUGH_LABELS]
            roots = [
                *found[np.argsort(-found[:, _EVENTS])[:NOTABLE_STREAMS], _ADDRESS],
                *judged[np.argsort(judged[:, _ACCURACY])[:NOTABLE_STREAMS], _ADDRESS],
                *map(stored.shard.locate, self._notable | self._watched),
            ]
            candidates = (Stream.at(int(root)) for root in roots if root)
            streams |= {stream.id.tobytes(): stream for stream in candidates if stream.events}
        self._surveys += 1
        busiest = sorted(streams, key=lambda name: -streams[name].events)
        worst = sorted(
            (name for name in streams if streams[name].labels >= ENOUGH_LABELS),
            key=lambda name: streams[name].accuracy,
        )
        self._notable = {*busiest[:NOTABLE_STREAMS], *worst[:NOTABLE_STREAMS]}
        names = (self._notable | self._watched) & streams.keys()
        shown = {name.decode(): streams[name] for name in names}
        accuracies = {name: stream.accuracy for name, stream in shown.items() if stream.labels}
        self._metrics.set(catalogue.STREAM_ACCURACY, accuracies)
        for metric, field in (
            (catalogue.STREAM_EVENTS, "events"),
            (catalogue.STREAM_LABELS, "labels"),
            (catalogue.STREAM_DRIFT_EVENTS, "drifts"),
            (catalogue.STREAM_POOL_SIZE, "pool_size"),
        ):
            self._metrics.set(metric, {name: getattr(s, field) for name, s in shown.items()})
