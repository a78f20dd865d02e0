"""Does the worker predict what `replay` does, also when it is killed and loses its disk?"""

import csv

import pyarrow as pa
import pyarrow.parquet

from benchmarks.labels import fraud
from benchmarks.speed.report import Report, note
from tests.support.broker import Broker
from tests.support.worker import Pipeline, spasc, wait_for

DELAYED = ["--label-share=0.2", "--label-delay=100"]
# A small file would be done in one batch, so the worker that is to be killed fetches it slowly.
SMALL_BATCHES = ["-X", "batch.num.messages=100"]
SLOW_FETCHES = [
    "-Xmax.partition.fetch.bytes=1",
    "-Xqueued.min.messages=1",
    "-Xfetch.queue.backoff.ms=100",
]
SHOWN_METRICS = ("spasc_accuracy", "spasc_drift_events_total", "spasc_pool_size")


def compare(folder, data):
    columns, positive, delays = fraud.payments(100_000, seed=0)
    columns["known"] = columns["time"] + delays
    for name, mask in (("all", None), ("only", ~positive)):
        table = pa.table(columns | {"label": pa.array(positive.astype(int), mask=mask)})
        pyarrow.parquet.write_table(table, folder / f"fraud-{name}.parquet")
    cases = [
        (data / "spam.csv.gz", DELAYED, [], False),
        (data / "kddcup99.csv.gz", DELAYED, [], True),
        (data / "wisdm_users.csv.gz", [*DELAYED, "--stream-column=user"], [], True),
        (folder / "fraud-all.parquet", fraud.FLAGS, ["--label-wait=45d"], True),
        (
            folder / "fraud-only.parquet",
            fraud.FLAGS,
            ["--label-wait=45d", "--default-label=0"],
            True,
        ),
    ]
    report = Report("file               ", "rows   ", "killed after", "predictions", "that differ")
    with Broker(folder / "broker", {"log.retention.ms": -1}) as broker:
        for file, file_flags, engine_flags, kill in cases:
            expected = _replayed(folder, file, *file_flags, *engine_flags)
            with Pipeline(broker.address, folder) as pipeline:
                _succeed("send", file, *file_flags, *pipeline.input_flags, *SMALL_BATCHES)
                killed = _kill_part_way(pipeline, engine_flags, len(expected)) if kill else 0
                published = _finish(pipeline, engine_flags, len(expected))
            differing = sum(map(tuple.__ne__, expected, published))
            counts = len(expected), killed, len(published), differing
            report.row(file.name, *(f"{count:,}" for count in counts))
            if published != expected or killed == len(expected):
                report.failure(f"{file.name} does not agree, or was done before the kill")
    return report


def _succeed(*arguments):
    if (result := spasc(*arguments)).returncode:
        raise SystemExit(result.stderr)


def _replayed(folder, *arguments):
    _succeed("replay", *arguments, "--predictions", out := folder / "predictions.csv")
    with out.open() as file:
        return [
            (number, row["prediction"], float(row["confidence"] or 0), int(row["concept"]))
            for number, row in enumerate(csv.DictReader(file))
        ]


def _kill_part_way(pipeline, flags, rows):
    """Return how many predictions had been committed."""
    worker = pipeline.start(*flags, *(SLOW_FETCHES if rows < 50_000 else ()), disk="lost")
    wait_for(lambda: worker.metric("spasc_predictions_total") > rows // 4, 180)
    worker.kill()
    return len(pipeline.read("predictions"))


def _finish(pipeline, flags, rows):
    worker = pipeline.start(*flags).wait_until_ready()
    published = pipeline.events("predictions", rows)
    wait_for(lambda: worker.metric("spasc_pool_size"))
    if len(pipeline.workers) == 1:  # its metrics cover the whole file
        note(", ".join(f"{name} {worker.metric(name):g}" for name in SHOWN_METRICS))
    worker.stop()
    pipeline.workers.clear()  # their logs would be printed
    return sorted(
        (
            p["event_id"],
            "" if p["label"] is None else str(p["label"]),
            p["confidence"] or 0,
            p["concept"],
        )
        for p in published
    )
