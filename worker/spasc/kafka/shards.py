"""The shards that a worker owns: taking them over, committing them, and letting them go."""

import contextlib
import logging
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future

import numpy as np
from confluent_kafka import KafkaException, TopicPartition

from spasc.engine.aside import NOTHING, Meanwhile
from spasc.errors import DamagedStateError, UnavailableError
from spasc.events import rows
from spasc.events.formats.codecs import decoder
from spasc.events.messages import FeatureEvent, LabelEvent
from spasc.kafka.group import Group, signature
from spasc.kafka.inputs import Reader, Source
from spasc.kafka.membership import Membership
from spasc.kafka.options import WorkerOptions
from spasc.kafka.outbox import Outbox, Writers
from spasc.kafka.owned_shard import OwnedShard
from spasc.kafka.restore import Request
from spasc.kafka.takeover import Restored, Takeovers
from spasc.kafka.transaction import Outcome, Transactions
from spasc.kafka.watcher import Watcher
from spasc.monitoring import catalogue
from spasc.monitoring.metrics import Metrics
from spasc.monitoring.reports import Reporter
from spasc.state.cache import disk_errors, wipe
from spasc.state.folders import StateFolder
from spasc.state.memory import MemoryPlan
from spasc.state.snapshots import Snapshot
from spasc.state.stored_shard import Pressure

log = logging.getLogger(__name__)


