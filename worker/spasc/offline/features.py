"""Decides which of a file's columns are numbers and which are categories, and reads them."""

from collections.abc import Collection, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from spasc.events.tables import Features
from spasc.offline import cells
from spasc.offline.cells import CellError

# A column such as 1, 2, 3, more is a category: it has few values, and its words are no accident.
_FEW_VALUES = 20
_COMMON_SHARE = 0.02


class ColumnError(Exception):
    def __init__(self, name: str, error: CellError) -> None:
        self.name, self.index, self.problem = name, error.index, error.problem


class FeatureReader:
    """A column's kind is fixed by the first block in which it has a value."""

    def __init__(self, categories: Collection[str], decimal_comma: bool) -> None:
        self._decimal_comma = decimal_comma
        self._is_number = dict.fromkeys(categories, False)
        self._declared = set(categories)
        self.doubts: dict[str, str] = {}  # by column

    def read(self, columns: Mapping[str, pa.Array], count: int) -> Features:
        for name in columns:
            if name not in self._is_number:
                self._decide(name, columns[name])
        names = [name for name in columns if self._is_number.get(name, True)]
        categories = {
            name: self._category(name, column)
            for name, column in columns.items()
            if not self._is_number.get(name, True)
        }
        return Features(self._numbers(names, columns, count), names, categories)

    def _decide(self, name: str, column: pa.Array) -> None:
        if cells.is_number_type(column):
            self._is_number[name] = True
            return
        counted = cells.as_text(column).value_counts()
        values, counts = counted.field("values"), counted.field("counts").to_numpy()
        tidy, wrong = cells.tidy_numbers(values, self._decimal_comma)
        present = tidy.is_valid().to_numpy(False)
        total, words = counts[present].sum(), counts[wrong.fill_null(False).to_numpy(False)].sum()
        if not words:
            self._is_number |= {name: True} if total else {}
        elif present.sum() <= _FEW_VALUES and words > max(_COMMON_SHARE * total, 1):
            self._is_number[name] = False
        else:
            texts = pc.utf8_trim_whitespace(values.filter(present)).to_pylist()
            numeric = np.array([bool(cells.LOOKS_LIKE_NUMBER.fullmatch(text)) for text in texts])
            self._is_number[name] = 2 * max(counts[present][numeric].sum(), total - words) > total

    def _numbers(
        self, names: list[str], columns: Mapping[str, pa.Array], count: int
    ) -> NDArray[np.float64]:
        """Columns of one type are read in one call, however many there are."""
        by_type: dict[pa.DataType, list[int]] = {}
        for place, name in enumerate(names):
            by_type.setdefault(columns[name].type, []).append(place)
        numbers = np.empty((len(names), count))
        for places in by_type.values():
            joined = pa.concat_arrays([columns[names[place]] for place in places])
            try:
                values = cells.numbers(joined, self._decimal_comma).reshape(len(places), count)
            except CellError as error:
                place, error.index = divmod(error.index, count)
                error.problem += self._cure() if error.problem == cells.NO_NUMBER else ""
                raise ColumnError(names[places[place]], error) from None
            if len(by_type) == 1:
                return values.T
            numbers[places] = values
        return numbers.T

    def _cure(self) -> str:
        example, other = ("-1234,5", "point") if self._decimal_comma else ("-1234.5", "comma")
        return (
            f". Write it like {example}, or leave it empty. Or see --decimal-mark {other}, "
            "--category-columns and --ignore-columns"
        )

    def _category(self, name: str, column: pa.Array) -> list[str | None]:
        words, places = cells.words(column)
        if name not in self._declared and name not in self.doubts:
            self._doubt(name, words, len(places))
        known = np.array([None if word in cells.MISSING_WORDS else word for word in words], object)
        values: list[str | None] = known[places].tolist()
        return values

    def _doubt(self, name: str, words: list[str], count: int) -> None:
        if len(words) > max(0.9 * count, _FEW_VALUES):
            self.doubts[name] = (
                f"The column {name!r} is read as a category, but nearly each row has a new value. "
                "See --ignore-columns, --text-column and --time-column."
            )
        elif number := next(filter(cells.LOOKS_LIKE_NUMBER.fullmatch, words), None):
            self.doubts[name] = (
                f"The column {name!r} is read as a category, though it holds {number!r}: not all "
                "its values are plain numbers. If that is right, name it in --category-columns."
            )
