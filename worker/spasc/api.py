"""The Python API: the worker's engine inside your own process."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Concatenate, Literal, ParamSpec

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from spasc.engine.options import EngineOptions
from spasc.engine.outputs import Outputs
from spasc.engine.summary import StreamSummary
from spasc.errors import UsageError
from spasc.events import rows
from spasc.events.batches import rows_from_events
from spasc.events.builder import Rows
from spasc.events.messages import FeatureEvent, Id, Label, LabelEvent
from spasc.events.refusals import Refusal
from spasc.events.tables import Features, event_rows, label_rows
from spasc.offline import arguments
from spasc.offline.answers import Answers
from spasc.offline.local import TimedShard
from spasc.state.priors import read_prior

P = ParamSpec("P")

_SLICE_NUMBERS = 1 << 17  # a slice of a batch stays in the processor's cache


@dataclass(frozen=True, kw_only=True)
class Options(EngineOptions):
    # Past this, the oldest events stop waiting for their labels before `label_wait` is over.
    pending_bytes: Annotated[int, msgspec.Meta(ge=0)] = 256 << 20
    prior: Path | None = None  # a file from `spasc replay --save-prior`


@dataclass(frozen=True)
class Prediction:
    label: Label | None  # None until the stream has had a label
    confidence: float | None  # None until it has had two classes
    concept: int
    probabilities: dict[str, float] | None  # by each class's text, if the option is on


@dataclass(frozen=True)
class Drift:
    row: int
    stream_id: Id
    kind: Literal["new", "recurring"]
    concept: int
    previous: int


@dataclass(frozen=True)
class Predictions:
    """Each array has an item for each row."""

    labels: NDArray[np.object_]
    confidences: NDArray[np.float64]  # NaN for none
    concepts: NDArray[np.int64]
    probabilities: list[dict[str, float] | None]
    drifts: list[Drift]


class RefusedRowsError(UsageError):
    """Some rows of a batch were refused. All the others were processed."""

    def __init__(self, refusals: dict[int, Refusal], predictions: Predictions | None) -> None:
        reasons = {row: refusal.detail for row, refusal in refusals.items()}
        first = min(reasons)
        others = f" So were {len(reasons) - 1:,} more." if len(reasons) > 1 else ""
        super().__init__(f"Row {first} was refused: {reasons[first]}.{others}")
        self.reasons, self.predictions = reasons, predictions


def _taking(
    options: Callable[P, object],
) -> Callable[[Callable[..., None]], Callable[Concatenate[Any, P], None]]:
    """Tells type checkers that a method's keywords are the fields of `options`."""
    return lambda method: method


