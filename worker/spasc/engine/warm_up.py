"""Compiles, or loads, every kernel that a worker uses."""

import numpy as np

from spasc.compiled.jit import one_compiler
from spasc.engine import checkpoints, recovery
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
    span = shard.read(shard.replay_from, shard.position)
    recovery.note_rows(shard.core, span.addresses, span.start)
    recovery.replay_rows(shard.core, span.addresses, span.start, span.addresses)
    shard.expire_some(shard.position)
    shard.take_checkpoints(shard.position, 1)
    shard.load([])
    shard.locate(b"a")
    shard.unload(b"a")
    shard.evict(0, 1)
    shard.set_prior(None)
    checkpoints.survey(shard.core, 0, 1)
