"""Turns a labelled file into chunks of events."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from spasc.errors import UsageError
from spasc.events.limits import MAX_FEATURES, MAX_NAME_BYTES, MAX_RECORD_BYTES
from spasc.events.tables import Features
from spasc.offline import cells
from spasc.offline.cells import NO_TIME, CellError
from spasc.offline.features import ColumnError, FeatureReader
from spasc.offline.options import FileOptions
from spasc.offline.reading import Block, read_blocks, same_name, swallowed_rows
from spasc.offline.vocabulary import NONE, Classes, Streams

T = TypeVar("T")

log = logging.getLogger(__name__)

ONLY_STREAM = "default"


@dataclass
class Chunk:
    """Rows that follow each other. Streams and labels are codes; times are in milliseconds."""

    first: int  # the number of its first row, from 0
    streams: NDArray[np.int64]
    labels: NDArray[np.int64]
    times: NDArray[np.int64]
    label_times: NDArray[np.int64] | None
    features: Features
    progress: float

    @property
    def end(self) -> int:
        return self.first + len(self.times)


class Source:
    def __init__(self, path: Path, options: FileOptions, start_time: int = 0) -> None:
        """Without a time column, the first row is at `start_time`."""
        self.path, self.options, self._start_time = path, options, start_time
        self.streams, self.classes = Streams(), Classes()
        self._first, self._latest = 0, NO_TIME
        self._columns: dict[str, pa.Array] = {}
        self._seen_names: dict[str, None] = {}
        self._doubts: dict[str, None] = {}

    def chunks(self) -> Iterator[Chunk]:
        options, reader = self.options, None
        for block in read_blocks(self.path, options.label_column, options.encoding):
            if count := self._take(block.table):
                for name in swallowed_rows(block):
                    doubt = f"A cell in {name!r} seems to hold whole rows. Is a quote left open?"
                    self._doubts[doubt] = None
                reader = reader or self._feature_reader(block)
                try:
                    yield self._chunk(reader, count, block.progress)
                except ColumnError as error:
                    raise self._explain(error) from None
                self._first += count
        if not self._first:
            raise UsageError(f"{self.path} has no rows.")
        self._require_columns()
        self._doubts |= dict.fromkeys(reader.doubts.values() if reader else ())

    @property
    def column_names(self) -> list[str]:
        """Those of the latest chunk, in order."""
        return list(self._columns)

    def log_doubts(self) -> None:
        """Say what in the file may not have been read as it was meant."""
        for doubt in self._doubts:
            log.warning("%s", doubt)
        for twins in self.classes.lookalikes():
            log.warning("The labels %r and %r look alike, but are two classes.", *twins)

    def _take(self, table: pa.Table) -> int:
        """Keep the table's columns, less the nameless ones and blank rows. Count the rows."""
        names, columns = [name.strip() for name in table.column_names], table.columns
        if len(table) and all(column.null_count for column in columns):
            filled = np.any([column.is_valid().to_numpy() for column in columns], axis=0)
            table = table.filter(filled) if columns else table[:0]
        for name, count in Counter(filter(None, names)).items():
            if count > 1:
                raise UsageError(f"{self.path} has {count} columns named {name!r}.")
        self._columns = {}
        for place, (name, column) in enumerate(zip(names, table.columns, strict=True), 1):
            if name:
                self._columns[name] = column.combine_chunks()
            elif column.null_count < len(column):
                self._doubts[f"Column {place} has no name, and is left out."] = None
        self._seen_names |= dict.fromkeys(self._columns)
        return len(table)

    def _find(self, wanted: str | None) -> str | None:
        """The file's own spelling of a column's name."""
        if wanted is None or wanted in self._seen_names:
            return wanted
        return next((name for name in self._seen_names if same_name(name, wanted)), None)

    def _named_columns(self) -> list[tuple[str, str]]:
        """Each option that names a column, with that name."""
        options = vars(self.options)
        single = [(key, options[key]) for key in options if key.endswith("_column")]
        several = [
            (key, name) for key in options if key.endswith("_columns") for name in options[key]
        ]
        return [(f"--{key.replace('_', '-')}", name) for key, name in single + several if name]

    def _require_columns(self) -> None:
        for flag, name in self._named_columns():
            if self._find(name) is None:
                names = ", ".join(list(self._seen_names)[:30])
                raise UsageError(f"{self.path} has no column {name!r} ({flag}). It has: {names}.")

    def _feature_reader(self, block: Block) -> FeatureReader:
        if not block.open_ended:
            self._require_columns()
        comma = self.options.decimal_mark == "comma"
        if self.options.decimal_mark == "auto" and block.delimiter not in ("", ","):
            comma = any(map(cells.has_decimal_commas, self._feature_columns().values()))
        return FeatureReader([self._find(n) or n for n in self.options.category_columns], comma)

    def _feature_columns(self) -> dict[str, pa.Array]:
        taken = {self._find(name) for flag, name in self._named_columns() if "category" not in flag}
        return {name: column for name, column in self._columns.items() if name not in taken}

    def _chunk(self, reader: FeatureReader, count: int, progress: float) -> Chunk:
        options, columns = self.options, self._feature_columns()

        def read(wanted: str, convert: Callable[[pa.Array], T]) -> T:
            name = self._find(wanted) or wanted
            try:
                return convert(self._columns.setdefault(name, pa.nulls(count)))
            except CellError as error:
                raise ColumnError(name, error) from None

        if not (columns or options.text_column or self._first) or len(columns) > MAX_FEATURES:
            raise UsageError(f"{self.path} needs from 1 to {MAX_FEATURES:,} columns of features.")
        features = reader.read(columns, count)
        if options.as_array:
            for name in features.categories:
                raise UsageError(f"--as-array takes only numbers, but {name!r} holds words.")
            features.names = None
        if options.text_column:
            features.texts = read(options.text_column, _texts)
        if options.stream_column:
            streams = read(options.stream_column, self._streams)
        else:
            streams = np.full(count, self.streams[ONLY_STREAM])
        if options.time_column:
            times = read(options.time_column, self._event_times)
        else:
            times = np.arange(count) + self._start_time + self._first
        label_times = None
        if options.label_time_column:
            label_times = read(options.label_time_column, self._times)
        labels = read(options.label_column, self._labels)
        return Chunk(self._first, streams, labels, times, label_times, features, progress)

    def _streams(self, column: pa.Array) -> NDArray[np.int64]:
        words, places = _names(column)
        if "" in words:
            raise CellError(int(np.argmax(places == words.index(""))), "is no stream id")
        return np.array(list(map(self.streams.__getitem__, words)))[places]

    def _labels(self, column: pa.Array) -> NDArray[np.int64]:
        words, places = _names(column)
        for word in filter(None, cells.MISSING_WORDS.intersection(words)):
            self._doubts[f"Rows with the label {word!r} are read as unlabelled."] = None
        codes = [NONE if word in cells.MISSING_WORDS else self.classes[word] for word in words]
        return np.array(codes)[places]

    def _times(self, column: pa.Array) -> NDArray[np.int64]:
        return cells.times(column, self.options.time_format)

    def _event_times(self, column: pa.Array) -> NDArray[np.int64]:
        times = self._times(column)
        cells.refuse_first(times == NO_TIME, "is no time")
        earlier = times < np.append(self._latest, times[:-1])
        cells.refuse_first(earlier, "is before the time in the row above. Sort the file by time")
        self._latest = times[-1]
        return times

    def _explain(self, error: ColumnError) -> UsageError:
        cell = cells.as_text(self._columns[error.name][error.index :])[0].as_py()
        shown = repr(cell[:60]) if cell else "an empty cell"
        row = self._first + error.index + 1
        return UsageError(
            f"{self.path}, data row {row:,}, column {error.name!r}: {shown} {error.problem}."
        )


def _names(column: pa.Array) -> tuple[list[str], NDArray[np.int64]]:
    words, places = cells.words(column)
    if 4 * max(map(len, words)) > MAX_NAME_BYTES:
        too_long = np.array([len(word.encode()) > MAX_NAME_BYTES for word in words])
        cells.refuse_first(too_long[places], f"is over the limit of {MAX_NAME_BYTES} bytes")
    return words, places


def _texts(column: pa.Array) -> list[str | None]:
    text = cells.as_text(column)
    too_long = pc.greater(pc.binary_length(text), MAX_RECORD_BYTES)
    cells.refuse_first(too_long, f"is over the limit of {MAX_RECORD_BYTES >> 20} MiB")
    texts: list[str | None] = text.to_numpy(False).tolist()
    return texts
