"""What travels through the forward topic to a shard's owner."""

from collections.abc import Iterator

import msgspec

from spasc.events.records import Records
from spasc.state.shape import FORMAT, check_format

# A bundle is processed whole, in one transaction, so it must not hold much work.
_RECORDS_IN_A_BUNDLE = 2000
_BUNDLE_BYTES = 1 << 20


class Bundle(msgspec.Struct, tag=True):
    """Records that were found on another shard than their streams'."""

    records: Records


class Forget(msgspec.Struct, tag=True):
    """A shard that is not the stream's passes this on, behind what it has forwarded."""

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


def bundles(records: Records) -> Iterator[bytes]:
    count = len(records.values)
    if count == 1 or (count <= _RECORDS_IN_A_BUNDLE and records.weight <= _BUNDLE_BYTES):
        yield encode_forwarded(Bundle(records))
    else:
        yield from bundles(records.cut(0, count // 2))
        yield from bundles(records.cut(count // 2, count))
