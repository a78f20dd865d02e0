"""The join buffer when it lives in files, as it does in a worker."""

import contextlib

import pytest

from spasc.engine.journal import FILE_BYTES
from spasc.engine.options import EngineOptions
from spasc.errors import DamagedStateError
from spasc.state.cache import Cache
from spasc.state.records import Head
from spasc.state.shape import Shape
from spasc.state.stored_shard import Pressure, StoredShard
from tests.support.engine import Driver, event, label


@pytest.fixture
def stored(tmp_path):
    """Its journal starts just before the end of a file, so that rows straddle two."""
    options, start = EngineOptions(), FILE_BYTES - 50_000
    head = Head(shape=Shape.of(options), shards=1, position=start, horizon=start, replay_from=start)
    with contextlib.closing(Cache(tmp_path, "")) as cache:
        stored = StoredShard(options, cache, head)
        list(stored.rebuild(1 << 30))
        yield stored


def feed(stored, *records):
    driver = Driver()
    driver.shard = stored.shard
    driver.feed(*records)
    stored.committed(stored.seal(0, Pressure(everything=True)), [0], 0)
    return driver


def test_labels_find_their_events_when_the_index_is_on_disk_too(stored):
    shard = stored.shard
    feed(stored, event("a", "expires"))
    first = shard.position
    feed(stored, *(event("a", number) for number in range(1000)))
    shard.expire_some(first)  # which starts another generation
    feed(stored, event("a", 0), event("a", "new"))
    stored.spill(most_bytes=0)
    assert [len(older.slots) > 0 for older in shard.core.ledger.events.generations] == [False, True]

    driver = feed(stored, *(label("a", name, "x") for name in [*range(1000), "new", "expires"]))
    assert driver.outcomes == {"wrong": 1001}
    assert (shard.core.ledger.pending_events, shard.core.ledger.waiting_labels) == (1, 1)


def test_trimmed_rows_leave_the_disk(stored, tmp_path):
    driver = feed(stored, *(event("a", f"private-{number}") for number in range(1000)))
    assert len(list(tmp_path.glob("*.journal"))) == 2
    driver.expire()
    feed(stored, event("a", "kept"))
    stored.trim()
    (file,) = tmp_path.glob("*.journal")
    assert b"kept" in file.read_bytes()
    assert b"private" not in file.read_bytes()


def test_a_row_that_changed_on_disk_is_never_learnt(stored, tmp_path):
    feed(stored, event("a", 1, [7.0, 7.0]))
    with (tmp_path / "0.journal").open("r+b") as file:
        file.seek(stored.shard.horizon + 90)
        file.write(b"\1")
    with pytest.raises(DamagedStateError, match="checksum"):
        feed(stored, label("a", 1, "x"))
