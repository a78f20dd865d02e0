"""Shares out --memory-limit."""

from collections.abc import Sequence

from spasc.state.stored_shard import StoredShard
from spasc.units import Size

# Python, the compiled kernels, the clients' queues and the batches on their way through.
FIXED_BYTES = 400 << 20
INPUT_BUFFER_BYTES = 48 << 20  # a part of that
_SHARD_BYTES = 10 << 20  # its decoded rows, and what it has in a commit
_STREAM_OVERHEAD = 256  # the allocator's headers on a stream's arrays
_USABLE = 0.8  # the rest is lost between arrays that have grown and moved
_LEAST_BYTES = 16 << 20
_INDEX_SHARE = 0.25
_CHANGED_SHARE = 0.9  # only unchanged streams can leave memory, so some must always be


def used_by(stored: StoredShard) -> int:
    residents = stored.shard.residents
    return residents.bytes + _STREAM_OVERHEAD * residents.count + stored.fixed_bytes


class MemoryPlan:
    """How much of their streams each of the shards may keep, as things stand."""

    def __init__(self, limit: Size, shards: Sequence[StoredShard], owned: int) -> None:
        room = (limit.bytes - FIXED_BYTES - _SHARD_BYTES * owned) * _USABLE
        self.shard_bytes = int(max(room, _LEAST_BYTES) / max(owned, 1))
        used, fixed = sum(map(used_by, shards)), sum(s.fixed_bytes for s in shards)
        # Shards that are being restored have their share set aside.
        allowed = self.shard_bytes * len(shards)
        self.exceeded = used > allowed
        self._scale = max(allowed - fixed, _LEAST_BYTES) / max(used - fixed, 1)

    def excess_bytes(self, stored: StoredShard) -> int:
        """How much of the shard must be checkpointed, so that it can leave memory."""
        residents = stored.shard.residents
        return max(int(residents.changed_bytes - _CHANGED_SHARE * self._scale * residents.bytes), 0)

    def enforce(self, stored: StoredShard) -> None:
        """Call this only when all the shard's checkpoints are committed."""
        if self.exceeded:
            residents = stored.shard.residents
            stored.shard.evict(int(self._scale * residents.bytes), effort=200_000)
            stored.spill(int(_INDEX_SHARE * self.shard_bytes))
