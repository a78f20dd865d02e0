"""The engine's settings. This file is light, so that `--help` can import it."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated

from msgspec import Meta

from spasc.learners.options import LearnerOptions


@dataclass(frozen=True, kw_only=True)
class EngineOptions(LearnerOptions):
    label_wait: Annotated[
        timedelta, Meta(description="How long an event and its label wait for each other.")
    ] = timedelta(hours=24)
    default_label: Annotated[
        str | int | bool | None,
        Meta(description="The label to learn for an event whose wait ends with none."),
    ] = None
    probabilities: Annotated[
        bool, Meta(description="Add each class's probability to the predictions.")
    ] = False
