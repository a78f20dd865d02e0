"""Reads Protobuf with the writer's schema, and writes it with ours."""

import functools
from collections.abc import Callable
from operator import attrgetter
from typing import Any

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass
from msgspec.structs import asdict

from spasc.errors import UnavailableError
from spasc.events.formats.descriptors import compile_sources
from spasc.events.formats.fields import Fields, Tree
from spasc.events.formats.registry import Source
from spasc.events.formats.schemas import read_schema
from spasc.events.messages import LabelEvent
from spasc.events.records import Decode
from spasc.events.refusals import Reason, RefusedError

Convert = Callable[[Any], Any]

_MOST_INDEXES = 32  # a message is named by its place in its file, level by level
_WRAPPERS = ("google/protobuf/wrappers.proto", "google/protobuf/struct.proto")
_LABEL_FIELDS = {str: "text", int: "integer", bool: "boolean"}


def reader(sources: list[Source], fields: Fields) -> Decode:
    try:
        file = compile_sources(sources)
    except UnavailableError:
        raise
    except Exception as error:
        detail = f"its Protobuf schema cannot be used: {error}"
        raise RefusedError(Reason.MALFORMED, detail) from None
    convert = fields.converter()

    @functools.cache
    def message_at(indexes: tuple[int, ...]) -> tuple[Convert, Convert]:
        messages = list(file.message_types_by_name.values())
        for index in indexes:
            if index >= len(messages):
                raise RefusedError(Reason.MALFORMED, "its Protobuf schema has no such message")
            message = messages[index]
            messages = list(message.nested_types)
        return GetMessageClass(message).FromString, _event_converter(message, fields.tree)

    def read(value: bytes) -> LabelEvent:
        indexes, start = ((0,), 1) if value[:1] == b"\0" else _read_indexes(value)
        parse, to_builtins = message_at(indexes)
        try:
            message = parse(value[start:])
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


def _event_converter(message: Any, tree: Tree) -> Convert:
    """No field can be an array or a map, so `named_features` stands in for an empty `features`."""
    getters, known = _getters(message, tree), message.fields_by_name
    if "features" in tree and "named_features" in known and "named_features" not in tree:
        array, named = getters.get("features", lambda _: None), _getter(known["named_features"])
        getters["features"] = lambda found: array(found) or named(found) or None
    return _as_dictionary(getters)


def _getters(message: Any, tree: Tree) -> dict[str, Convert]:
    """Only what is wanted is converted."""
    known = message.fields_by_name
    return {name: _getter(known[name], inner) for name, inner in tree.items() if name in known}


def _as_dictionary(getters: dict[str, Convert]) -> Convert:
    pairs = list(getters.items())
    return lambda found: {name: get(found) for name, get in pairs}


def _getter(field: Any, wanted: Any = None) -> Convert:
    """Gives a message's field as JSON would hold it."""
    name, inner = field.name, field.message_type
    get: Convert = attrgetter(name)
    if inner and inner.GetOptions().map_entry:
        value = _value_converter(inner.fields_by_name["value"]) or (lambda item: item)

        def get_map(found: Any) -> dict[str, Any]:
            items = get(found)  # in an order that differs from process to process
            return {str(key): value(items[key]) for key in sorted(items)} if items else {}

        return get_map
    convert = _value_converter(field, wanted)
    if field.is_repeated:
        if convert is None:
            return lambda found: get(found)[:] or None
        return lambda found: list(map(convert, get(found))) or None
    converted = get if convert is None else lambda found: convert(get(found))
    if field.has_presence:
        return lambda found: converted(found) if found.HasField(name) else None
    if field.type == FieldDescriptor.TYPE_STRING:
        return lambda found: get(found) or None
    return converted


def _value_converter(field: Any, wanted: Any = None) -> Convert | None:
    """None for a value that needs no conversion."""
    if enum := field.enum_type:
        if enum.full_name == "google.protobuf.NullValue":
            return lambda _: None
        names = {value.number: value.name for value in reversed(enum.values)}
        return lambda number: names.get(number, str(number))
    if not (message := field.message_type):
        return None
    if isinstance(wanted, dict) and message.file.name not in _WRAPPERS:
        return _as_dictionary(_getters(message, wanted))
    return lambda found: _whole_converter(message)(found)  # late: a message may contain itself


@functools.lru_cache(1024)
def _whole_converter(message: Any) -> Convert:
    """A wrapper, and a message that is nothing but a `oneof`, stand for their value."""
    getters = {field.name: _getter(field) for field in message.fields}
    if len(getters) == 1 and message.file.name in _WRAPPERS:
        return next(iter(getters.values()))
    if len(message.oneofs) == 1 and len(message.oneofs[0].fields) == len(getters) > 1:
        choice = message.oneofs[0].name
        return lambda found: (name := found.WhichOneof(choice)) and getters[name](found)
    return _as_dictionary(getters)


@functools.cache
def _own_schema() -> tuple[str, Any]:
    text = read_schema("events.proto")
    return text, compile_sources([Source("", text)]).message_types_by_name


def writer(output: type) -> tuple[str, Callable[[Any], bytes]]:
    text, messages = _own_schema()
    make = GetMessageClass(messages[output.__name__])
    indexes = bytes([2, 2 * list(messages).index(output.__name__)])  # a count of 1, and the index

    def write(message: Any) -> bytes:
        fields = asdict(message)
        fields["stream_id"], fields["event_id"] = str(message.stream_id), str(message.event_id)
        if (label := fields.get("label")) is not None:
            label = str(label) if type(label) is int and label >= 2**63 else label
            fields["label"] = {_LABEL_FIELDS[type(label)]: label}
        return indexes + make(**fields).SerializeToString()

    return text, write
