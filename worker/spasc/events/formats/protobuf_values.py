"""Turns Protobuf messages into the dictionaries, lists and scalars that JSON would hold."""

import functools
from collections.abc import Callable
from operator import itemgetter
from typing import Any

from spasc.events.formats.fields import Tree

Convert = Callable[[Any], Any]

_WRAPPERS = ("google/protobuf/wrappers.proto", "google/protobuf/struct.proto")
_as_list = itemgetter(slice(None))


def dictionary_converter(message: Any, wanted: Tree, aliases: dict[str, str]) -> Convert:
    """For a descriptor's `wanted` fields. Of two with one name, the first that is set counts."""
    fields: dict[Any, tuple[str, Convert | None]] = {}
    unset: dict[str, Any] = {}
    for field in message.fields:
        if (name := aliases.get(field.name, field.name)) not in wanted:
            continue
        convert = _field_converter(field, wanted[name])
        fields[field] = name, convert
        if _is_map(field) and name == field.name:
            unset[name] = {}
        elif not (field.has_presence or field.is_repeated or field.default_value == ""):
            unset[name] = convert(field.default_value) if convert else field.default_value

    def to_dictionary(found: Any) -> dict[str, Any]:
        values = unset.copy()
        for field, value in reversed(found.ListFields()):
            if known := fields.get(field):
                name, convert = known
                values[name] = convert(value) if convert else value
        return values

    return to_dictionary


def _is_map(field: Any) -> bool:
    return bool(field.message_type and field.message_type.GetOptions().map_entry)


def _field_converter(field: Any, wanted: Any) -> Convert | None:
    """None for a value that needs no conversion."""
    if _is_map(field):
        item = _value_converter(field.message_type.fields_by_name["value"], None) or (lambda x: x)
        # A map's own order differs from process to process.
        return lambda items: {str(key): item(items[key]) for key in sorted(items)}
    convert = _value_converter(field, wanted)
    if not field.is_repeated:
        return convert
    return _as_list if convert is None else lambda items: list(map(convert, items))


def _value_converter(field: Any, wanted: Any) -> Convert | None:
    if enum := field.enum_type:
        if enum.full_name == "google.protobuf.NullValue":
            return lambda _: None
        names = {value.number: value.name for value in reversed(enum.values)}
        return lambda number: names.get(number, str(number))
    if not (message := field.message_type):
        return None
    if isinstance(wanted, dict) and message.file.name not in _WRAPPERS:
        return dictionary_converter(message, wanted, {})
    late = functools.cache(lambda: _whole_converter(message))  # a message may contain itself
    return lambda found: late()(found)


@functools.lru_cache(1024)
def _whole_converter(message: Any) -> Convert:
    """A wrapper, and a message that is nothing but a `oneof`, stand for their value."""
    convert = dictionary_converter(message, dict.fromkeys(message.fields_by_name), {})
    one_of = len(message.oneofs) == 1 and len(message.oneofs[0].fields) == len(message.fields) > 1
    if one_of or message.file.name in _WRAPPERS:
        return lambda found: next(iter(convert(found).values()), None)
    return convert
