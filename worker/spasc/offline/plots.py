"""Draws a back-test: rolling accuracy, concepts and drifts, and a precision-recall curve."""

import warnings
from collections import defaultdict
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from spasc.engine.outputs import DriftEvent
from spasc.errors import UsageError
from spasc.monitoring.logs import printable
from spasc.offline.backtest import Result
from spasc.offline.scores import Ranking
from spasc.offline.vocabulary import NONE

_BINS = 2048
_STREAMS_SHOWN = 20
_ROLLING_SHARE, _ROLLING_ROWS = 0.01, 100  # the window is the larger of the two
_LEARNER, _SCORED = "learner", "scored"
_DRIFT_MARKS = {"new": ("^", "tab:red"), "recurring": ("o", "tab:green")}


def check_format(path: Path) -> None:
    formats = ("png", "svg", "pdf", "jpg", "jpeg")
    if path.suffix.lower().removeprefix(".") not in formats:
        raise UsageError(f"The name for --plot must end in one of: {', '.join(formats)}.")


class Timeline:
    """Rows in a fixed number of bins, which double in width as the file goes on."""

    def __init__(self) -> None:
        self.rows, self.width = 0, 1
        self.counts: dict[str, NDArray[np.float64]] = defaultdict(lambda: np.zeros(_BINS))
        self.concepts = np.full((_STREAMS_SHOWN, _BINS), np.nan)

    def add(self, result: Result) -> None:
        chunk, scored = result.turn.events, result.truth != NONE
        self.rows = chunk.end
        while self.rows > self.width * _BINS:
            self._widen()
        bins = np.arange(chunk.first, chunk.end) // self.width
        self.counts[_SCORED] += np.bincount(bins, scored, _BINS)
        for name, guesses in {_LEARNER: result.predicted, **result.guesses}.items():
            self.counts[name] += np.bincount(bins, scored & (guesses == result.truth), _BINS)
        shown = chunk.streams < _STREAMS_SHOWN
        self.concepts[chunk.streams[shown], bins[shown]] = result.answers.concepts[shown]

    def _widen(self) -> None:
        self.width *= 2
        for name, counts in self.counts.items():
            self.counts[name] = np.pad(counts[::2] + counts[1::2], (0, _BINS // 2))
        earlier, later = self.concepts[:, ::2], self.concepts[:, 1::2]
        merged = np.where(np.isnan(later), earlier, later)
        self.concepts = np.hstack([merged, np.full_like(merged, np.nan)])

    @property
    def used(self) -> int:
        return -(-self.rows // self.width)


def draw(
    path: Path,
    title: str,
    timeline: Timeline,
    stream_ids: list[str],
    drifts: list[DriftEvent],
    ranking: Ranking | None,
) -> None:
    # Users' text is no formula, and a letter that the font lacks is no reason for a warning.
    with matplotlib.rc_context({"text.parse_math": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure = Figure((15 if ranking else 11, 6.5), layout="constrained")
        figure.suptitle(printable(title))
        layout = ["aac", "bbc"] if ranking else ["a", "b"]
        axes = figure.subplot_mosaic(";".join(layout), height_ratios=[3, 2])
        axes["a"].sharex(axes["b"])
        _draw_accuracy(axes["a"], timeline)
        _draw_concepts(axes["b"], timeline, stream_ids, drifts)
        if ranking:
            _draw_curve(axes["c"], ranking)
        figure.savefig(path, dpi=120)


def _draw_accuracy(axes: Axes, timeline: Timeline) -> None:
    span = max(round(max(_ROLLING_SHARE * timeline.rows, _ROLLING_ROWS) / timeline.width), 1)
    sums = {
        name: np.convolve(counts, np.ones(span))[: timeline.used]
        for name, counts in timeline.counts.items()
    }
    scored = sums.pop(_SCORED)
    rows = np.minimum(np.arange(1, timeline.used + 1) * timeline.width, timeline.rows)
    for name, right in sums.items():
        ours, accuracy = name == _LEARNER, 100 * right / np.where(scored, scored, np.nan)
        label = name.replace("_", " ")
        axes.plot(rows, accuracy, label=label, linewidth=1.6 if ours else 0.7, zorder=2 + ours)
    axes.set(ylabel=f"Accuracy (%), last {span * timeline.width:,} rows", ylim=(-2, 102))
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right", ncols=3)


def _draw_concepts(
    axes: Axes, timeline: Timeline, stream_ids: list[str], drifts: list[DriftEvent]
) -> None:
    shown = {stream_id: place for place, stream_id in enumerate(stream_ids[:_STREAMS_SHOWN])}
    concepts, alone = timeline.concepts[: len(shown), : timeline.used], len(shown) == 1
    edges = np.arange(timeline.used + 1) * timeline.width
    if alone:
        axes.stairs(concepts[0], edges, baseline=None)
        axes.locator_params("y", integer=True, min_n_ticks=1)
        axes.set(ylabel="Active concept")
    else:
        lanes = np.arange(len(shown) + 1) - 0.5
        axes.pcolormesh(edges, lanes, concepts % 9, cmap="Pastel1", vmin=-0.5, vmax=8.5)
        axes.set_yticks(range(len(shown)), [printable(name)[:20] for name in shown], fontsize=7)
        axes.set(ylabel=f"Concepts, {len(shown)} of {len(stream_ids):,} streams")
        axes.invert_yaxis()
    for kind, (marker, colour) in _DRIFT_MARKS.items():
        marked = [drift for drift in drifts if drift.kind == kind and drift.stream_id in shown]
        heights = [drift.concept if alone else shown[str(drift.stream_id)] for drift in marked]
        rows = [drift.index for drift in marked]
        axes.scatter(rows, heights, 22, colour, marker=marker, label=f"drift: {kind}", zorder=3)
    axes.set(xlabel="Row", xlim=(0, timeline.rows))
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False)


def _draw_curve(axes: Axes, ranking: Ranking) -> None:
    curve, summary = ranking.curve(), ranking.summary()
    recalls, precisions = (
        np.append(0, curve.recalls),
        np.append(curve.precisions[0], curve.precisions),
    )
    axes.step(recalls, precisions, label=f"average precision {summary['average_precision']:.3f}")
    axes.axhline(summary["rate"], color="grey", linestyle=":", label="chance")
    axes.set(title=f"Class {printable(ranking.text)[:40]}", xlabel="Recall", ylabel="Precision")
    axes.set(xlim=(0, 1), ylim=(0, 1.02))
    axes.grid(alpha=0.3)
    axes.legend(loc="best")
