"""`spasc inspect`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import msgspec
from msgspec import Meta

from spasc.cli.settings import POSITIONAL
from spasc.errors import SpascError, UsageError
from spasc.events.limits import MAX_NAME_BYTES
from spasc.kafka.options import GroupOptions
from spasc.monitoring.logs import printable

if TYPE_CHECKING:
    from spasc.engine.summary import StreamSummary


@dataclass(frozen=True, kw_only=True)
class StreamSettings(GroupOptions):
    stream: Annotated[str, POSITIONAL, Meta(description="The stream's id.")]

    def __post_init__(self) -> None:
        text = self.stream.encode(errors="replace")
        if not 0 < len(text) <= MAX_NAME_BYTES or text.decode() != self.stream:
            raise UsageError(f"A stream's id is 1 to {MAX_NAME_BYTES} bytes of UTF-8 text.")


@dataclass(frozen=True, kw_only=True)
class Settings(StreamSettings):
    json: Annotated[bool, Meta(description="Print one JSON object.")] = False


def main(settings: Settings) -> None:
    from spasc.kafka.tools import Tools

    with Tools(settings) as tools:
        summary = tools.inspect(settings.stream)
    if not summary:
        raise SpascError(f"The group {settings.group} holds no stream {settings.stream!r}.")
    if settings.json:
        print(msgspec.json.encode({**vars(summary), "classes": _classes(summary)}).decode())
    else:
        print("\n".join(map(printable, _lines(summary))))


def _classes(summary: "StreamSummary") -> list[dict[str, object]]:
    return [{"label": label, "labels": count} for label, count in summary.classes.items()]


def _lines(summary: "StreamSummary") -> list[str]:
    accuracy = "no labels yet" if summary.accuracy is None else f"{summary.accuracy:.1%}"
    classes = ", ".join(f"{label} ({count:,})" for label, count in summary.classes.items())
    facts = {
        "Stream": summary.stream_id,
        "Events": f"{summary.events:,}",
        "Labels": f"{summary.labels:,} learnt, {summary.waiting_labels:,} waiting for their event",
        "Classes": classes or "none",
        "Accuracy": accuracy,
        "Concepts": f"{summary.pool_size} in the pool; concept {summary.concept} is active",
        "State": f"{summary.state_bytes:,} bytes",
        "Drifts": f"{summary.drift_events:,}",
    }
    return [f"{name:<9} {fact}" for name, fact in facts.items()] + [
        f"  {drift.time:%Y-%m-%d %H:%M:%S}Z  {drift.kind} concept {drift.concept}, "
        f"after {drift.previous}"
        for drift in summary.recent_drifts
    ]
