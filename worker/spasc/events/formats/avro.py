"""Reads Avro with the writer's schema, and writes it with ours."""

import json
from collections.abc import Callable
from io import BytesIO
from typing import Any

from fastavro import parse_schema, schemaless_reader, schemaless_writer
from fastavro.read import LOGICAL_READERS
from msgspec.structs import asdict

from spasc.events.formats.fields import Fields
from spasc.events.formats.registry import Source
from spasc.events.formats.schemas import STEMS, read_schema
from spasc.events.messages import LabelEvent
from spasc.events.records import Decode
from spasc.events.refusals import Reason, RefusedError

_BRANCHES = {
    type(None): "null",
    bool: "boolean",
    int: "long",
    float: "double",
    str: "string",
    dict: "map",
}
_DECIMAL = "decimal-as-float"
_MOST_SCALE = 400  # past it, no float is left


def _read_decimal(data: bytes, schema: Any, _: Any) -> float:
    # A Decimal would take minutes to make from a megabyte of digits.
    scale = min(max(schema.get("scale", 0), 0), _MOST_SCALE)
    return float(int.from_bytes(data, signed=True) / 10**scale)


LOGICAL_READERS.update({f"{kind}-{_DECIMAL}": _read_decimal for kind in ("bytes", "fixed")})


def reader(sources: list[Source], fields: Fields) -> Decode:
    schema, convert = _parse(sources), fields.converter()

    def read(value: bytes) -> LabelEvent:
        stream = BytesIO(value)
        try:
            record = schemaless_reader(stream, schema)
        except Exception as error:  # fastavro has no error of its own for bad bytes
            cause = f"{type(error).__name__}: {error}"
            raise RefusedError(Reason.MALFORMED, f"not Avro of its schema ({cause})") from None
        if stream.read(1):
            raise RefusedError(Reason.MALFORMED, "there are bytes after the Avro value")
        return convert(record)

    return read


def _parse(sources: list[Source]) -> Any:
    try:
        named: dict[str, Any] = {}
        for source in sources:
            schema = parse_schema(json.loads(source.text), named)
        return parse_schema(_Definitions(named).tame(schema))
    except Exception as error:
        raise RefusedError(Reason.MALFORMED, f"its Avro schema cannot be used: {error}") from None


class _Definitions:
    """Makes one whole schema, whose values cost time and memory in step with their size.

    Times and UUIDs stay the numbers and strings that they are written as.
    """

    def __init__(self, named: dict[str, Any]) -> None:
        self._named = named
        self._open: set[str] = set()
        self._empty: dict[str, bool] = {}  # whether each finished type takes no bytes

    def tame(self, schema: Any) -> Any:
        if isinstance(schema, list):
            return list(map(self.tame, schema))
        if isinstance(schema, str):
            if schema in self._open:
                raise ValueError(f"{schema} contains itself")
            first_use = schema in self._named and schema not in self._empty
            return self.tame(self._named[schema]) if first_use else schema
        name = schema.get("name")
        if name in self._empty:
            return name
        kept = ("type", "name", "symbols", "size", "scale")
        tamed = {key: schema[key] for key in kept if key in schema}
        if schema.get("logicalType") == "decimal":
            tamed["logicalType"] = _DECIMAL
        for key in schema.keys() & {"items", "values"}:
            tamed[key] = self.tame(schema[key])
        if "items" in tamed and self._is_empty(tamed["items"]):
            raise ValueError("it has an array of items that take no bytes")
        if "fields" in schema:
            self._open.add(name)
            tamed["fields"] = [
                {"name": field["name"], "type": self.tame(field["type"])}
                for field in schema["fields"]
            ]
            self._open.remove(name)
        if name:
            self._empty[name] = self._is_empty(tamed)
        return tamed

    def _is_empty(self, schema: Any) -> bool:
        if isinstance(schema, list):
            return False
        if isinstance(schema, str):
            return self._empty.get(schema, schema == "null")
        if "fields" in schema:
            return all(self._is_empty(field["type"]) for field in schema["fields"])
        return bool(schema["type"] == "null" or schema.get("size") == 0)


def writer(output: type) -> tuple[str, Callable[[Any], bytes]]:
    text = read_schema(f"{STEMS[output]}.avsc")
    schema: Any = parse_schema(json.loads(text))
    unions = [field["name"] for field in schema["fields"] if isinstance(field["type"], list)]

    def write(message: Any) -> bytes:
        record, stream = asdict(message), BytesIO()
        for name in unions:
            value = record[name]
            if type(value) is int and value >= 2**63:
                value = str(value)
            record[name] = _BRANCHES[type(value)], value  # or fastavro tries each in turn
        schemaless_writer(stream, schema, record)
        return stream.getvalue()

    return text, write
