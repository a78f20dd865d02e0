"""Writes the fixtures of the current format, where they are missing: python -m tests.stored."""

import contextlib
import json
import tempfile
from datetime import timedelta
from pathlib import Path

import msgspec

from spasc.kafka.options import WorkerOptions
from spasc.learners import load_learner
from spasc.state import records, snapshots
from spasc.state.archive import Header, writing
from spasc.state.cache import Cache
from spasc.state.priors import write_prior
from spasc.state.shape import FIXED_SETTINGS, FORMAT, Shape
from spasc.state.stored_shard import Pressure, StoredShard
from tests.support.engine import Driver, drifting_records, event, label

CENTURY = timedelta(days=36_000)


def history():
    """A mature stream that drifts, and a young one with every kind of input."""
    mature = drifting_records(0, streams=1, events=1200, width=4)
    young = [
        event(
            "mixed",
            n,
            {"size": n % 5, "kind": "abc"[n % 3]},
            text=f"word{n % 4} 世界",
            sparse={"x": n % 2},
        )
        for n in range(70)
    ]
    mixed = [
        record
        for n in range(70)
        for record in (young[n], label("mixed", n - 5, n % 2))[: 1 + (n >= 5)]
    ]
    mixed.insert(0, label("mixed", 65, 0))
    untimed = [
        {name: field for name, field in record.items() if name != "time"} for record in mature
    ]
    return (
        untimed[:-150] + mixed[:-40],
        untimed[-150:-75] + mixed[-40:-20],
        untimed[-75:] + mixed[-20:],
    )


def write(folder, options, cache):
    checkpointed, logged, later = history()
    shape = Shape.of(options, (*FIXED_SETTINGS, "partitioner"))
    stored = StoredShard(options, cache, records.Head(shape=shape, shards=1))
    driver, topics = Driver(), {"state": [], "log": []}
    driver.shard = stored.shard
    driver.feed(*checkpointed[:-200])
    driver.expire()  # which keeps the log small
    stored.committed(stored.seal(0, Pressure()), [], 0)
    for part, everything in (checkpointed[-200:], True), (logged, False):
        driver.feed(*part)
        sealed = stored.seal(1_700_000_000_000, Pressure(everything=everything))
        stored.committed(sealed, [], 0)
        topics["state"] += [*sealed.records, records.encode_head(sealed.head)]
        topics["log"] += [(None, value) for value in sealed.last_block]
    (folder / "topics.msgpack").write_bytes(msgspec.msgpack.encode(topics))
    with writing(folder / "snapshot", Header("snapshot", shape)) as add:
        snapshots.add_streams(add, snapshots.pieces_of(stored))
    write_prior(folder / "prior", options, packed := stored.shard.pack(b"s0"))

    driver.predictions.clear()
    driver.feed(*later)
    newcomer = Driver(learner=options.learner)
    newcomer.shard.set_prior(packed)
    newcomer.feed(*later)
    expected = {
        "later": later,
        "predictions": driver.predictions,
        "with prior": newcomer.predictions,
    }
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")


for learner in "spasc-plus", "spasc", "ccem-pl":
    folder = Path(__file__).with_name(f"format-{FORMAT}.{learner}.{load_learner(learner).version}")
    if not folder.exists():
        folder.mkdir()
        with (
            tempfile.TemporaryDirectory() as copy,
            contextlib.closing(Cache(Path(copy), "")) as cache,
        ):
            write(folder, WorkerOptions(learner=learner, label_wait=CENTURY), cache)
