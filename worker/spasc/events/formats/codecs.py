"""Chooses a reader or a writer for each topic."""

from collections.abc import Callable
from typing import TypeVar

import msgspec

from spasc.events.formats.options import FormatOptions
from spasc.events.messages import Drift, LabelEvent, Prediction
from spasc.events.records import Decode

Output = TypeVar("Output", Prediction, Drift)


def decoder(options: FormatOptions, event: type[LabelEvent]) -> Decode:
    """Any call of the result may raise `UnavailableError`, and is then tried again later."""
    return msgspec.json.Decoder(event).decode


def encoder(
    options: FormatOptions, output: type[Output], topic: str
) -> Callable[[list[Output]], list[bytes]]:
    """Called at the start, and again later for as long as it raises `UnavailableError`."""
    encode = msgspec.json.Encoder().encode
    return lambda outputs: list(map(encode, outputs))
