"""A back-test's summary, for people."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from spasc.monitoring.logs import printable

_CLASSES_SHOWN = 40
_RECALLS_SHOWN = (0.1, 0.25, 0.5, 0.75, 0.9)
_BASELINES = {
    "majority": "majority so far",
    "last_label": "last label",
    "default_label": "always the default",
}


def report(summary: dict[str, Any]) -> str:
    lines = [f"{name:<22}{value}" for name, value in _figures(summary)]
    if summary["classes"]:
        lines += ["", *_classes(summary["classes"])]
    if "positive" in summary:
        lines += ["", *_ranking(summary["positive"])]
    return "\n".join(map(printable, lines))


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.2%}"


def _figures(summary: dict[str, Any]) -> Iterator[tuple[str, str]]:
    yield "Events", f"{summary['events']:,}"
    yield "Streams", f"{summary['streams']:,}"
    yield "Labels revealed", f"{summary['labels']:,}"
    if summary["late_labels"]:
        late = f"{summary['late_labels']:,} ({_percent(summary['late_share'])})"
        yield "  too late", f"{late}; a longer --label-wait would take them"
    if summary["assumed_labels"]:
        yield "Labels assumed", f"{summary['assumed_labels']:,}"
    if summary["refused"]:
        yield "Refused", f"{summary['refused']:,}"
    if summary["unpredicted"]:
        yield "No prediction yet", f"{summary['unpredicted']:,}, counted as wrong"
    yield "Accuracy", _percent(summary["accuracy"])
    for name, accuracy in summary["baselines"].items():
        yield f"  {_BASELINES[name]}", _percent(accuracy)
    yield "Balanced accuracy", _percent(summary["balanced_accuracy"])
    kinds = Counter(drift["kind"] for drift in summary["drift_events"])
    by_kind = f" ({kinds['new']:,} new, {kinds['recurring']:,} recurring)" if kinds else ""
    yield "Drift events", f"{kinds.total():,}{by_kind}"
    yield "Pool size" if summary["streams"] == 1 else "Largest pool", str(summary["pool_size"])


def _classes(classes: dict[str, dict[str, Any]]) -> Iterator[str]:
    yield f"{'Rows':>11}{'Recall':>10}{'Precision':>11}  Class"
    for name, figures in list(classes.items())[:_CLASSES_SHOWN]:
        recall, precision = _percent(figures["recall"]), _percent(figures["precision"])
        yield f"{figures['rows']:>11,}{recall:>10}{precision:>11}  {name}"
    if len(classes) > _CLASSES_SHOWN:
        yield f"--json has the {len(classes) - _CLASSES_SHOWN:,} rarer classes too."


def _ranking(positive: dict[str, Any]) -> Iterator[str]:
    yield f"{'Positive label':<22}{positive['label']}"
    yield f"{'Average precision':<22}{positive['average_precision']:.4f}"
    yield f"{'True rate':<22}{positive['rate']:.3%}"
    yield f"{'Mean probability':<22}{positive['mean_probability']:.3%}"
    yield f"{'Threshold':>11}{'Recall':>10}{'Precision':>11}"
    points = (next(p for p in positive["curve"] if p["recall"] >= at) for at in _RECALLS_SHOWN)
    yield from dict.fromkeys(
        f"{p['threshold']:>11.6f}{p['recall']:>10.2%}{p['precision']:>11.2%}" for p in points
    )
