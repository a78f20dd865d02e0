"""Predictions a second over the last four fifths of a backlog.

While a contender works, only the end offsets are asked for, twice a second. Its rate and its
accuracy are worked out afterwards, from its predictions and the times the broker gave them.
"""

import time
from typing import NamedTuple

import numpy as np
import orjson

from .contenders import CONTENDERS, Failed, Job, running
from .formats import registry
from .report import Report, note
from .workload import number_in

WARM_UP = 0.2
STALL_SECONDS = 120
LONG_SECONDS = 60  # such a run averages over the slow spells by itself, and is not repeated


class Result(NamedTuple):
    rate: float
    accuracy: float
    answered_accuracy: float  # among the predictions that name a class
    timed_accuracy: float
    cpu_per_prediction: float | None
    resident_bytes: int


def compare(cluster, workloads, contenders_for, repeats):
    """Prints a row for each contender on each workload: its median run, by rate."""
    note("warming the broker up")
    measure(cluster, next(iter(workloads.values())), "relay")
    report = Report(
        "workload             ",
        "contender           ",
        "predictions/s",
        "of relay",
        "spasc is",
        "accuracy",
        "if answered",
        "when timed",
        "CPU µs each",
        "memory MB",
    )
    for title, workload in workloads.items():
        runs = {name: [] for name in contenders_for(title)}
        # Taking turns spreads the machine's slow spells over all contenders.
        for name in list(runs) * repeats:
            if runs[name] and workload.events / runs[name][0].rate > LONG_SECONDS:
                continue
            note(f"{title}: {name}")
            try:
                runs[name].append(measure(cluster, workload, name))
            except Failed as failure:
                report.failure(f"{title}: {name} {failure}")
        medians = {name: sorted(each)[(len(each) - 1) // 2] for name, each in runs.items() if each}
        for name, result in medians.items():
            report.row(title, name, *_cells(result, medians.get("relay"), medians.get("spasc")))
    return report


def _cells(result, relay, ours):
    learns = result is not relay
    return (
        f"{result.rate:,.0f}",
        relay and f"{result.rate / relay.rate:.0%}",
        ours and f"{ours.rate / result.rate:.2f}x",
        learns and f"{result.accuracy:.1%}",
        learns and f"{result.answered_accuracy:.1%}",
        learns and f"{result.timed_accuracy:.1%}",
        result.cpu_per_prediction and f"{result.cpu_per_prediction * 1e6:.1f}",
        f"{result.resident_bytes / 1e6:,.0f}",
    )


def measure(cluster, workload, name):
    inputs = cluster.backlog(workload)
    with cluster.fresh_group() as group, registry() as url:
        (predictions,) = cluster.create(f"{group}-predictions")
        job = Job(cluster.address, group, *inputs, predictions, workload, registry=url)
        with running(CONTENDERS[name], job) as contender:
            cpu, memory = _watch(cluster, job, contender)
            times, events, classes = _read_predictions(cluster, job)

    if name != "relay" and len(np.unique(events)) != workload.events:
        raise Failed("did not predict each event exactly once")
    start = np.quantile(times, WARM_UP, method="lower")
    timed = times > start
    if not timed.any():
        raise Failed("finished too soon to be timed: raise --scale")
    right = classes == workload.truth()[events]
    rate = timed.sum() / (times.max() - start)
    return Result(rate, right.mean(), right[classes >= 0].mean(), right[timed].mean(), cpu, memory)


def _watch(cluster, job, contender):
    """Waits for the last prediction. Gives CPU seconds for each, and the most memory seen.

    A run too short to sample has no CPU figure.
    """
    total = job.workload.events
    progress, memory, moved = {}, 0, time.monotonic()
    while True:
        time.sleep(0.5)
        contender.check()
        done = cluster.readable(job.predictions)
        memory = max(memory, contender.resident_bytes())
        if done not in progress:
            moved = time.monotonic()
        elif done >= total:
            break
        elif time.monotonic() - moved > STALL_SECONDS:
            raise Failed(f"stalled near {done:,} of {total:,} predictions")
        progress[done] = contender.cpu_seconds()
    if len(progress) < 4:
        return None, memory
    start, end = np.interp([WARM_UP * done, done], list(progress), list(progress.values()))
    return (end - start) / ((1 - WARM_UP) * total), memory


def _read_predictions(cluster, job):
    times, events, classes = [], [], []
    with cluster.reader(job.predictions) as reader:
        while messages := reader.consume(10_000, 1 if len(times) >= job.workload.events else 3):
            for message in messages:
                prediction = orjson.loads(message.value())
                times.append(message.timestamp()[1] / 1000)
                events.append(number_in(prediction["event_id"]))
                classes.append(number_in(prediction["label"]))
    if len(times) != job.workload.events:
        raise Failed(f"made {len(times):,} predictions for {job.workload.events:,} events")
    return np.array(times), np.array(events), np.array(classes)
