"""Checkpoints on local disk, and the streams that come back from there."""

import gc
import random
import subprocess
import sys
from pathlib import Path

import pytest
from numba.core.dispatcher import Dispatcher

from spasc.engine.options import EngineOptions
from spasc.engine.warm_up import warm_up
from spasc.errors import DamagedStateError
from spasc.state import shelf_files
from spasc.state.cache import Cache
from spasc.state.records import Head
from spasc.state.shape import Shape
from spasc.state.stored_shard import Pressure, StoredShard
from tests.support.engine import Driver, drifting_records, event


class Worker(Driver):
    """Commits, and then drops every stream from memory."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.cache = folder, None
        self.restart()

    def restart(self):
        if self.cache:
            self.cache.close()
        options, self.cache = EngineOptions(), Cache(self.folder, "")
        head = self.cache.stamp.head or Head(shape=Shape.of(options), shards=1)
        self.stored = StoredShard(options, self.cache, head)
        list(self.stored.rebuild(1 << 30))
        self.shard = self.stored.shard

    def commit(self, now=0):
        self.stored.committed(self.stored.seal(now, Pressure(everything=True)), [0], 0)
        while self.shard.residents.count:
            self.shard.evict(0, effort=1000)

    def on_disk(self):
        return b"".join(file.read_bytes() for file in self.folder.glob("*.checkpoints"))


@pytest.fixture
def worker(tmp_path, monkeypatch):
    monkeypatch.setattr(shelf_files, "SLACK_BYTES", 0)
    worker = Worker(tmp_path)
    yield worker
    worker.cache.close()


@pytest.mark.parametrize("seed", range(4))
def test_streams_come_back_the_same_through_erasures_recycling_and_restarts(worker, seed):
    rng, records = random.Random(seed), drifting_records(seed, streams=300, events=12_000)
    in_memory = Driver()
    for start in range(0, len(records), 200):
        for driver in worker, in_memory:
            driver.feed(*records[start : start + 200])
        if rng.random() < 0.5:
            erased = [b"s%d" % rng.randrange(300)]
            worker.shard.erase(erased)
            in_memory.shard.erase(erased)
        worker.commit()
        rng.choice([worker.restart, worker.stored.trim, lambda: worker.stored.spill(0)])()
    assert worker.predictions == in_memory.predictions
    shelved = worker.cache.checkpoints
    assert sorted(shelved.stream_ids()) == sorted(
        name.encode() for name in map("s{}".format, range(300)) if in_memory.stream(name)
    )
    assert shelved.end > 10 * shelved.shelf.bytes > 4 * (shelved.end - shelved.start)


def test_every_version_of_an_erased_stream_leaves_the_disk(worker):
    worker.feed(*(event(n, 0) for n in range(20)))  # so that nothing is recycled
    for number in range(3):
        worker.feed(event("private", number, label="secret"))
        worker.commit()
    assert worker.on_disk().count(b"secret") == 3
    worker.shard.erase([b"private"])
    worker.commit()
    assert b"secret" not in worker.on_disk()
    assert b"private" not in worker.on_disk()
    worker.restart()
    assert (worker.stream("private"), worker.stored.stream_count) == (None, 20)


def test_a_stream_is_idle_by_its_newest_checkpoint(worker):
    worker.feed(event("idle", 0), event("busy", 0))
    worker.commit(now=10)
    worker.feed(event("busy", 1))
    worker.commit(now=20)
    while worker.stored.erase_idle(since=15):
        pass
    worker.commit(now=30)
    assert list(worker.cache.checkpoints.stream_ids()) == [b"busy"]


def test_a_checkpoint_that_changed_on_disk_is_never_used(worker):
    worker.feed(event("a", 0, label="spam"))
    worker.commit()
    (file,) = worker.folder.glob("*.checkpoints")
    file.write_bytes(file.read_bytes().replace(b"spam", b"scam"))
    with pytest.raises(DamagedStateError, match="checksum"):
        worker.feed(event("a", 1))
    with pytest.raises(DamagedStateError, match="checksum"):
        worker.restart()


def test_no_kernel_is_left_to_compile_once_a_worker_has_warmed_up(tmp_path):
    """It would stall the worker, and could outlast a transaction. Only a new process can tell."""
    script = f"from {__name__} import use_every_kernel; import sys; use_every_kernel(sys.argv[1])"
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)


def use_every_kernel(folder):
    def loaded():
        kernels = (k for k in gc.get_objects() if isinstance(k, Dispatcher))
        return {(kernel.__name__, types) for kernel in kernels for types in kernel.signatures}

    warm_up(EngineOptions())
    warm, shelf_files.SLACK_BYTES = loaded(), 0
    worker = Worker(Path(folder))
    for _ in range(4):
        worker.feed(*drifting_records(0, streams=3, events=20))
        worker.commit()
    worker.feed(event("replayed", 0))
    worker.expire()
    worker.stored.erase_idle(since=1)
    worker.stored.committed(worker.stored.seal(0, Pressure()), [0], 0)
    worker.restart()
    worker.stored.set_prior(worker.shard.take_checkpoints(worker.shard.position, 1)[0].packed)
    assert loaded() == warm, loaded() - warm
