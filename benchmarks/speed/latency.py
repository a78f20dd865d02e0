"""The time from a feature event's produce to its prediction being read as committed."""

import gc
import time
from collections import defaultdict, deque

import numpy as np

from .contenders import CONTENDERS, Failed, Job, running
from .report import Report, note
from .throughput import STALL_SECONDS, WARM_UP
from .throughput import measure as measure_throughput
from .workload import STANDARD

LIGHT_RATE = 1_000
LIGHT_COMMIT_MS = 10


def compare(cluster, workload, contenders, seconds, rate=None):
    """Each contender at half of our top rate, then at a light load with quick commits."""
    if rate is None:
        note("finding the worker's top rate")
        rate = measure_throughput(cluster, workload, "spasc").rate / 2
    report = Report(
        "contender           ", "events/s", "commit interval", "p50 ms", "p99 ms", "most ms"
    )
    for events_a_second, commit_ms in (rate, Job.commit_ms), (LIGHT_RATE, LIGHT_COMMIT_MS):
        live = STANDARD.scaled(events_a_second * seconds / STANDARD.events)
        for name in contenders:
            try:
                delays = measure(cluster, live, name, events_a_second, commit_ms)
            except Failed as failure:
                report.failure(f"{name} {failure}")
                continue
            quantiles = (f"{ms:.0f}" for ms in np.quantile(delays * 1000, [0.5, 0.99, 1]))
            report.row(name, f"{events_a_second:,.0f}", f"{commit_ms} ms", *quantiles)
    return report


def measure(cluster, workload, name, rate, commit_ms):
    """Seconds for each event after the warm-up, counted from when it was due to be sent."""
    records = list(workload.records())
    with cluster.fresh_group() as group:
        topics = cluster.create(*(f"{group}-{kind}" for kind in ("features", "labels", "out")))
        job = Job(cluster.address, group, *topics, workload, commit_ms)
        producer = cluster.producer(workload, linger_ms=commit_ms / 20)  # by default it is 5
        with running(CONTENDERS[name], job) as contender, cluster.reader(job.predictions) as reader:
            _wait_until_working(job, contender, producer, reader, records[0])
            gc.disable()  # A pause in this process would count against the contender.
            try:
                arrivals = _exchange(job, producer, reader, deque(records), rate)
            finally:
                gc.enable()

    # A stream's predictions come in the order of its events.
    ticks = defaultdict(deque)
    for record in records:
        if not record.is_label:
            ticks[record.key].append(record.tick)
    delays = np.empty(workload.events)
    for arrived, keys in arrivals:
        for key in keys:
            tick = ticks[key].popleft()
            delays[tick] = arrived - tick / rate
    return delays[int(WARM_UP * workload.events) :]


def _wait_until_working(job, contender, producer, reader, probe):
    producer.produce(job.features, probe.value, probe.key)
    deadline = time.monotonic() + STALL_SECONDS
    while reader.poll(0.1) is None:
        contender.check()
        if time.monotonic() > deadline:
            raise Failed("made no prediction")


def _exchange(job, producer, reader, unsent, rate):
    """Sends on schedule, and gives the keys of the predictions with the time they came."""
    arrivals, awaited = [], job.workload.events
    topics = job.features, job.labels
    start = time.perf_counter()
    while awaited > 0:
        now = time.perf_counter() - start
        if now > job.workload.events / rate + STALL_SECONDS:
            raise Failed(f"left {awaited:,} events without a prediction")
        due = now * rate
        while unsent and unsent[0].tick <= due:
            is_label, _, key, value = unsent.popleft()
            producer.produce(topics[is_label], value, key)
        producer.poll(0)
        if messages := reader.consume(2_000, 0.002):
            arrivals.append((time.perf_counter() - start, [each.key() for each in messages]))
            awaited -= len(messages)
    return arrivals