class Shards:
    """A shard is restoring, then active. Only an active shard has anything in the transaction."""

    def __init__(
        self,
        options: WorkerOptions,
        group: Group,
        writers: Writers,
        snapshot: Snapshot | None,
        metrics: Metrics,
    ) -> None:
        self._options, self.group, self._writers, self._metrics = options, group, writers, metrics
        self._decoders = {
            rows.EVENT: decoder(options, FeatureEvent),
            rows.LABEL: decoder(options, LabelEvent),
        }
        self.folder = StateFolder(options.state_dir, group.name)
        self.reporter = Reporter(metrics, options.watch_streams)
        self.transactions = Transactions(group, options.partitioner)
        self.reader, self.watcher = Reader(group), Watcher(group, options)
        self.membership, self._takeovers = (
            Membership(group, self),
            Takeovers(group, options, snapshot),
        )
        self._snapshot = snapshot
        self.active: dict[int, OwnedShard] = {}
        self.restoring: dict[int, tuple[Request, Future[Restored]]] = {}
        self.aborted = False  # the active shards' outboxes have to be sent again

    @property
    def is_ready(self) -> bool:
        seeding = any(shard.is_seeding for shard in self.active.values())
        return self.membership.joined and not self.restoring and not seeding

    def assigned(self, shards: list[int]) -> None:
        owned = len(self.active) + len(self.restoring) + len(shards)
        memory = MemoryPlan(self._options.memory_limit, [], owned).shard_bytes
        for number in shards:
            request = Request(number, self.folder.shard(number), memory)
            self.restoring[number] = request, self._takeovers.start(request)

    def revoked(self, shards: list[int]) -> None:
        try:
            if self.active:
                self.commit()
        finally:
            self._drop(shards)

    def lost(self, shards: list[int]) -> None:
        log.warning("This worker fell out of its group, and has lost its shards. Joining again.")
        self._drop(shards)

    def _drop(self, shards: Iterable[int]) -> None:
        """Forget all that is not committed of these shards."""
        outcome = None
        for number in shards:
            if restoring := self.restoring.pop(number, None):
                restoring[0].cancelled.set()
                restoring[1].add_done_callback(_close_unwanted)
            if shard := self.active.pop(number, None):
                self.reader.remove(shard.sources)
                for source in shard.sources:
                    self.watcher.processed.pop(source.partition, None)
                shard.stored.cache.close()
                if shard.outbox.sent and not outcome:
                    outcome = self.transactions.abort()
        if outcome:
            self._failed(outcome)

    def _restore_again(self, shards: list[int], afresh: bool = False) -> None:
        self._drop(shards)
        for number in shards if afresh else ():
            wipe(self.folder.shard(number))
        self.assigned([number for number in shards if number not in self.restoring])

    def for_each(self, action: Callable[[OwnedShard], None]) -> None:
        """Act on the active shards, unless they wait to be sent again."""
        for shard in list(self.active.values()):
            if not self.aborted and self.active.get(shard.number) is shard:
                self._guarded(action, shard)

    def to_back(self, shard: OwnedShard) -> None:
        """Let the others have their turn first."""
        self.active[shard.number] = self.active.pop(shard.number)

    def _guarded(self, action: Callable[[OwnedShard], None], shard: OwnedShard) -> None:
        try:
            with disk_errors(self.folder.path):
                action(shard)
        except DamagedStateError as damage:
            log.warning("Restoring shard %d from Kafka, since %s.", shard.number, damage)
            self._restore_again([shard.number], afresh=True)

    def join(self) -> None:
        self.watcher.start()
        self.membership.join()

    def activate_restored(self) -> None:
        for number in [n for n, (_, future) in self.restoring.items() if future.done()]:
            try:
                stored, sources = self.restoring.pop(number)[1].result()
            except (KafkaException, UnavailableError) as error:
                log.warning("Restoring shard %d failed, and starts again: %s", number, error)
                self.assigned([number])
                continue
            if span := self._options.skip_labels:
                rules = stored.shard.core.rules
                rules.skip_from, rules.skip_to = span.start, span.end + 1
            outbox = Outbox(self._writers, self.transactions.send)
            shard = self.active[number] = OwnedShard(
                number, self.group, stored, self._decoders, outbox, self._snapshot
            )
            for source in sources:
                self._add_source(shard, source)
            self._metrics.add(catalogue.RESTORES)
            self._metrics.set(catalogue.RESTORED_BYTES, self._takeovers.restorer.bytes_read)

    def _add_source(self, shard: OwnedShard, source: Source) -> None:
        shard.add_source(source)
        self.reader.add(source)

    def follow_inputs(self) -> None:
        """Take up partitions that have been added, and start again where one has been cut."""
        read = {source.partition for shard in self.active.values() for source in shard.sources}
        for (topic, number), end in self.watcher.ends.items():
            shard = self.active.get(number % self.group.shards)
            if shard and (topic, number) not in read and topic != self.group.internal.forward:
                log.info("Shard %d now also reads %s [%d].", shard.number, topic, number)
                self._add_source(
                    shard, Source((topic, number), self._takeovers.kinds[topic], 0, end)
                )
        if lost := [n for n, shard in self.active.items() if any(s.lost for s in shard.sources)]:
            self.commit()
            self._restore_again(lost)

    def _plan(self) -> MemoryPlan:
        shards = [shard.stored for shard in self.active.values()]
        return MemoryPlan(self._options.memory_limit, shards, len(shards) + len(self.restoring))

    def commit(self, meanwhile: Meanwhile = NOTHING) -> bool:
        """Commit whatever the shards have done, in one transaction. Return whether any had.

        `meanwhile` is advanced while Kafka works, and must change no shard's state.
        """
        started, plan = time.monotonic(), self._plan()
        if self.aborted:
            self.aborted = False
            for shard in self.active.values():
                shard.outbox.send_again()
        for shard in self.active.values():
            pressure = Pressure(shard.aged_position, plan.excess_bytes(shard.stored))
            if not shard.is_sealed and shard.has_news(pressure):
                shard.seal(int(time.time() * 1000), pressure)
        if sealed := [shard for shard in self.active.values() if shard.is_sealed]:
            offsets = {
                place: at for shard in sealed for place, at in shard.sealed_offsets().items()
            }
            outcome = self.transactions.commit(
                [TopicPartition(*place, at, signature(at)) for place, at in offsets.items()],
                self.membership.metadata(),
                meanwhile,
            )
            if outcome is not Outcome.COMMITTED:
                self._failed(outcome)
                return True
            self.watcher.processed |= offsets
            self._metrics.observe(catalogue.COMMIT_TIME, np.array([time.monotonic() - started]))
            self._settle(sealed)
        self.for_each(lambda shard: plan.enforce(shard.stored))
        return bool(sealed)

    def _settle(self, sealed: list[OwnedShard]) -> None:
        # All the outboxes are emptied first: what is committed must never be sent again.
        now = time.time() * 1000
        for shard in sealed:
            self._count(shard, now)
            shard.outbox.clear()
        for shard in sealed:
            self._guarded(OwnedShard.committed, shard)

    def _count(self, shard: OwnedShard, now: float) -> None:
        for (metric, label), count in shard.outbox.counts.items():
            self._metrics.add(metric, count, label)
        if times := shard.outbox.event_times:
            seconds = np.maximum(now - np.concatenate(times), 0) / 1000
            self._metrics.observe(catalogue.PREDICTION_LATENCY, seconds)
        self.reporter.count_committed(shard.stored)

    def _failed(self, outcome: Outcome) -> None:
        self._metrics.add(catalogue.ABORTS)
        if outcome is Outcome.ABORTED:
            self.aborted = True
            return
        self.aborted = False
        for shard in self.active.values():
            shard.outbox.clear()
        self._restore_again(list(self.active))

    def close(self, commit: bool) -> None:
        with contextlib.ExitStack() as last_first:
            for part in self.folder, self._takeovers, self.watcher, self.reader:
                last_first.callback(part.close)
            last_first.callback(self._drop_all)  # leaving may bring a late assignment
            last_first.callback(self.membership.leave)
            last_first.callback(self._drop_all)
            # Not left to `revoked`: a consumer that is closing may not give what a commit needs.
            if commit and self.active:
                self.commit()

    def _drop_all(self) -> None:
        self._drop([*self.restoring, *self.active])


def _close_unwanted(future: Future[Restored]) -> None:
    if not future.cancelled() and not future.exception():
        future.result().stored.cache.close()
