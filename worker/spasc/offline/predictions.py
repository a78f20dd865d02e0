"""Writes a back-test's predictions as CSV."""

import csv
import io
import re
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from spasc.errors import UsageError
from spasc.events.limits import MAX_CLASSES
from spasc.offline.backtest import Result
from spasc.offline.vocabulary import Classes, label_text

_FORMULA = re.compile(r"\s*(?![-+]?[0-9.]*$)[-+=@]")
_NEEDS_QUOTES = re.compile(r'[",\r\n]')


def _as_cell(text: str) -> str:
    """A spreadsheet must not take a label for a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


class PredictionsFile:
    """Rows wait in `spool`, since the columns are known only once all classes have turned up."""

    def __init__(self, spool: IO[bytes], classes: Classes, probabilities: bool) -> None:
        self._spool, self._classes, self._probabilities = spool, classes, probabilities
        self._columns = dict.fromkeys(["prediction", "confidence", "concept"])
        self._quoted, self._tables = False, 0

    def add(self, result: Result) -> None:
        answers, concepts = result.answers, result.answers.concepts
        codes, places = np.unique(result.predicted, return_inverse=True)
        labels = self._classes.labels
        texts = [_as_cell(label_text(labels[code])) if code >= 0 else None for code in codes]
        self._quoted |= any(text and _NEEDS_QUOTES.search(text) for text in texts)
        columns = {
            "prediction": pa.array(texts, pa.string()).take(places),
            "confidence": pa.array(answers.confidences, mask=np.isnan(answers.confidences)),
            "concept": pa.array(concepts, mask=concepts < 0),
        }
        if self._probabilities and any(answers.probabilities):
            self._check_width(set().union(*filter(None, answers.probabilities)))
            given = pa.array(answers.probabilities)
            for name, column in zip(given.type.names, given.flatten(), strict=True):
                columns[f"probability_{name}"] = column
        table = pa.table(columns)
        self._columns |= dict.fromkeys(columns)
        with pa.ipc.new_stream(self._spool, table.schema) as stream:
            stream.write_table(table)
        self._tables += 1

    def _check_width(self, classes: set[str]) -> None:
        if (
            len(self._columns.keys() | {f"probability_{name}" for name in classes})
            > 3 + MAX_CLASSES
        ):
            raise UsageError(
                f"The streams have more than {MAX_CLASSES} classes between them, which is too "
                "many columns. Leave out --probabilities, or replay fewer streams at a time."
            )

    def save(self, path: Path) -> None:
        header = io.StringIO()
        csv.writer(header).writerow(self._columns)
        style = "needed" if self._quoted else "none"
        options = pyarrow.csv.WriteOptions(include_header=False, quoting_style=style)
        self._spool.seek(0)
        with path.open("wb") as file:
            file.write(header.getvalue().removesuffix("\r\n").encode() + b"\n")
            for _ in range(self._tables):
                table = self._widen(pa.ipc.open_stream(self._spool).read_all())
                pyarrow.csv.write_csv(table, file, options)

    def _widen(self, table: pa.Table) -> pa.Table:
        """In a row with a prediction, a class that was unknown had a probability of zero."""
        unknown = pa.array(np.zeros(len(table)), mask=table["prediction"].is_null().to_numpy())
        columns = dict(zip(table.column_names, table.columns, strict=True))
        for name in list(self._columns)[3:]:
            columns[name] = columns[name].fill_null(unknown) if name in columns else unknown
        return pa.table({name: columns[name] for name in self._columns})
