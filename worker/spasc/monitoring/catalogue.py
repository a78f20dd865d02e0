"""Every metric that the worker exposes. The docs are built from this list."""

from dataclasses import dataclass
from typing import Literal

from spasc.events.refusals import Reason
from spasc.outcomes import DRIFT_KINDS, LABEL_DELAY_SECONDS, MAX_WATCHED_CLASSES, OUTCOMES

CATALOGUE: list["Metric"] = []


@dataclass(frozen=True, eq=False)
class Metric:
    name: str
    kind: Literal["counter", "gauge", "histogram"]
    help: str
    label: str = ""
    values: tuple[str, ...] = ()  # of the label, where they are known; each starts at zero
    buckets: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        CATALOGUE.append(self)


_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.25, 0.5, 1, 2.5, 10)

PREDICTIONS = Metric("spasc_predictions_total", "counter", "Predictions published.")
LABELS = Metric(
    "spasc_labels_total", "counter", "Labels, by what became of them.", "outcome", OUTCOMES
)
ACCURACY = Metric(
    "spasc_accuracy", "gauge", "The share of about the last 1,000 scored labels that was predicted."
)
SCORED = Metric(
    "spasc_scored_total",
    "counter",
    "Predictions scored against a label, real or assumed, when it was learnt.",
)
SCORED_CORRECT = Metric("spasc_scored_correct_total", "counter", "Those that were right.")
BASELINE_CORRECT = Metric(
    "spasc_baseline_correct_total",
    "counter",
    "Those that the stream's most frequent label would have got right.",
)
CLASS_LABELS = Metric(
    "spasc_class_labels_total",
    "counter",
    f"Scored labels of each class, for a worker's first {MAX_WATCHED_CLASSES} classes.",
    "class",
)
CLASS_PREDICTED = Metric(
    "spasc_class_predicted_total", "counter", "Scored predictions of each such class.", "class"
)
CLASS_CORRECT = Metric(
    "spasc_class_correct_total",
    "counter",
    "Right predictions of each such class. Over its labels this is recall, and over its "
    "predictions precision.",
    "class",
)
DRIFT_EVENTS = Metric(
    "spasc_drift_events_total", "counter", "Drift events published.", "kind", DRIFT_KINDS
)
POOL_SIZE = Metric("spasc_pool_size", "gauge", "Streams, by the size of their pool.", "size")
STREAMS = Metric("spasc_streams", "gauge", "Streams in this worker's shards.")
STREAMS_IN_MEMORY = Metric("spasc_streams_in_memory", "gauge", "Those that are not only on disk.")
STATE_BYTES = Metric("spasc_state_bytes", "gauge", "Memory that streams and their indexes take.")
PENDING_EVENTS = Metric("spasc_pending_events", "gauge", "Events that wait for a label.")
WAITING_LABELS = Metric("spasc_waiting_labels", "gauge", "Labels that wait for their event.")
DEAD_LETTERS = Metric(
    "spasc_dead_letters_total", "counter", "Records refused.", "reason", tuple(map(str, Reason))
)
FORWARDED = Metric(
    "spasc_forwarded_records_total",
    "counter",
    "Records that were found on another shard than their stream's, and passed on.",
    "input",
    ("features", "labels"),
)
CONSUMER_LAG = Metric(
    "spasc_consumer_lag", "gauge", "Input offsets that this worker has yet to process."
)
LABEL_DELAY = Metric(
    "spasc_label_delay_seconds",
    "histogram",
    "From an event's timestamp to its label's.",
    buckets=LABEL_DELAY_SECONDS,
)
PREDICTION_LATENCY = Metric(
    "spasc_prediction_latency_seconds",
    "histogram",
    "From an event's timestamp to the commit of its prediction.",
    buckets=(*_SECONDS, 60, 600, 3600),
)
COMMIT_TIME = Metric(
    "spasc_commit_seconds", "histogram", "The time that a commit takes.", buckets=_SECONDS
)
ABORTS = Metric("spasc_aborted_transactions_total", "counter", "Commits that had to be redone.")
SHARDS = Metric("spasc_shards", "gauge", "Shards that this worker owns.")
SHARDS_RESTORING = Metric("spasc_shards_restoring", "gauge", "Those that are being restored.")
RESTORES = Metric("spasc_restores_total", "counter", "Restores of a shard that have finished.")
RESTORED_BYTES = Metric(
    "spasc_restored_bytes_total", "counter", "What restores have read from Kafka."
)
LAST_TURN = Metric(
    "spasc_last_turn_timestamp_seconds", "gauge", "When the worker's loop last turned."
)

# For the streams of --watch-streams, and the busiest and the least accurate.
STREAM_ACCURACY = Metric(
    "spasc_stream_accuracy", "gauge", "Accuracy over about the last 100 labels.", "stream"
)
STREAM_EVENTS = Metric("spasc_stream_events", "gauge", "Events in the stream's life.", "stream")
STREAM_LABELS = Metric("spasc_stream_labels", "gauge", "Labels learnt in its life.", "stream")
STREAM_DRIFT_EVENTS = Metric(
    "spasc_stream_drift_events", "gauge", "Drift events in its life.", "stream"
)
STREAM_POOL_SIZE = Metric("spasc_stream_pool_size", "gauge", "Classifiers in its pool.", "stream")
