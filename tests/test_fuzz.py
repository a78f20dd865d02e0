"""Seeded mutations of events and of stored bytes. See docs/recovery.md for the long run."""

import contextlib
import json
import os
import random
import tempfile
from pathlib import Path

import numpy as np
import pytest

from spasc.engine import checkpoints
from spasc.engine.options import EngineOptions
from spasc.errors import SpascError, UsageError
from spasc.events import rows
from spasc.state import records
from spasc.state.cache import Cache, disk_errors
from spasc.state.priors import read_prior, write_prior
from spasc.state.shape import Shape
from spasc.state.snapshots import Snapshot, save_models
from spasc.state.stored_shard import Pressure, StoredShard
from tests.support.engine import Driver, decode, drifting_records, event

CASES = int(os.environ.get("SPASC_FUZZ_CASES", 2000))
LEARNERS = ["spasc-plus", "spasc", "ccem-pl"]
NUMBERS = [0, 1, -1, 0.5, 1e-45, 3.4e38, -3.4e38, 1e30, 2**53, None]
ODD = [*NUMBERS, "", "a", "é" * 200, "\0", "世界🎉", True, 2**64, -(2**63), 1e39, [], {}, [[]]]


def mutate(rng, data):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 8])):
        at, size = rng.randrange(len(data) + 1), rng.choice([1, 1, 2, 4, 8, 100])
        filling = rng.choice([rng.randbytes(size), b"\xff" * size, bytes(size), b"9" * size])
        data[at : at + rng.choice([0, size, size, size, len(data)])] = rng.choice(
            [filling] * 4 + [b""]
        )
    return bytes(data)


def any_event(rng):
    def value():
        return rng.choice(NUMBERS if rng.random() < 0.3 else [rng.gauss(0, 1)])

    def names():
        return {f"n{rng.randrange(30)}": value() for _ in range(rng.randrange(8))}

    stream = rng.randrange(6)
    fields = {
        "features": rng.choice(
            [
                [value() for _ in range(stream + (rng.random() < 0.05))],
                names(),
                names() | {"kind": str(rng.randrange(300))},
            ]
        ),
        "sparse": names(),
        "text": "".join(
            chr(rng.choice([32, 97, 98, rng.randrange(0xD800), 0x10FFFF])) for _ in range(20)
        ),
        "label": rng.randrange(2 + stream**3),
    }
    made = {"stream_id": stream, "event_id": rng.randrange(50)}
    made |= {name: field for name, field in fields.items() if rng.random() < 0.6}
    if rng.random() < 0.1:
        made[rng.choice([*made])] = rng.choice(ODD)
    return json.dumps(made, ensure_ascii=rng.random() < 0.5).encode()


