"""Shows the worker's own metrics as the demo runs."""

import contextlib
import sys
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from rich.console import Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Column, Table

from spasc.demo.readers import LABEL_SHARE, Readers
from spasc.monitoring import catalogue
from spasc.monitoring.metrics import Metrics

READERS_SHOWN = 8
_LINE_SECONDS = 2
_BARS = "▁▂▃▄▅▆▇█"
_HISTORY = 36


@dataclass(frozen=True)
class Figures:
    predictions: int
    labels: int
    accuracy: float  # of recent labels
    baseline: float
    new: int
    recurring: int
    pools: str

    @classmethod
    def of(cls, metrics: Metrics) -> "Figures":
        def total(metric: catalogue.Metric) -> float:
            return sum(metrics.get(metric).values())

        drifts, labels = metrics.get(catalogue.DRIFT_EVENTS), total(catalogue.SCORED)
        sizes = metrics.get(catalogue.POOL_SIZE).items()
        return cls(
            int(total(catalogue.PREDICTIONS)),
            int(labels),
            total(catalogue.ACCURACY) if labels else 0,
            total(catalogue.BASELINE_CORRECT) / max(labels, 1),
            int(drifts["new"]),
            int(drifts["recurring"]),
            ", ".join(f"{size} in {count:,.0f}" for size, count in sizes if count) + " streams",
        )

    def __str__(self) -> str:
        return (
            f"{self.predictions:,} predictions | {self.labels:,} labels | "
            f"accuracy {self.accuracy:.1%} (majority {self.baseline:.1%}) | "
            f"drifts: {self.new:,} new, {self.recurring:,} recurring | pool size: {self.pools}"
        )


def every_few_seconds(describe: Callable[[int], object]) -> Callable[[float, int], None]:
    """A report in plain lines."""
    due = _LINE_SECONDS

    def report(seconds: float, sent: int) -> None:
        nonlocal due
        if seconds >= due:
            print(f"{seconds:4.0f} s | {describe(sent)}", flush=True)
            due = (int(seconds) // _LINE_SECONDS + 1) * _LINE_SECONDS

    return report


@contextlib.contextmanager
def live_view(metrics: Metrics, readers: Readers) -> Iterator[Callable[[float, int], None]]:
    print(
        f"{len(readers.names):,} readers each get a model of their own. Ctrl-C stops the demo.\n"
        f"They rate {LABEL_SHARE:.0%} of articles, late, and their tastes change and return.\n",
        flush=True,
    )
    if not sys.stdout.isatty():
        yield every_few_seconds(lambda _: Figures.of(metrics))
        return
    history: deque[float] = deque(maxlen=_HISTORY)
    with Live(auto_refresh=False) as live:

        def report(seconds: float, _: int) -> None:
            figures = Figures.of(metrics)
            history.append(figures.accuracy)
            totals = _totals(figures, seconds, history, readers.changes)
            live.update(Group(totals, "", _readers(metrics, readers), ""), refresh=True)

        yield report


def _totals(
    figures: Figures, seconds: float, history: deque[float], changes: int
) -> RenderableType:
    # From a coin's accuracy up.
    trend = "".join(_BARS[min(max(int((share - 0.5) * 16), 0), 7)] for share in history)
    table = Table.grid(Column(style="bold"), Column(), padding=(0, 2))
    table.add_row(
        "Predictions",
        f"{figures.predictions:,} in {seconds:.0f} s, {figures.labels:,} of them labelled",
    )
    table.add_row(
        "Accuracy", f"{figures.accuracy:.1%} (majority {figures.baseline:.1%})  [green]{trend}"
    )
    table.add_row(
        "Drift events",
        f"{figures.new:,} new and {figures.recurring:,} recurring ({changes:,} true changes)",
    )
    table.add_row("Pool size", figures.pools)
    return table


def _readers(metrics: Metrics, readers: Readers) -> RenderableType:
    accuracies, drifts, pools = map(
        metrics.get,
        (catalogue.STREAM_ACCURACY, catalogue.STREAM_DRIFT_EVENTS, catalogue.STREAM_POOL_SIZE),
    )
    figures = (Column(name, justify="right") for name in ("", "Drifts", "Pool"))
    taste = Column("True taste now", min_width=21)
    table = Table("Stream", taste, "Accuracy", *figures, box=None, pad_edge=False)
    for reader, name in enumerate(readers.names[:READERS_SHOWN]):
        accuracy = accuracies.get(name, 0)
        table.add_row(
            name,
            readers.taste(reader),
            ProgressBar(1, accuracy, 20, complete_style="green" if accuracy > 0.8 else "yellow"),
            f"{accuracy:.0%}",
            *(f"{values.get(name, 0):.0f}" for values in (drifts, pools)),
        )
    return table
