"""`replay`, `send` and the Python API on inputs of rising size, where a cliff would show."""

import tempfile
import time
from pathlib import Path

import numpy as np

from spasc import Classifier
from tests.support.broker import create_topics

from .contenders import SPASC
from .report import Report
from .startup import seconds_of
from .workload import STANDARD, Chunk

ROWS = (1_000, 100_000, 1_000_000)
MOST_SINGLE_CALLS = 100_000
LABELS = [f"--label-share={STANDARD.label_share}"]


def compare(cluster, scale, files):
    seconds_of([SPASC, "compile"])
    report = Report("what                            ", "rows     ", "seconds", "µs a row")
    for rows in sorted({max(ROWS[0], round(rows * scale)) for rows in ROWS}):
        workload = STANDARD.scaled(rows / STANDARD.events)
        table = Chunk(*map(np.concatenate, zip(*workload.chunks(), strict=True)))
        for title, seconds in _timings(cluster, table, workload.label_delay):
            report.row(title, f"{rows:,}", f"{seconds:.2f}", f"{seconds / rows * 1e6:.1f}")
    for file in files:
        seconds = seconds_of([SPASC, "replay", file, *LABELS])
        report.row(f"replay {file.name}", None, f"{seconds:.2f}", None)
    return report


def _timings(cluster, table, delay):
    """Commands are timed from start to finish, and the API once its kernels are loaded."""
    with tempfile.TemporaryDirectory() as folder, cluster.fresh_group() as group:
        file = _write(table, Path(folder, "events.csv"))
        common = [file, *LABELS, f"--label-delay={delay}", "--stream-column=user"]
        yield "replay", seconds_of([SPASC, "replay", *common])

        features, labels = f"{group}-features", f"{group}-labels"
        create_topics(cluster.address, [features, labels])
        topics = [f"--features-topic={features}", f"--labels-topic={labels}"]
        yield "send", seconds_of([SPASC, "send", *common, f"--brokers={cluster.address}", *topics])

    yield "predict_many", _seconds_in(_predict_many, table, delay)
    if len(table.streams) <= MOST_SINGLE_CALLS:
        yield "predict and learn, one by one", _seconds_in(_one_by_one, table, delay)


def _write(table, path):
    columns = [f"x{column}" for column in range(table.inputs.shape[1])]
    cells = np.column_stack([table.streams, table.inputs, table.classes])
    np.savetxt(path, cells, "%.7g", ",", header=",".join(["user", *columns, "label"]), comments="")
    return path


def _seconds_in(function, table, delay):
    function(Chunk(*(column[:100] for column in table)), 0)
    start = time.perf_counter()
    function(table, delay)
    return time.perf_counter() - start


def _predict_many(table, delay):
    labels = np.ma.masked_array(table.classes, ~table.labelled)
    Classifier().predict_many(table.inputs, labels, stream_ids=table.streams, label_delay=delay)


def _one_by_one(table, delay):
    classifier = Classifier()
    streams, classes = table.streams.tolist(), table.classes.tolist()
    for row, features in enumerate(table.inputs):
        classifier.predict(streams[row], row, features)
        if (earlier := row - delay) >= 0 and table.labelled[earlier]:
            classifier.learn(streams[earlier], earlier, classes[earlier])
