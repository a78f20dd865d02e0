"""Compiles, or loads, every kernel that a worker uses."""

import numpy as np

from spasc.compiled import msgpack
from spasc.compiled.jit import one_compiler
from spasc.compiled.msgpack import Table
from spasc.engine import checkpoints, recovery, shelf
from spasc.engine.journal import read_span
from spasc.engine.merge import steady_times
from spasc.engine.options import EngineOptions
from spasc.engine.shard import Shard
from spasc.events import rows
from spasc.events.batches import rows_from_events
from spasc.events.messages import FeatureEvent


@one_compiler()
def warm_up(options: EngineOptions) -> None:
    shard, times = Shard(options), np.zeros(1, np.int64)
    batch = rows_from_events(rows.EVENT, [FeatureEvent("a", 0, features=[0.0])], times)
    shard.absent(batch.addresses())
    shard.process(batch.addresses())
    steady_times(times)
    span = read_span(shard.journal, shard.replay_from, shard.position)
    recovery.note_rows(shard.core, span.addresses, span.start)
    recovery.replay_rows(shard.core, span.addresses, span.start, span.addresses)
    shard.expire_some(shard.position)
    (checkpoint,) = shard.take_checkpoints(shard.position, 1)
    shard.recall(b"a")
    shard.locate(b"a")
    shard.unload(b"a")
    shard.evict(0, 1)
    shard.set_prior(checkpoint.packed)
    checkpoints.survey(shard.core, 0, 1)
    empty, no_rows = shelf.Shelf(), span.addresses[:0]
    shelf.put(empty, np.frombuffer(bytes([msgpack.NIL]), np.uint8), Table())
    shelf.take_stock(empty, no_rows, 0)
    shelf.recycle(empty, no_rows, 0, 0)
    shelf.list_streams(empty, no_rows, 0, 0, Table())
