"""A stream as bytes: the size of the engine's tree, that tree, and the learner's."""

import numpy as np

from spasc.compiled import clear, inlined, kernel, trees
from spasc.compiled.raw import Bytes, address_of, view, zero
from spasc.engine.stream import Residence, Stream, footprint, stream_at
from spasc.errors import DamagedStateError

_DIGEST_MODULUS = 2**31 - 1
_RESIDENCE_BYTES = Residence._numba_type_.size
_LEAST_BYTES = 8 + Stream._numba_type_.size


@inlined
def digest_of(seen: int) -> int:
    """A shard's digest is the sum of these over its checkpoints.

    A checkpoint that is missing, stale or back from the dead changes it.
    """
    return seen % _DIGEST_MODULUS


@inlined
def packed_bytes(stream: Stream) -> int:
    return 8 + footprint(stream)


@kernel
def pack(stream: Stream, model_layout: int, start: int) -> None:
    view(start, 1, np.int64)[0] = trees.size_of(stream.root)
    model_start = trees.pack(stream.layout, stream.root, 1, start + 8)
    zero(start + 8, _RESIDENCE_BYTES)
    trees.pack(model_layout, stream.residence.model, 1, model_start)


@kernel
def stream_within(packed: Bytes) -> Stream:
    """A look at a packed stream's plain numbers. Its arrays cannot be reached."""
    if len(packed) < _LEAST_BYTES:
        raise DamagedStateError("a stream's checkpoint is cut short")
    return stream_at(address_of(packed) + 8)


@kernel
def unpack(packed: Bytes, model_layout: int) -> Stream:
    start, size = stream_within(packed).address, len(packed) - 8
    own = view(start - 8, 1, np.int64)[0]
    root = trees.unpack_tree(stream_at(0).layout, start, own) if 0 <= own <= size else 0
    model = trees.unpack_tree(model_layout, start + own, size - own) if root else 0
    if not model:
        if root:
            trees.free_tree(stream_at(0).layout, root)
        raise DamagedStateError("a stream's checkpoint does not have its learner's layout")
    stream = stream_at(root)
    home = stream.residence
    clear(home)
    home.model, home.checkpoint, home.checkpoint_bytes = model, stream.seen, len(packed)
    return stream
