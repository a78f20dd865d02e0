"""How long streams go without predictions when their worker is replaced."""

import time
from dataclasses import replace

from benchmarks.scale.group import fresh_pipeline
from benchmarks.speed.report import Report
from benchmarks.speed.workload import STANDARD
from tests.support.worker import wait_for

PENDING = replace(STANDARD, streams=100_000, events=1_000_000, label_share=0)


def compare(cluster, scale):
    report = Report("state" + 30 * " ", "takeover" + 42 * " ", "seconds", "MB read", "MB/s")
    for title, workload in [
        ("100,000 streams, ten pending each", PENDING.scaled(scale)),
        ("the standard workload's", STANDARD.scaled(scale)),
    ]:
        with fresh_pipeline(cluster, workload) as pipeline:
            worker = pipeline.start(disk="first")
            worker.wait_for_metric("spasc_predictions_total", workload.events, 900)
            worker.wait_for_metric("spasc_consumer_lag", 0)
            for how, disk in ("an empty disk", "second"), ("its disk intact", "second"):
                worker.stop()
                worker = pipeline.start(disk=disk)
                wait_for(lambda worker=worker: worker.metric("spasc_shards"))
                _time(report, title, f"all shards from assignment, with {how}", worker)
            if workload.label_share:
                for how in "stop", "kill":
                    other = pipeline.start(disk=how)
                    wait_for(
                        lambda other=other: (
                            other.metric("spasc_shards") == 2 and other.get("/readyz")
                        )
                    )
                    read, started = other.metric("spasc_restored_bytes_total"), time.monotonic()
                    worker.process.terminate() if how == "stop" else worker.kill()
                    worker = other
                    after = "a clean stop" if how == "stop" else "kill -9"
                    _time(
                        report,
                        title,
                        f"the other worker's two shards, from {after}",
                        worker,
                        started,
                        read,
                    )


def _time(report, title, how, worker, started=None, read_before=0):
    started = started or time.monotonic()
    wait_for(lambda: worker.metric("spasc_shards") == 4 and worker.get("/readyz"), 300)
    seconds = time.monotonic() - started
    megabytes = (worker.metric("spasc_restored_bytes_total") - read_before) / 1e6
    report.row(title, how, f"{seconds:.1f}", f"{megabytes:,.0f}", f"{megabytes / seconds:,.0f}")