class Classifier:
    """A model for each stream. The keywords are the learning settings of `spasc run`.

    One thread may use it at a time. Wrong input raises `UsageError`, which is a `ValueError`.

    >>> classifier = Classifier()
    >>> classifier.predict("ada", "m-1", text="Cheap pills!").label is None
    True
    >>> classifier.learn("ada", "m-1", "spam")
    True
    >>> classifier.predict("ada", "m-2", text="More cheap pills!").label
    'spam'
    >>> classifier.inspect("ada").classes
    {'spam': 1}
    """

    @_taking(Options)
    def __init__(self, **options: Any) -> None:
        self.options = arguments.checked("option", vars(Options(**options)), Options)
        self._shard = TimedShard(self.options, self.options.pending_bytes)
        if self.options.prior:
            self._shard.set_prior(read_prior(self.options.prior, self.options))
        self._unnamed = 0  # events that came with no id

    def predict(
        self,
        stream_id: Id,
        event_id: Id,
        features: ArrayLike
        | Sequence[float | None]
        | Mapping[str, float | str | None]
        | None = None,
        *,
        sparse: Mapping[str, float] | None = None,
        text: str | None = None,
        time: datetime | None = None,
    ) -> Prediction:
        """Classify one event, and keep it for its label. None and NaN are missing values."""
        self._shard.end_waits()
        ids = {"stream_id": stream_id, "event_id": event_id}
        inputs = {"features": features, "sparse": sparse, "text": text}
        made = self._one(rows.EVENT, ids | inputs, time).predictions
        return Prediction(
            made.labels[0], made.confidences[0], made.concepts[0], made.probabilities[0]
        )

    def learn(
        self, stream_id: Id, event_id: Id, label: Label, *, time: datetime | None = None
    ) -> bool:
        """Give an event its label. Return False if the event is unknown: the label then waits."""
        self._shard.end_waits()
        fields = {"stream_id": stream_id, "event_id": event_id, "label": label}
        waiting = self._shard.core.ledger.waiting_labels
        self._one(rows.LABEL, fields, time)
        return self._shard.core.ledger.waiting_labels <= waiting

    def inspect(self, stream_id: Id) -> StreamSummary | None:
        """A stream's classes, accuracy, concepts and recent drifts, or None if it is unknown."""
        self._shard.end_waits()
        return self._shard.summary(str(stream_id).encode())

    def forget(self, stream_id: Id) -> None:
        """Erase a stream's model, and drop its pending events."""
        self._one(rows.FORGET, {"stream_id": stream_id}, None)

    def predict_many(
        self,
        features: ArrayLike,
        labels: ArrayLike | Iterable[Label | None] | None = None,
        *,
        stream_ids: Id | ArrayLike = "default",
        event_ids: ArrayLike | None = None,
        label_delay: int = 0,
        times: ArrayLike | None = None,
    ) -> Predictions:
        """Classify each row of `features`, in order.

        The label of row `i` is learnt once row `i + label_delay`, or the last, has been predicted.
        None, NaN or a mask means that a row has no label. Give `event_ids` if labels are to follow
        in later calls; without them, events are numbered from -1 down.

        >>> points = np.random.default_rng(0).normal(size=(2000, 2))
        >>> truth = points[:, 0] > points[:, 1]
        >>> made = Classifier().predict_many(points, truth, label_delay=10)
        >>> bool(np.mean(made.labels == truth) > 0.85)
        True
        """
        numbers = arguments.matrix(features)
        count = len(numbers)
        streams, names = arguments.stream_ids(stream_ids, count), self._event_ids(event_ids, count)
        moments, known = arguments.times(times, count), arguments.labels(labels, count)
        arguments.require_length("labels", known.length, count)
        due = np.minimum(known.rows + min(arguments.delay(label_delay), count), count - 1)
        parts, drifts = [], []
        refused: dict[int, Refusal] = {}
        step = max(_SLICE_NUMBERS // max(numbers.shape[1], 16), 64)
        for start in range(0, count, step):
            self._shard.end_waits()
            part, now = slice(start, start + step), slice(*due.searchsorted([start, start + step]))
            owners = known.rows[now]
            made = self._shard.answer(
                event_rows(streams[part], names[part], moments[part], Features(numbers[part])),
                label_rows(streams[owners], names[owners], moments[due[now]], known.values[now]),
                due[now] + 1 - start,
            )
            parts.append(made)
            drifts += [
                Drift(
                    start + drift.index, drift.stream_id, drift.kind, drift.concept, drift.previous
                )
                for drift in made.drifts
            ]
            refused |= {int(owners[at]): why for at, why in made.refused_labels.items()}
            refused |= {start + at: why for at, why in made.refused_events.items()}
        made = Answers.join(parts)
        result = Predictions(
            made.labels, made.confidences, made.concepts, made.probabilities, drifts
        )
        if refused:
            raise RefusedRowsError(refused, result)
        return result

    def learn_many(
        self,
        labels: ArrayLike | Iterable[Label | None],
        *,
        stream_ids: Id | ArrayLike = "default",
        event_ids: ArrayLike,
        times: ArrayLike | None = None,
    ) -> None:
        """Give earlier events their labels."""
        self._shard.end_waits()
        known = arguments.labels(labels)
        batch = label_rows(
            arguments.stream_ids(stream_ids, known.length)[known.rows],
            arguments.ids("event_ids", event_ids, known.length)[known.rows],
            arguments.times(times, known.length)[known.rows],
            known.values,
        )
        if refused := self._shard.answer(Rows(), batch, np.zeros_like(known.rows)).refused_labels:
            raise RefusedRowsError({int(known.rows[at]): why for at, why in refused.items()}, None)

    def _event_ids(self, given: ArrayLike | None, count: int) -> NDArray[Any]:
        if given is not None:
            return arguments.ids("event_ids", given, count)
        self._unnamed += count
        return np.arange(-self._unnamed, count - self._unnamed)[::-1]

    def _one(self, kind: int, fields: Mapping[str, object], time: datetime | None) -> Outputs:
        event = arguments.checked(
            "event", fields, FeatureEvent if kind == rows.EVENT else LabelEvent
        )
        memos = [b"label"] if kind == rows.LABEL else []
        batch = rows_from_events(kind, [event], arguments.milliseconds(time), memos)
        outputs = self._shard.process(addresses := batch.addresses())
        if not outputs.packed.rows and (outputs.refused or not addresses[0]):
            for refusal in (*batch.refusals().values(), *(r.refusal for r in outputs.refused)):
                what = "label" if kind == rows.LABEL else "event"
                raise UsageError(f"The {what} was refused: {refusal.detail}.")
        return outputs
