"""Publishes the readers' events at a steady rate."""

import threading
import time
from collections.abc import Callable

from spasc.demo.readers import Readers, Records
from spasc.kafka.options import InputOptions
from spasc.kafka.send import Sender

_TICK_SECONDS = 0.05
_LONGEST_TICK_SECONDS = 0.5  # after a pause, the feed does not catch up
_REPORT_SECONDS = 0.5


def feed(
    options: InputOptions,
    readers: Readers,
    rate: int,
    seconds: float,
    report: Callable[[float, int], None],
    stop: threading.Event | None = None,
) -> int:
    """Return the number of events. `report` gets the seconds and the events so far."""
    sender, sent, owed, reported = Sender(options), 0, 0.0, 0.0

    def send(topic: str, records: Records) -> None:
        sender.send(topic, *records, [time.time_ns() // 10**6] * len(records.keys))

    stop = stop or threading.Event()
    start = last = time.monotonic()
    while last - start < seconds and not stop.wait(_TICK_SECONDS):
        now = time.monotonic()
        count, owed = divmod(owed + rate * min(now - last, _LONGEST_TICK_SECONDS), 1)
        send(options.features_topic, readers.read(int(count), now))
        for labels in readers.labels_due(now):
            send(options.labels_topic, labels)
        sent, last = sent + int(count), now
        if now - reported >= _REPORT_SECONDS:
            report(now - start, sent)
            reported = now
    sender.flush()
    return sent
