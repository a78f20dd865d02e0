"""Snapshots: a group's streams, pending events, prior and offsets, in no shard's layout."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import msgspec
import numpy as np

from spasc.compiled.buffer import Buffer
from spasc.engine import transfer
from spasc.engine.options import EngineOptions
from spasc.engine.shard import Shard
from spasc.engine.stream import Stream
from spasc.state.archive import Archive, Header, writing
from spasc.state.records import Head, Input
from spasc.state.shape import Shape
from spasc.state.stored_shard import StoredShard

_FRAME_BYTES = 8 << 20  # what a new group takes in with one commit


class Piece(msgspec.Struct, array_like=True):
    """A stream's first piece has its model. Its open rows may run on through further pieces."""

    stream_id: bytes
    packed: bytes | None
    rows: bytes


class Frame(msgspec.Struct, omit_defaults=True):
    pieces: list[Piece] = []
    prior: bytes | None = None
    inputs: list[Input] = []


def save_models(path: Path, shard: Shard) -> None:
    """Save a shard that is all in memory, with the events that it has yet to learn."""
    roots = transfer.resident_streams(shard.core).tolist()
    stream_ids = (Stream.at(root).id.tobytes() for root in roots)
    # Only a default label can still be learnt from a back-test's events.
    with_rows = shard.options.default_label is not None
    with writing(path, Header("snapshot", Shape.of(shard.options))) as add:
        add_streams(add, (p for name in stream_ids for p in _pieces(shard, name, with_rows)))
        add(Frame(prior=shard.prior))


def pieces_of(stored: StoredShard) -> Iterator[Piece]:
    shard = stored.shard
    roots = transfer.resident_streams(shard.core).tolist()
    for root in roots:
        yield from _pieces(shard, Stream.at(root).id.tobytes(), with_rows=True)
    for stream_id in stored.cache.checkpoints.stream_ids():
        if not shard.locate(stream_id):
            shard.recall(stream_id)
            yield from _pieces(shard, stream_id, with_rows=True)
            shard.unload(stream_id)


def _pieces(shard: Shard, stream_id: bytes, with_rows: bool) -> Iterator[Piece]:
    packed, out = shard.pack(stream_id), Buffer()
    positions = transfer.open_positions(shard.core, shard.locate(stream_id))
    if not with_rows and not Stream.at(shard.locate(stream_id)).waiting:
        positions = positions[:0]
    while packed or len(positions):
        positions = positions[: transfer.copy_rows(shard.core, positions, _FRAME_BYTES, out)]
        yield Piece(stream_id, packed, out.take())
        packed = None


def add_streams(add: Callable[[Frame], None], pieces: Iterable[Piece]) -> None:
    frame, size = Frame(), 0
    for piece in pieces:
        frame.pieces.append(piece)
        size += len(piece.packed or b"") + len(piece.rows)
        if size > _FRAME_BYTES:
            add(frame)
            frame, size = Frame(), 0
    add(frame)


def common_inputs(heads: list[Head], forward_topic: str) -> list[Input]:
    """Where a new group must read from, given that each shard was saved at its own moment.

    A forwarded record is done when its stream's shard has processed it, which may be before or
    after the shard that read it was saved.
    """
    inputs = []
    for number, head in enumerate(heads):
        for known in head.inputs:
            if known.topic == forward_topic:
                continue
            done = [known.offset] * len(heads)
            for target, other in enumerate(heads):
                received = other.received.get(known.name, 0)
                first, sent = known.sent.get(target, (0, 0))
                if target != number:
                    done[target] = max(received, known.offset if sent <= received else first)
            uneven = done if min(done) < max(done) else []
            inputs.append(Input(known.topic, known.partition, min(done), known.topic_id, uneven))
    return inputs


class Snapshot:
    """A snapshot's file, checked from end to end."""

    def __init__(self, path: Path, options: EngineOptions) -> None:
        self._archive = archive = Archive(path, "snapshot")
        archive.check(options)
        self.id = archive.header.id
        self.inputs = [known for frame in self.frames(0) for known in frame.inputs]

    def frames(self, start: int) -> Iterator[Frame]:
        for frame in itertools.islice(self._archive.frames(), start, None):
            yield self._archive.decode(frame, Frame)


def take_in(stored: StoredShard, frame: Frame, is_ours: Callable[[bytes], bool]) -> None:
    """Adopt a frame's streams. The next commit must checkpoint them all."""
    shard = stored.shard
    for piece in (piece for piece in frame.pieces if is_ours(piece.stream_id)):
        if piece.packed:
            shard.run(transfer.adopt_stream, np.frombuffer(piece.packed, np.uint8))
        if piece.rows:
            data = np.frombuffer(piece.rows, np.uint8).copy()
            transfer.adopt_rows(shard.core, shard.recall(piece.stream_id), data)
    if frame.prior:
        stored.set_prior(frame.prior)
