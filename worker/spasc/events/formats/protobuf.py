"""Reads Protobuf with the writer's schema, and writes it with ours."""

import functools
from collections.abc import Callable, Iterator
from itertools import chain, count, repeat
from typing import Any

from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass
from msgspec.structs import asdict

from spasc.errors import UnavailableError
from spasc.events.formats.descriptors import compile_sources
from spasc.events.formats.fields import Fields
from spasc.events.formats.protobuf_values import Convert, dictionary_converter
from spasc.events.formats.registry import Source
from spasc.events.formats.schemas import read_schema
from spasc.events.messages import LabelEvent
from spasc.events.records import Decode
from spasc.events.refusals import Reason, RefusedError

_MOST_INDEXES = 32  # a message is named by its place in its file, level by level
_LABEL_FIELDS = {str: "text", int: "integer", bool: "boolean"}
_REUSES, _MOST_REUSED_BYTES = 64, 4096


def _reused(make: Callable[[], Any]) -> Iterator[Any]:
    """Gives each message many times over, though not for ever: it frees nothing until it dies.

    The library trims the whole process's heap for every few thousand messages that it frees.
    """
    return chain.from_iterable(repeat(make(), _REUSES) for _ in count())


def reader(sources: list[Source], fields: Fields) -> Decode:
    try:
        file = compile_sources(sources)
    except UnavailableError:
        raise
    except Exception as error:
        detail = f"its Protobuf schema cannot be used: {error}"
        raise RefusedError(Reason.MALFORMED, detail) from None
    convert = fields.converter()
    # No field can be either an array or a map, so our schema has two.
    aliases = {} if "named_features" in fields.tree else {"named_features": "features"}

    @functools.cache
    def message_at(indexes: tuple[int, ...]) -> tuple[Callable[[], Any], Iterator[Any], Convert]:
        messages = list(file.message_types_by_name.values())
        for index in indexes:
            if index >= len(messages):
                raise RefusedError(Reason.MALFORMED, "its Protobuf schema has no such message")
            message = messages[index]
            messages = list(message.nested_types)
        make = GetMessageClass(message)
        return make, _reused(make), dictionary_converter(message, fields.tree, aliases)

    def read(value: bytes) -> LabelEvent:
        indexes, start = ((0,), 1) if value[:1] == b"\0" else _read_indexes(value)
        make, reused, to_builtins = message_at(indexes)
        message = next(reused) if len(value) <= _MOST_REUSED_BYTES else make()
        try:
            message.ParseFromString(value[start:])
        except DecodeError as error:
            raise RefusedError(Reason.MALFORMED, f"not Protobuf of its schema ({error})") from None
        return convert(to_builtins(message))

    return read


def _read_indexes(value: bytes) -> tuple[tuple[int, ...], int]:
    """A count and that many indexes, all zigzag varints. Return them, and where they end."""
    numbers, number, shift = [], 0, 0
    for end, byte in enumerate(value[: 2 * _MOST_INDEXES], 1):
        number, shift = number | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            if number & 1:  # negative
                break
            numbers.append(number >> 1)
            number = shift = 0
            if len(numbers) > numbers[0]:
                return tuple(numbers[1:]) or (0,), end
    raise RefusedError(Reason.MALFORMED, "the value does not say which Protobuf message it is")


@functools.cache
def _own_schema() -> tuple[str, Any]:
    text = read_schema("events.proto")
    return text, compile_sources([Source("", text)]).message_types_by_name


def writer(output: type) -> tuple[str, Callable[[Any], bytes]]:
    text, messages = _own_schema()
    reused = _reused(GetMessageClass(messages[output.__name__]))
    indexes = bytes([2, 2 * list(messages).index(output.__name__)])  # a count of 1, and the index

    def write(event: Any) -> bytes:
        fields, message = asdict(event), next(reused)
        message.Clear()
        fields["stream_id"], fields["event_id"] = str(event.stream_id), str(event.event_id)
        if (label := fields.pop("label", None)) is not None:
            label = str(label) if type(label) is int and label >= 2**63 else label
            setattr(message.label, _LABEL_FIELDS[type(label)], label)
        if probabilities := fields.pop("probabilities", None):
            message.probabilities.update(probabilities)
        for name, value in fields.items():
            if value is not None:
                setattr(message, name, value)
        written: bytes = message.SerializeToString()
        return indexes + written

    return text, write
