"""Chooses a reader or a writer for each topic.

A value from a registry's serializer begins with a zero byte and its schema's id. JSON never does.
"""

import importlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from spasc.errors import UsageError
from spasc.events.formats import json_schema
from spasc.events.formats.fields import Fields, fields_of
from spasc.events.formats.options import FormatOptions
from spasc.events.messages import Drift, LabelEvent, Prediction
from spasc.events.records import Decode
from spasc.events.refusals import Reason, RefusedError

if TYPE_CHECKING:
    from spasc.events.formats.registry import Registry

Output = TypeVar("Output", Prediction, Drift)

_MAGIC, _HEADER_BYTES = b"\0", 5
_MOST_SCHEMAS = 1000
# Each of these modules has a `reader` and a `writer`.
_MODULES = {"AVRO": "avro", "PROTOBUF": "protobuf", "JSON": "json_schema"}
_SCHEMA_TYPES = {"avro": "AVRO", "protobuf": "PROTOBUF", "json-schema": "JSON"}


def decoder(options: FormatOptions, event: type[LabelEvent]) -> Decode:
    """Any call of the result may raise `UnavailableError`, and is then tried again later."""
    fields = fields_of(options, event)
    read_json = json_schema.reader([], fields)
    if not options.schema_registry:
        return read_json
    registry: Registry = _optional("registry").Registry(options)
    readers: dict[bytes, Decode] = {}

    def decode(value: bytes) -> LabelEvent:
        header = value[:_HEADER_BYTES]
        if (read := readers.get(header)) is None:
            if len(header) < _HEADER_BYTES or not header.startswith(_MAGIC):
                return read_json(value)
            if len(readers) >= _MOST_SCHEMAS:
                readers.clear()
            read = readers[header] = _reader(registry, int.from_bytes(header), fields)
        return read(value[_HEADER_BYTES:])

    return decode


def _reader(registry: "Registry", schema_id: int, fields: Fields) -> Decode:
    """For a schema that cannot be used, a reader that refuses: compiling it again is no help."""
    schema_type, sources = registry.sources(schema_id)
    if schema_type not in _MODULES:
        return _refusing(f"its schema's type is {schema_type}, not Avro, Protobuf or JSON")
    try:
        read: Decode = _optional(_MODULES[schema_type]).reader(sources, fields)
    except RefusedError as error:
        return _refusing(error.refusal.detail)
    return read


def _refusing(detail: str) -> Decode:
    def refuse(value: bytes) -> LabelEvent:
        raise RefusedError(Reason.MALFORMED, detail)

    return refuse


def encoder(
    options: FormatOptions, output: type[Output], topic: str
) -> Callable[[list[Output]], list[bytes]]:
    """Called at the start, and again later for as long as it raises `UnavailableError`."""
    if options.output_format == "json":
        encode_lines = msgspec.json.Encoder().encode_lines
        return lambda outputs: encode_lines(outputs).split(b"\n")[:-1]
    schema_type = _SCHEMA_TYPES[options.output_format]
    text, write = _optional(_MODULES[schema_type]).writer(output)
    registry: Registry = _optional("registry").Registry(options)
    header = _MAGIC + registry.register(f"{topic}-value", schema_type, text).to_bytes(4)
    return lambda outputs: [header + write(message) for message in outputs]


def _optional(module: str) -> Any:
    try:
        return importlib.import_module(f"{__package__}.{module}")
    except ImportError as error:
        raise UsageError(
            f"A package for {module} is missing ({error}). "
            f"Add it with: pip install 'spasc-worker[{module}]'"
        ) from None
