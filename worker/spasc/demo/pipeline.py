"""Puts the demo together: a broker, the real worker, the feed and the view."""

import logging
import signal
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

from spasc.demo.feed import feed
from spasc.demo.readers import Readers
from spasc.demo.view import READERS_SHOWN, Figures, live_view
from spasc.kafka.embedded import embedded_broker
from spasc.kafka.options import WorkerOptions
from spasc.kafka.worker import Worker

_LABEL_WAIT = timedelta(seconds=30)  # so that a long demo does not fill the disk
_DRAIN_SECONDS = 5


def run_pipeline(readers: Readers, rate: int, seconds: float, host: str, port: int) -> None:
    logging.getLogger("spasc.kafka").setLevel(logging.WARNING)
    with embedded_broker() as brokers, tempfile.TemporaryDirectory(prefix="spasc-") as folder:
        options = WorkerOptions(
            brokers=brokers,
            metrics_host=host,
            metrics_port=port,
            state_dir=Path(folder),
            label_wait=_LABEL_WAIT,
            watch_streams=tuple(readers.names[:READERS_SHOWN]),
        )
        with Worker(options) as worker, ThreadPoolExecutor(1) as thread:
            # A signal stops the feed, and the end of the feed stops the worker.
            stop, done = threading.Event(), threading.Event()
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, lambda *_: stop.set())
            feeding = thread.submit(_feed_and_show, worker, readers, rate, seconds, stop)
            feeding.add_done_callback(lambda _: done.set())
            try:
                worker.run(done)
            finally:
                stop.set()
            feeding.result()


def _feed_and_show(
    worker: Worker, readers: Readers, rate: int, seconds: float, stop: threading.Event
) -> None:
    print(f"Metrics: http://{worker.options.metrics_host}:{worker.server.server_port}/metrics")
    while not worker.health.ready:
        if stop.wait(0.05):
            return
    with live_view(worker.metrics, readers) as report:
        sent = feed(worker.options, readers, rate, seconds, report, stop)
    deadline = time.monotonic() + _DRAIN_SECONDS
    while Figures.of(worker.metrics).predictions < sent and time.monotonic() < deadline:
        time.sleep(0.05)
    print(f"Sent {sent:,} events.\n{Figures.of(worker.metrics)}")
