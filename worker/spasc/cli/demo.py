"""`spasc demo`."""

import logging
import math
import signal
from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from spasc.kafka.options import InputOptions, WorkerOptions

log = logging.getLogger(__name__)

_RATE = 6000
_FEED_ONLY_RATE = 300  # a real cluster keeps it all, perhaps for days


@dataclass(frozen=True, kw_only=True)
class Settings(InputOptions):
    seconds: Annotated[
        Annotated[float, Meta(gt=0)] | None, Meta(description="Stop after feeding for this long.")
    ] = None
    users: Annotated[int, Meta(ge=1, le=1_000_000, description="How many users to feed.")] = 100
    rate: Annotated[
        Annotated[int, Meta(ge=1, le=20_000)] | None,
        Meta(description=f"Events a second: {_RATE}, or {_FEED_ONLY_RATE} with --feed-only."),
    ] = None
    feed_only: Annotated[
        bool,
        Meta(description="Only feed, into the cluster at --brokers. Nothing else uses that one."),
    ] = False
    metrics_host: Annotated[str, Meta(description="The address that serves /metrics.")] = (
        WorkerOptions.metrics_host
    )
    metrics_port: Annotated[
        int, Meta(ge=0, le=65535, description="Its port. With 0 the system picks one.")
    ] = WorkerOptions.metrics_port


def main(settings: Settings) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    from spasc.demo.readers import Readers

    readers, seconds = Readers(settings.users), settings.seconds or math.inf
    if settings.feed_only:
        from spasc.demo.feed import feed
        from spasc.demo.view import every_few_seconds

        report = every_few_seconds(lambda sent: f"{sent:,} events sent to {settings.brokers}")
        sent = feed(settings, readers, settings.rate or _FEED_ONLY_RATE, seconds, report)
        print(f"Sent {sent:,} events.")
        return
    from spasc.demo.pipeline import run_pipeline

    if settings.brokers != InputOptions.brokers:
        log.warning("The demo uses a broker of its own. Add --feed-only to feed --brokers instead.")
    address = settings.metrics_host, settings.metrics_port
    run_pipeline(readers, settings.rate or _RATE, seconds, *address)
