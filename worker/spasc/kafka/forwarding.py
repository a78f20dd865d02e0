"""What travels through the forward topic to a shard's owner."""

from collections.abc import Iterator

import msgspec

from spasc.events.records import Records
from spasc.state.records import PART_BYTES
from spasc.state.shape import FORMAT, check_format

# A bundle is processed whole, in one transaction, so it must not hold much work.
_RECORDS_IN_A_BUNDLE = 1000


class Bundle(msgspec.Struct, tag=True):
    """Records that were found on another shard than their streams'."""

    records: Records


class Forget(msgspec.Struct, tag=True):
    stream_id: str
    ends: dict[str, int] = {}  # of the shard's inputs, when the order was given


class SetPrior(msgspec.Struct, tag=True):
    compressed: bytes | None


class Nothing(msgspec.Struct, tag=True):
    pass


Forwarded = Bundle | Forget | SetPrior | Nothing

_decode = msgspec.msgpack.Decoder(Forwarded).decode


def encode_forwarded(message: Forwarded) -> bytes:
    return FORMAT.to_bytes(2, "little") + msgspec.msgpack.encode(message)


def decode_forwarded(value: bytes) -> Forwarded:
    """Raise `msgspec.DecodeError` for a record that is not ours."""
    version = int.from_bytes(value[:2], "little")
    if version < 256:  # a stray line of text would read as a very late version
        check_format(version, "A record in the forward topic")
    message: Forwarded = _decode(memoryview(value)[2:])
    return message


def bundles(records: Records, indices: list[int]) -> Iterator[bytes]:
    bundle = encode_forwarded(Bundle(records.select(indices)))
    if len(indices) == 1 or (len(bundle) <= PART_BYTES and len(indices) <= _RECORDS_IN_A_BUNDLE):
        yield bundle
    else:
        yield from bundles(records, indices[: len(indices) // 2])
        yield from bundles(records, indices[len(indices) // 2 :])
