"""Holds the metrics' values: the worker's loop writes them, and scrapes read them."""

import threading
from collections.abc import Iterator, Mapping

import numpy as np
import prometheus_client
from numpy.typing import NDArray
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from spasc.monitoring.catalogue import CATALOGUE, Metric


class Metrics(Collector):
    def __init__(self) -> None:
        self._lock = threading.Lock()
        # By the value of the metric's label, or by "" if it has none. For a histogram, its sum.
        self._values: dict[Metric, dict[str, float]] = {
            metric: dict.fromkeys(metric.values if metric.label else [""], 0.0)
            for metric in CATALOGUE
        }
        self._buckets = {
            metric: np.zeros(len(metric.buckets) + 1, np.int64)
            for metric in CATALOGUE
            if metric.buckets
        }

    def add(self, metric: Metric, amount: float = 1, label: str = "") -> None:
        with self._lock:
            self._values[metric][label] = self._values[metric].get(label, 0) + amount

    def set(self, metric: Metric, value: float | Mapping[str, float]) -> None:
        """Replace a gauge, with all its series."""
        with self._lock:
            self._values[metric] = dict(value) if isinstance(value, Mapping) else {"": value}

    def get(self, metric: Metric) -> dict[str, float]:
        with self._lock:
            return dict(self._values[metric])

    def observe(self, metric: Metric, values: NDArray[np.float64]) -> None:
        buckets = np.searchsorted(metric.buckets, values)
        counts = np.bincount(buckets, minlength=len(metric.buckets) + 1)
        self.add_buckets(metric, counts, float(np.sum(values)))

    def add_buckets(self, metric: Metric, counts: NDArray[np.int64], total: float) -> None:
        with self._lock:
            self._buckets[metric] += counts
            self._values[metric][""] += total

    def collect(self) -> Iterator[prometheus_client.Metric]:
        with self._lock:
            families = [self._family(metric) for metric in CATALOGUE]
        return iter(families)

    def _family(self, metric: Metric) -> prometheus_client.Metric:
        values = self._values[metric]
        if metric.buckets:
            bounds = [*map(str, map(float, metric.buckets)), "+Inf"]
            buckets = list(zip(bounds, self._buckets[metric].cumsum().tolist(), strict=True))
            return HistogramMetricFamily(metric.name, metric.help, buckets, values[""])
        kind = CounterMetricFamily if metric.kind == "counter" else GaugeMetricFamily
        family = kind(metric.name, metric.help, labels=[metric.label] if metric.label else [])
        for label, value in values.items():
            family.add_metric([label] if metric.label else [], value)
        return family
