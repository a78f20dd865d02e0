"""The events of the four topics. `schemas/` states the same for other languages."""

from typing import Literal

from msgspec import Struct

Id = str | int
Label = str | int | bool
Features = list[float | None] | dict[str, float | bool | str | None]


class LabelEvent(Struct, gc=False):
    # A missing field is None here, so that the dead letter can give the exact reason.
    # `rows_from_events` reads the fields in this order.
    stream_id: Id | None = None
    event_id: Id | None = None
    label: Label | None = None


class FeatureEvent(LabelEvent, gc=False):
    features: Features | None = None
    sparse: dict[str, float | None] | None = None
    text: str | None = None


class Prediction(Struct, gc=False, omit_defaults=True):
    stream_id: Id
    event_id: Id
    label: Label | None
    confidence: float | None
    concept: int
    model: str
    probabilities: dict[str, float] | None = None


class Drift(Struct, gc=False):
    stream_id: Id
    event_id: Id
    kind: Literal["new", "recurring"]
    concept: int
    previous: int
    model: str
