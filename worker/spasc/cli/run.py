"""`spasc run`."""

import signal
import threading
from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta

from spasc.kafka.options import WorkerOptions
from spasc.monitoring.logs import start_logging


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
        worker.run(stop)
