"""Accuracy beside the peers', calibration, and the truth of drift events."""

import numpy as np

from ..speed.report import Report
from . import ours, peers
from .streams import DELAYS, from_folder

STREAM = "stream          "
DRIFT_ROWS = {"steady_planes": None, "recurring_planes": 1000, "email_data": 300}
IN_TIME = 300  # rows after a drift, within which an event counts as finding it


def compare(streams, recorded, rerun, delays=DELAYS, learners=("spasc-plus",)):
    """Peers named in `rerun` are run now. The others' scores come from `recorded`."""
    for delay in delays:
        print(f"\nAccuracy (%), labels {delay} rows late\n")
        titles = [f"{learner:6}" for learner in learners]
        report, rows = Report(STREAM, *titles, "best peer", "which           ", "lead "), []
        for stream in streams:
            theirs = recorded.get((stream.name, delay), {})
            theirs = theirs | {name: peers.accuracy(name, stream, delay) for name in rerun}
            best = max(theirs, key=theirs.get, default=None)
            scores = [ours.accuracy(stream, label_delay=delay, learner=name) for name in learners]
            rows.append([*scores, theirs.get(best, np.nan)])
            report.row(stream.name, *_cells(rows[-1]), best, f"{scores[0] - rows[-1][-1]:+.2f}")
        report.row("mean error", *_cells(100 - np.mean(rows, axis=0)), None, None)


def _cells(scores):
    return [f"{score:.2f}" for score in scores]


def calibration(streams):
    print("\nExpected calibration error\n")
    report, errors = Report(STREAM, "error"), []
    for stream in streams:
        errors.append(np.mean([ours.calibration_error(stream, seed) for seed in stream.seeds]))
        report.row(stream.name, f"{errors[-1]:.3f}")
    report.row("mean", f"{np.mean(errors):.3f}")


def drift(folder):
    print("\nDrift events\n")
    report = Report(STREAM, "seed", "drifts", "found", "as recurring", "other events", "pool")
    for stream in from_folder(folder, DRIFT_ROWS):
        rows = len(stream.labels)
        period = DRIFT_ROWS[stream.name] or rows
        for seed in range(3):
            summary, found = ours.summary(stream, seed=seed), {}
            for event in summary["drift_events"]:
                if event["row"] >= period and event["row"] % period < IN_TIME:
                    found.setdefault(event["row"] // period, event["kind"])
            recurring = list(found.values()).count("recurring")
            others = len(summary["drift_events"]) - len(found)
            counts = seed, (rows - 1) // period, len(found), recurring, others, summary["pool_size"]
            report.row(stream.name, *map(str, counts))
