"""Merchants who hear only of fraud, weeks late, beside the same merchants with every label."""

import numpy as np
import pyarrow as pa

from benchmarks.speed.report import Report

from .replaying import replay

MERCHANTS, FEATURES, RATE = 200, 8, 0.003
DAY = 86_400_000
START = np.datetime64("2023-01-01", "ms").astype(np.int64)
FLAGS = ["--stream-column=merchant", "--time-column=time", "--label-time-column=known"]


def payments(count, seed):
    """Merchants differ in size and in risk. Fraud shifts the features, half in a shared way."""
    random = np.random.default_rng(seed)
    sizes, risks = random.lognormal(0, 1, MERCHANTS), random.lognormal(0, 0.5, MERCHANTS)
    merchants = random.choice(MERCHANTS, count, p=sizes / sizes.sum())
    fraud = random.random(count) < RATE * risks[merchants] / risks[merchants].mean()
    shifts = random.normal(size=FEATURES) + random.normal(size=(MERCHANTS, FEATURES))
    shifts *= 3 / np.linalg.norm(shifts, axis=1, keepdims=True)
    features = random.normal(size=(count, FEATURES)) + fraud[:, None] * shifts[merchants]
    times = START + np.sort(random.integers(730 * DAY, size=count))
    columns = {"merchant": merchants, "time": times}
    columns |= {f"x{index}": column for index, column in enumerate(features.T)}
    return columns, fraud, random.integers(DAY, 60 * DAY, size=count)


def average_precision(scores, positive):
    ranked, positives = np.sort(scores), np.sort(scores[positive])
    found = len(positives) - positives.searchsorted(positives)
    return np.mean(found / (len(ranked) - ranked.searchsorted(positives)))


def measure(folder, count, seed):
    columns, fraud, delays = payments(count, seed)
    times, labels = columns["time"], np.where(fraud, "fraud", "fine")
    second_year = times >= START + 365 * DAY

    def scores(known, labels, *flags):
        table = pa.table(columns | {"known": known, "label": labels})
        made = replay(folder, table, *FLAGS, "--label-wait=60d", "--probabilities", *flags)
        return made["probability_fraud"].fill_null(0).to_numpy()[second_year]

    full = scores(times + 60 * DAY, labels)
    one_sided = scores(times + delays, pa.array(labels, mask=~fraud), "--default-label=fine")
    truth = fraud[second_year]
    precisions = average_precision(full, truth), average_precision(one_sided, truth)
    return *precisions, truth.mean(), one_sided.mean()


def compare(folder, counts, seeds):
    precision = "AP, all labels", "AP, fraud only", "ratio"
    report = Report("payments ", "seed", *precision, "true rate", "mean probability", "ratio")
    for count in counts:
        for seed in range(seeds):
            full, one_sided, rate, mean = measure(folder, count, seed)
            report.row(
                *(f"{count:,}", str(seed)),
                *(f"{full:.3f}", f"{one_sided:.3f}", f"{one_sided / full:.2f}"),
                *(f"{rate:.3%}", f"{mean:.3%}", f"{mean / rate:.2f}"),
            )
