"""`spasc run`."""

import logging
import os
import signal
import threading
from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta

from spasc.kafka.options import WorkerOptions
from spasc.monitoring.logs import start_logging

log = logging.getLogger(__name__)

STOP_SECONDS = 25


@dataclass(frozen=True, kw_only=True)
class Settings(WorkerOptions):
    log_format: Annotated[Literal["text", "json"], Meta(description="The form of log lines.")] = (
        "text"
    )
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"], Meta(description="The least to log.")
    ] = "info"


def main(settings: Settings) -> None:
    start_logging(settings.log_format, settings.log_level)
    # Until the worker has joined its group there is nothing to commit, so it can stop at once.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    from spasc.kafka.worker import Worker

    with Worker(settings) as worker:
        stop = threading.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stop.set())
        try:
            worker.run(stop)
        finally:
            # Leaving the group waits for Kafka, which may be down. Nothing is lost by not waiting.
            patience = threading.Timer(STOP_SECONDS, _stop_waiting)
            patience.daemon = True
            patience.start()


def _stop_waiting() -> None:
    log.error(
        "Kafka does not answer. Stopping without it; the next start goes on from the last commit."
    )
    os._exit(1)
