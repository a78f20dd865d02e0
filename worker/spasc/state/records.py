"""The records of the log topic and the state topic.

The log holds the journal, in *blocks* of whole rows. The state topic holds the head, the streams'
checkpoints and the prior. Whatever is too large for one record is cut into parts.
"""

import struct
import zlib
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from spasc.engine.journal import FIRST_POSITION
from spasc.errors import DamagedStateError
from spasc.state.shape import FORMAT, Shape, check_format

PART_BYTES = 512 << 10  # well inside Kafka's usual limit of 1 MB

HEAD_KEY, PRIOR_KEY, STREAM_PREFIX, _PART_PREFIX = b"head", b"prior", b"stream:", b"part:"

_VERSION = struct.Struct("<H")
_BLOCK = struct.Struct("<Hqqqq")
_CHECKPOINT = struct.Struct("<H12sHqqHI")

Record = tuple[bytes, bytes | None]


class Input(msgspec.Struct, omit_defaults=True):
    """How far a shard has read one partition."""

    topic: str
    partition: int
    offset: int
    topic_id: str
    # After a snapshot: for each of the old group's shards, the offset before which it had
    # processed its streams' records. It is empty once they are all behind `offset`.
    done_before: list[int] = []
    # By shard: the offset of the first record that was forwarded there, and that after the last.
    sent: dict[int, tuple[int, int]] = {}

    @property
    def name(self) -> str:
        return input_name(self.topic, self.partition)


def input_name(topic: str, partition: int) -> str:
    return f"{topic}/{partition}"


class Seed(msgspec.Struct, frozen=True):
    """How far a shard has come through the snapshot that its group started from."""

    snapshot: str
    frames: int = 0
    complete: bool = False


class Head(msgspec.Struct, kw_only=True):
    """Where a shard stands. It is written in every transaction, and it is the authority."""

    format: int = FORMAT
    shape: Shape
    shards: int
    inputs: list[Input] = []
    position: int = FIRST_POSITION  # the end of the journal
    horizon: int = FIRST_POSITION  # rows before this have expired
    replay_from: int = FIRST_POSITION  # rows before this are in the checkpoints
    digest: int = 0  # of the checkpoints
    prior_bytes: int = 0
    received: dict[str, int] = {}  # by input: the offset after the last record forwarded here
    erasures: dict[str, dict[str, int]] = {}  # see `Progress.erase_again`
    seed: Seed | None = None

    def __post_init__(self) -> None:
        positions = self.horizon, self.replay_from
        if not FIRST_POSITION <= min(positions) <= max(positions) <= self.position < 2**62:
            raise ValueError("its journal positions are out of order")

    @property
    def is_starting(self) -> bool:
        """Whether the shard has yet to take in, or to get past, the snapshot it started from."""
        seeding = self.seed is not None and not self.seed.complete
        return seeding or any(known.done_before for known in self.inputs)

    @property
    def offsets(self) -> dict[tuple[str, int], int]:
        return {(known.topic, known.partition): known.offset for known in self.inputs}

    @property
    def needed_from(self) -> int:
        return min(self.horizon, self.replay_from)


class _Versioned(msgspec.Struct):
    format: int


def encode_head(head: Head) -> Record:
    return HEAD_KEY, msgspec.json.encode(head)


def decode_head(value: bytes) -> Head:
    try:
        check_format(msgspec.json.decode(value, type=_Versioned).format, "The group's state")
        return msgspec.json.decode(value, type=Head)
    except (ValueError, RecursionError) as error:
        raise DamagedStateError(f"the head cannot be read: {error}") from None


class Block(NamedTuple):
    start: int
    end: int
    time: int  # when it was processed, in milliseconds


def encode_block(block: Block, rows: memoryview) -> list[bytes]:
    return [
        _BLOCK.pack(FORMAT, *block, block.start + at) + rows[at : at + PART_BYTES]
        for at in range(0, max(len(rows), 1), PART_BYTES)
    ]


def decode_block_part(value: bytes) -> tuple[Block, int, memoryview]:
    """The block that a record belongs to, the position of its bytes, and those bytes."""
    _check_header(value, _BLOCK)
    _, start, end, time, position = _BLOCK.unpack_from(value)
    data = memoryview(value)[_BLOCK.size :]
    if not 0 < start <= position <= end - len(data) or not 0 <= time < 2**60:
        raise DamagedStateError("a record in the log lies outside its block")
    return Block(start, end, time), position, data


def _check_header(value: bytes, header: struct.Struct) -> None:
    if len(value) >= _VERSION.size:
        check_format(_VERSION.unpack_from(value)[0], "The group's state")
    if len(value) < header.size:
        raise DamagedStateError("a stored record is cut short")


class Stored(NamedTuple):
    """A stream's checkpoint, or the prior. `packed` is None once it has been erased."""

    key: bytes
    seen: int
    time: int
    pool_size: int
    crc: int
    packed: bytes | None


def encode_stored(stored: Stored, learner: bytes, replaced_bytes: int) -> Iterator[Record]:
    """The later parts, tombstones for those that are no longer needed, and then the first."""
    key, seen, time, pool_size, crc, packed = stored
    size = len(packed or b"")
    for start in range(PART_BYTES, max(size, replaced_bytes), PART_BYTES):
        part = packed[start : start + PART_BYTES] if packed and start < size else None
        yield _part_key(key, start // PART_BYTES), part
    if packed is None:
        yield key, None
    else:
        parts = -(-size // PART_BYTES)
        header = _CHECKPOINT.pack(FORMAT, learner, parts, seen, time, pool_size, crc)
        yield key, header + packed[:PART_BYTES]


def _part_key(key: bytes, number: int) -> bytes:
    return b"%b%d:%b" % (_PART_PREFIX, number, key)


class Assembler:
    """Puts checkpoints together again from the state topic's records, read in order."""

    def __init__(self) -> None:
        self._parts: dict[bytes, bytes] = {}

    def add(self, key: bytes, value: bytes | None) -> Stored | None:
        if key.startswith(_PART_PREFIX):
            self._parts[key] = value or b""
            return None
        parts, self._parts = self._parts, {}
        if value is None:
            return Stored(key, 0, 0, 0, 0, None)
        _check_header(value, _CHECKPOINT)
        _, _, count, seen, time, pool_size, crc = _CHECKPOINT.unpack_from(value)
        packed = value[_CHECKPOINT.size :]
        if count > 1:
            packed += b"".join(parts.get(_part_key(key, n), b"") for n in range(1, count))
        # Compaction may have taken parts of an old version. If this was the newest, the head's
        # digest will show the loss.
        whole = zlib.crc32(packed) == crc
        return Stored(key, seen, time, pool_size, crc, packed) if whole else None
