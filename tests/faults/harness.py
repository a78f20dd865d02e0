"""Three workers under load meet one fault after another. Nothing may be lost or doubled."""

import contextlib
import json
import random
import shutil
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from spasc.engine.options import EngineOptions
from spasc.engine.shard import Shard
from spasc.kafka.cluster import patiently
from spasc.kafka.group import Offsets
from spasc.kafka.options import GroupOptions
from spasc.kafka.tools import Tools
from spasc.state.snapshots import Snapshot
from tests.faults.load import Load, logged_steps
from tests.support.broker import Broker
from tests.support.worker import read_topic, wait_for

# Short timeouts let many faults fit in a run.
SESSION_SECONDS = 2
QUICK = {"session.timeout.ms": 1000 * SESSION_SECONDS, "heartbeat.interval.ms": 200}
QUICK |= {"transaction.timeout.ms": 3000}
# Small, rare fetches make a backlog last through its faults.
THROTTLED = {"queued.min.messages": 150, "fetch.queue.backoff.ms": 150}
THROTTLED |= {"max.partition.fetch.bytes": 50_000}
WORKERS, PARTITIONS = 3, 4
SECONDS_A_FAULT = 3


class Round:
    """One group, through a backlog or under live load."""

    def __init__(self, cluster, pipeline, seed, events, live):
        self.cluster, self.pipeline, self.live = cluster, pipeline, live
        self.rng, self.load = random.Random(seed), Load(seed, events)
        self.workers = {}  # by the name of their disk
        self.injected = Counter()
        self._options = GroupOptions(brokers=pipeline.brokers, group=pipeline.group)

    def run(self, faults):
        """Inject faults for as long as there is work left. Then check the outcome."""
        if not self.live:
            self.load.send(self.pipeline)
        for disk in range(WORKERS):
            self.start(disk)
        for worker in self.workers.values():
            worker.wait_until_ready()
        started, limit = time.monotonic(), [0.0]

        def progress():
            paced = (time.monotonic() - started) / (SECONDS_A_FAULT * len(faults))
            return 1 if limit[0] == 1 else min(paced, limit[0])

        with Tools(self._options) as tools, ThreadPoolExecutor(1) as background:
            self._offsets = Offsets(tools.group.cluster, self.pipeline.group)
            # Live labels come from another client's hash, so most are forwarded.
            arguments = self.pipeline, progress, "consistent"
            sent = background.submit(self.load.send, *arguments) if self.live else None
            try:
                for number, fault in enumerate(faults):
                    limit[0] = (number + 1.5) / (len(faults) + 1)
                    self._inject(fault)
            finally:
                limit[0] = 1
            if sent:
                sent.result()
            self._finish()
            self._check(tools)
            self._offsets.close()

    def _inject(self, fault):
        before = self.processed("features")
        if before < self.load.events:
            fault(self)
            self.injected[fault.__name__] += 1
            if self.rng.random() < 0.7:  # otherwise the next fault falls into the recovery
                wait_for(
                    lambda: self.processed("features") > before or self._idle(), 120, "progress"
                )

    def start(self, disk, throttled=True):
        properties = QUICK | (THROTTLED if throttled and not self.live else {})
        flags = [word for item in properties.items() for word in ("-X", "{}={}".format(*item))]
        # A short wait brings checkpoints, expiry and trimming into play. A live run needs its log.
        flags += [] if self.live else ["--label-wait", "10s"]
        self.workers[disk] = self.pipeline.start(*flags, disk=f"disk-{disk}")

    def victim(self):
        disk = self.rng.choice(sorted(self.workers))
        return disk, self.workers[disk]

    def files(self, disk):
        return sorted((self.pipeline.folder / f"disk-{disk}").glob("*/*/shard-*/*"))

    def _partitions(self, topic):
        return [(self.pipeline.topics.get(topic, topic), number) for number in range(PARTITIONS)]

    def processed(self, topic):
        for worker in self.workers.values():
            assert worker.process.poll() is None, worker.log
        committed = patiently(self._offsets.committed, self._partitions(topic))
        return sum(offset for offset, _ in committed.values())

    def _idle(self):
        topics = "features", "labels", f"{self.pipeline.group}-forward"
        ends = (patiently(self._offsets.ends, self._partitions(topic)) for topic in topics)
        return all(
            self.processed(t) >= sum(end.values()) for t, end in zip(topics, ends, strict=True)
        )

    def _finish(self):
        if not self.live:
            for disk in list(self.workers):
                self.workers[disk].wait_until_ready().stop()
                self.start(disk, throttled=False)
        wait_for(lambda: self._idle() and self._idle(), 600, "the end of the input")
        while self.workers:
            self.workers.popitem()[1].wait_until_ready().stop()

    def _check(self, tools):
        load, published = self.load, {}
        for record in read_topic(self.pipeline.brokers, self.pipeline.topics["predictions"]):
            made = json.loads(record.value())
            assert made["event_id"] not in published, f"{made} is doubled"
            published[made["event_id"]] = made["label"], made["confidence"], made["concept"]
        assert len(published) == load.events
        assert self.pipeline.read("dead-letters") == []
        steps = logged_steps(self.pipeline) if self.live else load.steps
        assert np.array_equal(np.sort(steps), np.sort(load.steps)), "the log is not the input"
        assert published == load.predictions(steps)

        tools.snapshot(path := self.pipeline.folder / "end.snapshot")
        shard, learnt = Shard(EngineOptions()), Counter()
        for frame in Snapshot(path, shard.options).frames(0):
            for piece in (piece for piece in frame.pieces if piece.packed):
                shard.load(piece.packed)
                learnt[int(piece.stream_id)] = shard.summary(piece.stream_id).labels
        assert learnt == Counter(load.streams[load.labelled].tolist()), "each label is learnt once"


