"""`spasc demo`."""

import logging
import math
import signal
import threading
from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from spasc.errors import UsageError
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
    broker_only: Annotated[
        bool, Meta(description="Only start the embedded broker, and print its address.")
    ] = False
    metrics_host: Annotated[str, Meta(description="The address that serves /metrics.")] = (
        WorkerOptions.metrics_host
    )
    metrics_port: Annotated[
        int, Meta(ge=0, le=65535, description="Its port. With 0 the system picks one.")
    ] = WorkerOptions.metrics_port


def main(settings: Settings) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if settings.feed_only and settings.broker_only:
        raise UsageError("Give either --feed-only or --broker-only, not both.")
    run = _feed if settings.feed_only else _broker if settings.broker_only else _pipeline
    run(settings)


def _pipeline(settings: Settings) -> None:
    from spasc.demo.pipeline import run_pipeline
    from spasc.demo.readers import Readers

    if settings.brokers != InputOptions.brokers:
        log.warning("The demo uses a broker of its own. Add --feed-only to feed --brokers instead.")
    rate, seconds = settings.rate or _RATE, settings.seconds or math.inf
    run_pipeline(
        Readers(settings.users), rate, seconds, settings.metrics_host, settings.metrics_port
    )


def _feed(settings: Settings) -> None:
    from spasc.demo.feed import feed
    from spasc.demo.readers import Readers
    from spasc.demo.view import every_few_seconds

    rate, seconds = settings.rate or _FEED_ONLY_RATE, settings.seconds or math.inf
    report = every_few_seconds(lambda sent: f"{sent:,} events sent to {settings.brokers}")
    print(f"Sent {feed(settings, Readers(settings.users), rate, seconds, report):,} events.")


def _broker(settings: Settings) -> None:
    from spasc.kafka.embedded import embedded_broker

    with embedded_broker() as address:
        print(address, flush=True)
        threading.Event().wait(settings.seconds)
