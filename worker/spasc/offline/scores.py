"""Adds up a back-test, in memory that does not grow with its rows."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spasc.engine.outputs import DriftEvent
from spasc.engine.tally import ASSUMED
from spasc.offline.backtest import Backtest, Result
from spasc.offline.vocabulary import NONE, label_text

_STEPS = 1_000_000  # probabilities have six decimals, so counting by step loses nothing
_CURVE_POINTS = 100


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def _count(codes: NDArray[np.int64]) -> dict[int, int]:
    values, counts = np.unique(codes, return_counts=True)
    return dict(zip(values.tolist(), counts.tolist(), strict=True))


class Scores:
    """Over the rows that have a label, revealed or not. No prediction counts as wrong."""

    def __init__(self) -> None:
        self._totals: Counter[str] = Counter()
        self._baselines: Counter[str] = Counter()
        self._actual: Counter[int] = Counter()
        self._predicted: Counter[int] = Counter()
        self._correct: Counter[int] = Counter()
        self.drifts: list[DriftEvent] = []

    def add(self, result: Result) -> None:
        scored, answers = result.truth != NONE, result.answers
        truth, predicted = result.truth[scored], result.predicted[scored]
        self._actual.update(_count(truth))
        self._predicted.update(_count(predicted))
        self._correct.update(_count(truth[truth == predicted]))
        for name, guesses in result.guesses.items():
            self._baselines[name] += int(np.count_nonzero(guesses[scored] == truth))
        self._totals.update(
            events=len(scored),
            labels=len(result.turn.labels),
            late=result.late_labels,
            refused=len(answers.refused_events) + len(answers.refused_labels),
        )
        self.drifts += result.drifts

    def summary(self, backtest: Backtest) -> dict[str, Any]:
        totals, scored, labels = self._totals, self._actual.total(), backtest.source.classes.labels
        recalls = {code: self._correct[code] / rows for code, rows in self._actual.most_common()}
        pools = backtest.shard.residents.pool_sizes.tolist()
        pool_sizes = {size: streams for size, streams in enumerate(pools) if streams}
        return {
            "events": totals["events"],
            "streams": len(backtest.source.streams),
            "labels": totals["labels"],
            "late_labels": totals["late"],
            "late_share": _ratio(totals["late"], totals["labels"]),
            "assumed_labels": int(backtest.shard.core.tally.outcomes[ASSUMED]),
            "refused": totals["refused"],
            "scored": scored,
            "unpredicted": self._predicted[NONE],
            "accuracy": _ratio(self._correct.total(), scored),
            "balanced_accuracy": _ratio(sum(recalls.values()), len(recalls)),
            "baselines": {name: _ratio(right, scored) for name, right in self._baselines.items()},
            "classes": {
                label_text(labels[code]): {
                    "rows": self._actual[code],
                    "recall": recall,
                    "precision": _ratio(self._correct[code], self._predicted[code]),
                }
                for code, recall in recalls.items()
            },
            "pool_size": max(pool_sizes, default=0),
            "pool_sizes": pool_sizes,
            "drift_events": [
                {
                    "row": drift.index,
                    "stream_id": drift.stream_id,
                    "kind": drift.kind,
                    "concept": drift.concept,
                    "previous": drift.previous,
                }
                for drift in self.drifts
            ],
        }


@dataclass(frozen=True)
class Curve:
    """What comes of flagging each event whose probability reaches a threshold, highest first."""

    thresholds: NDArray[np.float64]
    precisions: NDArray[np.float64]
    recalls: NDArray[np.float64]


class Ranking:
    """How well the probability of one class sorts its events from the others."""

    def __init__(self, text: str, code: int) -> None:
        self.text, self._code = text, code
        self._events, self._positives = np.zeros((2, _STEPS + 1), np.int64)

    def add(self, result: Result) -> None:
        given = [each.get(self.text, 0) if each else 0 for each in result.answers.probabilities]
        steps = np.rint(np.minimum(given, 1) * _STEPS).astype(np.int64)
        np.add.at(self._events, steps[result.truth != NONE], 1)
        np.add.at(self._positives, steps[result.truth == self._code], 1)

    def curve(self) -> Curve:
        steps = np.flatnonzero(self._events)[::-1]
        found, flagged = self._positives[steps].cumsum(), self._events[steps].cumsum()
        rises = self._positives[steps] > 0
        return Curve(steps[rises] / _STEPS, (found / flagged)[rises], found[rises] / found[-1])

    def summary(self) -> dict[str, Any]:
        curve, events = self.curve(), int(self._events.sum())
        shown = np.unique(curve.recalls.searchsorted(np.linspace(0, 1, _CURVE_POINTS + 1)))
        points = np.column_stack([curve.thresholds, curve.precisions, curve.recalls])[shown]
        return {
            "label": self.text,
            "average_precision": float(np.diff(curve.recalls, prepend=0) @ curve.precisions),
            "rate": int(self._positives.sum()) / events,
            "mean_probability": float(self._events @ np.arange(_STEPS + 1)) / _STEPS / events,
            "curve": [
                {"threshold": threshold, "precision": precision, "recall": recall}
                for threshold, precision, recall in points.tolist()
            ],
        }
