"""What a worker does besides processing: ending waits, trimming, and reporting."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from spasc.kafka.cluster import PARTITIONERS
from spasc.kafka.options import WorkerOptions
from spasc.kafka.owned_shard import OwnedShard
from spasc.kafka.shards import Shards
from spasc.monitoring import catalogue
from spasc.monitoring.metrics import Metrics
from spasc.units import milliseconds

log = logging.getLogger(__name__)

# A changed stream is checkpointed within about the label wait, kept between these. Until then the
# log cannot be trimmed past its change, and an erased stream keeps its last checkpoint.
_CHECKPOINT_AGES = timedelta(seconds=10), timedelta(minutes=10)
_BUDGET_SECONDS = 0.01  # for one shard's expiry, in one turn
TOUCH_SECONDS = 3600


@dataclass
class _Chore:
    period: float
    do: Callable[[], None]
    done_at: float = 0


class Upkeep:
    """It runs between two transactions."""

    def __init__(self, options: WorkerOptions, shards: Shards, metrics: Metrics) -> None:
        self._options, self._shards, self._metrics = options, shards, metrics
        shortest, longest = _CHECKPOINT_AGES
        age = min(
            max(options.label_wait, shortest), longest, (options.stream_ttl or longest * 2) / 2
        )
        self._checkpoint_age_ms = milliseconds(age)
        self._told_of_forwarding = False
        self._chores = [
            _Chore(0.1, self._report),
            _Chore(0.5, shards.follow_inputs),
            _Chore(0.5, self._for_each(self._plan_ahead)),
            _Chore(1, self._report_streams),
            _Chore(5, self._for_each(self._trim)),
            _Chore(60, lambda: shards.folder.sweep([*shards.active, *shards.restoring])),
            _Chore(TOUCH_SECONDS, self._for_each(OwnedShard.touch)),
        ]

    def run(self) -> None:
        if self._shards.watcher.failure:
            raise self._shards.watcher.failure
        for chore in self._chores:
            if time.monotonic() - chore.done_at >= chore.period:
                chore.done_at = time.monotonic()
                chore.do()
        self._for_each(self._expire)()

    def _for_each(self, chore: Callable[[OwnedShard], None]) -> Callable[[], None]:
        return lambda: self._shards.for_each(chore)

    def _plan_ahead(self, shard: OwnedShard) -> None:
        stored, settled = shard.stored, self._shards.watcher.settled_ms
        aged = int(time.time() * 1000) - self._checkpoint_age_ms
        shard.aged_position = stored.position_at(aged, stored.shard.replay_from)
        waited = settled - milliseconds(self._options.label_wait)
        shard.expired_position = stored.position_at(waited, stored.shard.horizon)
        if ttl := self._options.stream_ttl:
            deadline = time.monotonic() + _BUDGET_SECONDS
            while stored.erase_idle(settled - milliseconds(ttl)) and time.monotonic() < deadline:
                pass

    def _expire(self, shard: OwnedShard) -> None:
        deadline = time.monotonic() + _BUDGET_SECONDS
        while shard.stored.shard.horizon < shard.expired_position and time.monotonic() < deadline:
            for outputs in shard.stored.shard.expire_some(shard.expired_position):
                shard.outbox.add_outputs(outputs)

    def _trim(self, shard: OwnedShard) -> None:
        internal = self._shards.group.internal
        forwarded = shard.stored.head.offsets.get((internal.forward, shard.number), 0)
        offsets = {internal.log: shard.stored.trim(), internal.forward: forwarded}
        for topic, offset in offsets.items():
            if offset > shard.trimmed.get(topic, 0):
                self._shards.watcher.trims[topic, shard.number] = shard.trimmed[topic] = offset

    def _report(self) -> None:
        shards, metrics, ends = self._shards, self._metrics, self._shards.watcher.ends
        metrics.set(catalogue.SHARDS, len(shards.active) + len(shards.restoring))
        metrics.set(catalogue.SHARDS_RESTORING, len(shards.restoring))
        metrics.set(
            catalogue.CONSUMER_LAG, sum(shard.lag(ends) for shard in shards.active.values())
        )
        shards.reporter.report_totals([shard.stored for shard in shards.active.values()])

    def _report_streams(self) -> None:
        self._shards.for_each(lambda shard: self._shards.reporter.load_watched(shard.stored))
        self._shards.reporter.report_streams([s.stored for s in self._shards.active.values()])
        if not self._told_of_forwarding and any(self._metrics.get(catalogue.FORWARDED).values()):
            self._told_of_forwarding = True
            log.warning(
                "Some records are on another partition than their stream's, and are being "
                "forwarded. Nothing is lost, but it costs speed. To avoid it, key each record by "
                "its stream_id, have the producer hash keys with %s (in librdkafka, "
                "partitioner=%s), and give both input topics %d partitions, or a multiple of that.",
                self._options.partitioner,
                PARTITIONERS[self._options.partitioner][1],
                self._shards.group.shards,
            )
