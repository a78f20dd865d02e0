"""The worker's loop."""

import contextlib
import gc
import logging
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any, Self

from spasc.engine.aside import Meanwhile
from spasc.engine.warm_up import warm_up
from spasc.errors import UnavailableError
from spasc.kafka.group import Group
from spasc.kafka.options import WorkerOptions
from spasc.kafka.outbox import Writers
from spasc.kafka.owned_shard import OwnedShard
from spasc.kafka.shards import Shards
from spasc.kafka.upkeep import Upkeep
from spasc.monitoring import catalogue
from spasc.monitoring.metrics import Metrics
from spasc.monitoring.server import Health, MetricsServer
from spasc.state.snapshots import Snapshot

log = logging.getLogger(__name__)

_IDLE_SECONDS = 0.1  # the longest wait for input, between looks at the group
_GATHER_SECONDS = 0.01  # with a commit ahead, input is left to gather for up to this long
_TURN_SECONDS = 0.03  # the least that shards get in one turn, even if a commit is due
_RETRY_SECONDS = 1
_SHORTEST_INTERVAL = 0.6  # as a share of --commit-interval
_READS_AHEAD = 6
_SWITCH_SECONDS = 0.0002  # how long another thread waits for the interpreter, to start a kernel


class Worker:
    """`with Worker(options) as worker: worker.run(stop)`. A test may call `step` instead."""

    def __init__(self, options: WorkerOptions) -> None:
        self.options, self.metrics, self.health = options, Metrics(), Health()
        self._interval = options.commit_interval.total_seconds()
        self._commit_at = self._decode_at = self._turn_ends = 0.0
        self._busy = False
        with contextlib.ExitStack() as opened:
            host, port = options.metrics_host, options.metrics_port
            self.server = MetricsServer(host, port, self.metrics, self.health)
            opened.callback(self.server.close)
            snapshot = Snapshot(options.from_snapshot, options) if options.from_snapshot else None
            group = Group.prepare(options)
            warm_up(options)  # before joining, so that no shard waits for the compiler
            writers = self._connect_formats()
            self._shards = Shards(options, group, writers, snapshot, self.metrics)
            opened.push(lambda failure, *_: self._shards.close(commit=failure is None))
            self._upkeep = Upkeep(options, self._shards, self.metrics)
            self._shards.join()
            self._opened = opened.pop_all()
        log.info(
            "Joining the group %s, of %d shards. Metrics are at http://%s:%d/metrics",
            *(group.name, group.shards, host, self.server.server_port),
        )

    def _connect_formats(self) -> Writers:
        while True:
            try:
                return Writers(self.options)
            except UnavailableError as error:
                log.warning("Waiting: %s", error)
                time.sleep(_RETRY_SECONDS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: Any) -> None:
        self.health.ready = False
        self._opened.__exit__(*failure)

    def run(self, stop: threading.Event) -> None:
        """Work until `stop` is set. Leaving the `with` block then commits."""
        # A batch makes thousands of objects and no cycles. Collecting among them is wasted time.
        gc.freeze()
        gc.set_threshold(100_000)
        sys.setswitchinterval(_SWITCH_SECONDS)
        while not stop.is_set():
            self.step()

    def step(self) -> None:
        shards = self._shards
        self.health.last_turn = time.monotonic()
        self.metrics.set(catalogue.LAST_TURN, time.time())
        shards.membership.poll()
        shards.activate_restored()
        can_write = shards.transactions.prepare(_IDLE_SECONDS)
        self.health.ready = can_write and shards.is_ready
        if not can_write:
            return
        self._read()
        self._busy, self._turn_ends = False, max(self._commit_at, time.monotonic() + _TURN_SECONDS)
        shards.for_each(self._advance)
        if not self._busy:
            shards.for_each(OwnedShard.publish)
        if time.monotonic() >= self._commit_at:
            self._commit()

    def _read(self) -> None:
        reader, until_commit = self._shards.reader, self._commit_at - time.monotonic()
        if self._busy:
            # Most reading is then done beside the engine. But one shard's heavy work must not
            # keep the others' input from them.
            if time.monotonic() - reader.read_at > _TURN_SECONDS:
                reader.read(0, expect_many=True)
        elif until_commit > 0:
            reader.read(min(until_commit, _GATHER_SECONDS), expect_many=True)
        else:
            reader.read(_IDLE_SECONDS / (10 if self._shards.restoring else 1), expect_many=False)

    def _advance(self, shard: OwnedShard) -> None:
        if time.monotonic() > self._turn_ends:
            self._busy = True
        elif time.monotonic() > self._decode_at:
            self._shards.to_back(shard)
            with self._waiting_for_formats():
                self._busy |= shard.advance(self._beside_the_engine)

    def _beside_the_engine(self) -> Meanwhile:
        for shard in self._shards.active.values():
            shard.publish()
            yield
        yield from self._read_ahead()

    def _read_ahead(self) -> Meanwhile:
        """Work that changes no state, so it can go on beside the engine or a commit."""
        yield from self._decode_ahead()
        for _ in range(_READS_AHEAD):
            if not self._shards.reader.has_more:  # live traffic is left to gather into batches
                return
            self._shards.reader.read(0, expect_many=True)
            yield
            yield from self._decode_ahead()

    def _decode_ahead(self) -> Meanwhile:
        for shard in self._shards.active.values():
            if time.monotonic() > self._decode_at:
                with self._waiting_for_formats():
                    yield from shard.decode_ahead()

    @contextlib.contextmanager
    def _waiting_for_formats(self) -> Iterator[None]:
        try:
            yield
        except UnavailableError as error:
            log.warning("Waiting: %s", error)
            self._decode_at = time.monotonic() + _RETRY_SECONDS

    def _commit(self) -> None:
        started, reader = time.monotonic(), self._shards.reader
        is_live, since = not reader.has_more, reader.read_at
        if self._shards.commit(meanwhile=self._read_ahead()):
            # What came just after the last read should be readable an interval after that, if
            # the next commit takes as long as this one. A backlog is in no such hurry.
            early = since + self._interval - (time.monotonic() - since)
            soonest = started + _SHORTEST_INTERVAL * self._interval
            self._commit_at = max(early, soonest) if is_live else started + self._interval
        self._upkeep.run()
