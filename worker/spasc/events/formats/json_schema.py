"""JSON behind a registry's header. Our own checks stand in for the schema's."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import msgspec

from spasc.events.formats.fields import Fields
from spasc.events.formats.schemas import STEMS, read_schema
from spasc.events.records import Decode

if TYPE_CHECKING:
    from spasc.events.formats.registry import Source


def reader(sources: "list[Source]", fields: Fields) -> Decode:
    return fields.reader(msgspec.json.Decoder(fields.shape).decode)


def writer(output: type) -> tuple[str, Callable[[Any], bytes]]:
    return read_schema(f"{STEMS[output]}.schema.json"), msgspec.json.Encoder().encode
