"""Resident memory against --memory-limit."""

import re
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import orjson

from benchmarks.scale.group import fresh_pipeline
from benchmarks.speed.report import Report
from benchmarks.speed.workload import STANDARD
from tests.support.worker import bounds

MILLION = replace(STANDARD, streams=1_000_000, events=12_500_000)  # a fifth get their label
CHURN_MINUTES, CHURN_RATE, ACTIVE_USERS = 20, 4000, 5000


def mebibytes(worker, field):
    """VmRSS is the resident size now, and VmHWM its peak. Linux only."""
    status = Path(f"/proc/{worker.process.pid}/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+)", status)[1]) / 1024


def million(cluster, scale):
    report = Report(
        "streams  ", "in memory", "events pending", "predictions/s", "share", "peak MiB"
    )
    rates = []
    for workload in STANDARD.scaled(scale), MILLION.scaled(scale):
        with fresh_pipeline(cluster, workload) as pipeline:
            worker, times, counts = pipeline.start("--memory-limit", "2GiB"), [], [0]
            while counts[-1] < workload.events:
                time.sleep(0.25)
                counts.append(worker.metric("spasc_predictions_total"))
                times.append(time.monotonic())
            start = np.interp(workload.events / 5, counts[1:], times)
            rates.append(0.8 * workload.events / (times[-1] - start))
            time.sleep(0.5)
            names = "spasc_streams", "spasc_streams_in_memory", "spasc_pending_events"
            cells = (f"{worker.metric(name):,.0f}" for name in names)
            peak = f"{mebibytes(worker, 'VmHWM'):,.0f}"
            report.row(*cells, f"{rates[-1]:,.0f}", f"{rates[-1] / rates[0]:.0%}", peak)


def churn(cluster, scale):
    """Users come, send about twenty events, and never return. No --stream-ttl is set."""
    report = Report("minute", "streams  ", "in memory", "resident MiB", "log records")
    rng, seconds = np.random.default_rng(0), round(60 * CHURN_MINUTES * scale)
    with fresh_pipeline(cluster) as pipeline:
        worker = pipeline.start("--memory-limit", "512MiB", "--label-wait", "1m").wait_until_ready()
        started = time.monotonic()
        for second in range(seconds):
            users = second * CHURN_RATE // 20 + rng.integers(ACTIVE_USERS, size=CHURN_RATE)
            values = rng.random((CHURN_RATE, 30)).round(4)
            pipeline.send(
                "features",
                map(_record, users.tolist(), values, range(CHURN_RATE), [second] * CHURN_RATE),
            )
            time.sleep(max(started + second + 1 - time.monotonic(), 0))
            if (second + 1) % max(seconds // 10, 1) == 0:
                names = "spasc_streams", "spasc_streams_in_memory"
                kept = sum(
                    end - start for start, end in bounds(cluster.address, f"{pipeline.group}-log")
                )
                cells = (f"{worker.metric(name):,.0f}" for name in names)
                report.row(
                    f"{(second + 1) / 60:.0f}",
                    *cells,
                    f"{mebibytes(worker, 'VmRSS'):,.0f}",
                    f"{kept:,}",
                )


def _record(user, values, number, second):
    event = {"event_id": f"{second}-{number}", "features": values}
    if number % 5 == 0:
        event["label"] = bool(values[user % 30] > 0.5)
    return str(user), orjson.dumps(event, option=orjson.OPT_SERIALIZE_NUMPY)