@pytest.mark.parametrize("default_label", [None, 0])
@pytest.mark.parametrize("learner", LEARNERS)
def test_any_input_is_predicted_or_refused(learner, default_label):
    rng = random.Random(0)
    for _ in range(CASES // 2000):
        driver = Driver(
            learner=learner,
            window=rng.choice([2, 7, 50]),
            default_label=default_label,
            probabilities=True,
        )
        for _ in range(40):
            kind = rng.choice([rows.EVENT, rows.EVENT, rows.LABEL])
            values = [any_event(rng) for _ in range(50)]
            values = [mutate(rng, value) if rng.random() < 0.2 else value for value in values]
            times = [
                rng.choice([0, 1, 2, 10**8, -1, 2**63 - 1, -(2**63)]) * (rng.random() < 0.2)
                for _ in values
            ]
            batch, refused = decode(kind, values, times)
            outputs = driver.shard.process(batch.addresses())
            assert outputs.done == len(values)
            if kind == rows.EVENT:
                unanswered = len(values) - len(refused) - len(outputs.predictions.keys)
                assert 0 <= unanswered <= len(outputs.refused)
            for shares in filter(None, outputs.predictions.probabilities):
                assert sum(shares.values()) == pytest.approx(1, abs=0.01)
            if rng.random() < 0.05:
                driver.expire()


def stored_bytes(folder, options):
    """The state records, the log's record and the predictions that follow, of a small shard."""
    cache = Cache(folder, "")
    stored = StoredShard(options, cache, records.Head(shape=Shape.of(options), shards=1))
    driver = Driver()
    driver.shard = stored.shard
    history = drifting_records(0, streams=2, events=80)
    driver.feed(*history[:60])
    first = stored.seal(0, Pressure(everything=True))
    stored.committed(first, [0], 0)
    driver.feed(*history[60:])
    second = stored.seal(0, Pressure())
    stored.committed(second, [1], 1)
    expected = next_predictions(stored)
    cache.close()
    state = [*first.records, *second.records, records.encode_head(second.head)]
    return state, first.last_block + second.last_block, expected


def next_predictions(stored):
    batch, _ = decode(
        rows.EVENT, [json.dumps(event(s, "next", [0.1, 0.9, 0.5])).encode() for s in ("s0", "s1")]
    )
    return stored.shard.process(batch.addresses()).predictions


def restore(folder, options, state, log):
    with disk_errors(folder), contextlib.closing(Cache(folder, "")) as cache:
        assembler, head = records.Assembler(), records.decode_head(state[-1][1])
        cache.put(filter(None, [assembler.add(*record) for record in state[:-1]]))
        for value in log:
            block, position, data = records.decode_block_part(value)
            if block.end <= head.position:
                cache.journal.write(position, data)
        head.shape.check(options, "It", "stop")
        stored = StoredShard(options, cache, head)
        for _ in stored.rebuild(1 << 30):
            pass
        return next_predictions(stored)


def test_damaged_checkpoints_and_blocks_are_refused_or_change_nothing(tmp_path):
    rng, options, refused = random.Random(0), EngineOptions(), 0
    state, log, expected = stored_bytes(tmp_path / "source", options)
    assert restore(tmp_path / "whole", options, state, log) == expected
    for _ in range(CASES // 20):
        values = [value for _, value in state] + log
        chosen = rng.randrange(len(values))
        values[chosen] = mutate(rng, values[chosen])
        damaged = [(key, value) for (key, _), value in zip(state, values, strict=False)]
        try:
            with tempfile.TemporaryDirectory() as folder:
                assert restore(Path(folder), options, damaged, values[len(state) :]) == expected
        except SpascError:
            refused += 1
    assert refused > CASES // 40


@pytest.mark.parametrize("learner", LEARNERS)
def test_unpacking_stays_within_its_bytes_even_without_a_checksum(learner):
    rng, driver, refused = random.Random(0), Driver(learner=learner), 0
    driver.feed(*drifting_records(0, streams=1, events=300))
    packed, core = driver.shard.pack(b"s0"), driver.shard.core
    for _ in range(CASES):
        try:
            core.prior = checkpoints.unpack_stream(
                core, np.frombuffer(mutate(rng, packed), np.uint8)
            )
            checkpoints.release_prior(core)
        except SpascError:
            refused += 1
    assert 0 < refused < CASES


@pytest.mark.parametrize("kind", ["prior", "snapshot"])
def test_a_cut_or_corrupt_file_is_refused(tmp_path, kind):
    rng, driver, file = random.Random(0), Driver(), tmp_path / kind
    driver.feed(*drifting_records(0, streams=1, events=20))
    options, read = driver.shard.options, read_prior if kind == "prior" else Snapshot
    if kind == "prior":
        write_prior(file, options, driver.shard.pack(b"s0"))
    else:
        save_models(file, driver.shard)
    whole = file.read_bytes()
    read(file, options)
    with pytest.raises(UsageError, match="Use --learner spasc-plus"):
        read(file, EngineOptions(learner="spasc"))
    with pytest.raises(UsageError, match=f"is a {kind}, and"):
        (Snapshot if kind == "prior" else read_prior)(file, options)
    cut = [whole[:size] for size in range(0, len(whole), 7)]
    cut.append(whole[:-8] + bytes(8))
    for damaged in cut + [mutate(rng, whole) for _ in range(CASES // 4)]:
        if not damaged.startswith(whole):
            file.write_bytes(damaged)
            with pytest.raises(UsageError, match=r"cut short|corrupt|is not a|newer spasc"):
                read(file, options)
