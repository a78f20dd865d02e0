"""The default learner's rate and size through the Python API, and on text through `replay`."""

import time

import numpy as np

from spasc import Classifier

from ..speed.report import Report
from . import ours, peers
from .streams import from_folder

REPEATS = 5


def measure(folder):
    planes, mails = from_folder(folder, ("recurring_planes", "enron1_text"))
    numbers, truth, revealed = planes.numbers(), planes.labels.astype(int), planes.revealed(0)
    labels = np.ma.masked_array(truth, ~revealed)
    rows = [dict(enumerate(row)) for row in numbers.tolist()]

    def run_ours(count=None):
        classifier = Classifier()
        classifier.predict_many(numbers[:count], labels[:count])
        return classifier.inspect("default").state_bytes

    def run_river():
        peer = peers.make_peer("river-softmax", numbers.shape[1], 2, 0)
        for row, label, known in zip(rows, truth.tolist(), revealed.tolist(), strict=True):
            peer.predict(row)
            if known:
                peer.learn(row, label)

    our_time, river_time, text_time = _best_seconds(
        run_ours, run_river, lambda: ours.summary(mails, text_column="text")
    )
    print("\nRates are by CPU time, the best of five\n")
    report = Report(f"{'what':48}", "measured")
    report.row("recurring_planes, events a second", f"{len(rows) / our_time:,.0f}")
    report.row("the same with River's softmax regression", f"{len(rows) / river_time:,.0f}")
    report.row("ratio", f"{river_time / our_time:.1f}")
    report.row("the stream's bytes at the end", f"{run_ours():,}")
    report.row("and after ten events", f"{run_ours(10):,}")
    report.row("enron1_text, accuracy (%)", f"{ours.accuracy(mails, text_column='text'):.2f}")
    report.row(
        "enron1_text, mails a second, from the file", f"{len(mails.labels) / text_time:,.0f}"
    )


def _best_seconds(*functions):
    """They take turns, so that a busy moment slows them alike."""
    return np.min([[_seconds(function) for function in functions] for _ in range(REPEATS)], axis=0)


def _seconds(function):
    start = time.process_time()
    function()
    return time.process_time() - start