def kill(run):
    disk, worker = run.victim()
    worker.kill()
    run.start(disk)


def freeze(run):
    _, worker = run.victim()
    worker.process.send_signal(signal.SIGSTOP)
    time.sleep(SESSION_SECONDS + 0.5 + 2 * run.rng.random())
    worker.process.send_signal(signal.SIGCONT)


def scale_out_or_in(run):
    if len(run.workers) <= WORKERS - (run.rng.random() < 0.5):
        run.start(min(set(range(WORKERS + 1)) - run.workers.keys()))
    else:
        disk, worker = run.victim()
        worker.wait_until_ready().stop()
        del run.workers[disk]


def rebalance_during_restore(run):
    disk, worker = run.victim()
    worker.wait_until_ready().stop()
    shutil.rmtree(run.pipeline.folder / f"disk-{disk}", ignore_errors=True)
    run.start(disk)
    restoring = run.workers[disk]
    wait_for(lambda: restoring.metric("spasc_shards") or restoring.get("/readyz"), 120)
    other = run.rng.choice(sorted(run.workers.keys() - {disk}))
    run.workers[other].process.terminate()
    assert run.workers[other].process.wait(60) in (0, -signal.SIGTERM), run.workers[other].log
    run.start(other)


def restart_broker(run):
    _replace_broker(run, Broker.stop)


def kill_broker(run):
    _replace_broker(run, Broker.kill)


def _replace_broker(run, end):
    wait_for(run.cluster.is_in_sync, 120)
    end(node := run.rng.choice(run.cluster.nodes))
    node.start()


def wipe_disk(run):
    _spoil(run, lambda file: shutil.rmtree(file.parents[3], ignore_errors=True))


def corrupt_disk(run):
    def scribble(file):
        with contextlib.suppress(FileNotFoundError), file.open("r+b") as opened:
            for _ in range(5):
                opened.seek(run.rng.randrange(file.stat().st_size + 1))
                opened.write(run.rng.randbytes(run.rng.choice([1, 64, 5000])))

    _spoil(run, scribble)


def _spoil(run, spoil):
    """Under a running worker, or between a kill and a start."""
    disk, worker = run.victim()
    if restart := run.rng.random() < 0.6:
        worker.kill()
    for file in run.files(disk):
        spoil(file)
    if restart:
        run.start(disk)


FAULTS = (
    kill,
    freeze,
    scale_out_or_in,
    rebalance_during_restore,
    restart_broker,
    kill_broker,
    wipe_disk,
    corrupt_disk,
)
