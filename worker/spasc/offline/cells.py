"""Reads a column of cells as numbers, words or times."""

import re
import unicodedata
from typing import NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from spasc.events.builder import FLOAT32_MAX

MISSING_WORDS = frozenset({"", "?", "NA", "N/A", "n/a", "#N/A", "NULL", "\\N"})
NO_NUMBER = "is not a number"
NO_TIME = np.iinfo(np.int64).min

_MISSING_NUMBERS = pa.array(sorted({word.lower() for word in MISSING_WORDS} | {"nan", "none"}))
_NUMBER = r"^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)$"
# What a person would take for a number: 1,234.50 or $12 or (3.5) or 40 kg.
LOOKS_LIKE_NUMBER = re.compile(
    r"[^\w#]{0,3}(\d{1,3}([\s,.']\d{3})+|\d+)([.,]\d+)?([eE][-+]?\d+)?\s?[^\d\s]{0,4}"
)
_ONLY_A_DECIMAL_COMMA = r"^\s*-?((0|\d{4,}),\d+|\d+,(\d\d?|\d{4,}))([eE][-+]?\d+)?\s*$"  # not 1,234
_ZONED = r"[T ]\d\d.*(Z|[-+]\d\d(:?\d\d)?)$"
_UNIT_MILLISECONDS = {"ns": 1e-6, "us": 1e-3, "ms": 1, "s": 1000, "d": 86_400_000}
_EPOCH_TIMES = (1e11, 1e13)  # in milliseconds: from 1973 to 2286


class CellError(Exception):
    def __init__(self, index: int, problem: str) -> None:
        self.index, self.problem = index, problem


def refuse_first(wrong: pa.Array | NDArray[np.bool_], problem: str) -> None:
    if (index := pc.index(pa.array(wrong), True).as_py()) >= 0:
        raise CellError(index, problem)


def is_number_type(column: pa.Array) -> bool:
    tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean
    return any(test(column.type) for test in tests)


def as_text(column: pa.Array) -> pa.Array:
    return column if column.type == pa.string() else column.cast(pa.string())


def has_decimal_commas(text: pa.Array) -> bool:
    return bool(pc.any(pc.match_substring_regex(text, _ONLY_A_DECIMAL_COMMA)).as_py())


def tidy_numbers(text: pa.Array, decimal_comma: bool) -> tuple[pa.Array, pa.Array]:
    """The cells as Arrow reads numbers, with null for a missing one, and which are no numbers."""
    text = pc.utf8_lower(pc.utf8_trim_whitespace(text))
    text = pc.if_else(pc.is_in(text, _MISSING_NUMBERS), None, text)
    swaps = [(".", "point"), (",", ".")] if decimal_comma else []
    for old, new in [*swaps, ("\N{MINUS SIGN}", "-")]:
        text = pc.replace_substring(text, old, new)
    text = pc.if_else(pc.equal(text, "true"), "1", pc.if_else(pc.equal(text, "false"), "0", text))
    return text, pc.invert(pc.match_substring_regex(text, _NUMBER))


def numbers(column: pa.Array, decimal_comma: bool) -> NDArray[np.float64]:
    """NaN for a missing one."""
    try:
        plain = is_number_type(column) or not decimal_comma
        values = column.cast(pa.float64(), safe=False) if plain else None
    except pa.ArrowInvalid:
        values = None
    if values is None:
        encoded = as_text(column).dictionary_encode()
        text, wrong = tidy_numbers(encoded.dictionary, decimal_comma)
        refuse_first(wrong.take(encoded.indices), NO_NUMBER)
        values = text.cast(pa.float64()).take(encoded.indices)
    result: NDArray[np.float64] = values.to_numpy(zero_copy_only=False)
    if len(result) and max(np.fmax.reduce(result), -np.fmin.reduce(result)) > FLOAT32_MAX:
        refuse_first(np.abs(result) > FLOAT32_MAX, "is beyond a 32-bit float (3.4e38)")
    return result


def words(column: pa.Array) -> tuple[list[str], NDArray[np.int64]]:
    """The distinct words, trimmed, and each cell's place among them. An empty cell is ""."""
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
    encoded = as_text(column).dictionary_encode(null_encoding="encode")
    distinct = pc.utf8_trim_whitespace(encoded.dictionary.fill_null("")).to_numpy(False).tolist()
    if not all(map(str.isascii, distinct)):
        distinct = [unicodedata.normalize("NFC", word).replace("\xa0", " ") for word in distinct]
    return distinct, encoded.indices.to_numpy().astype(np.int64)


def times(column: pa.Array, time_format: str | None) -> NDArray[np.int64]:
    """Milliseconds since 1970, or NO_TIME. A time with no zone is in UTC."""
    if not pa.types.is_temporal(column.type):
        text = pc.utf8_trim_whitespace(as_text(column))
        text = pc.if_else(pc.is_in(pc.utf8_lower(text), _MISSING_NUMBERS), None, text)
        is_number = pc.match_substring_regex(pc.utf8_lower(text), _NUMBER)
        if time_format and time_format not in _UNIT_MILLISECONDS:
            column = pc.strptime(text, time_format, "ms", error_is_null=True)
            refuse_first(pc.xor(column.is_null(), text.is_null()), "does not fit --time-format")
        elif time_format or pc.all(is_number).as_py():
            refuse_first(pc.invert(is_number), NO_NUMBER)
            return _since_1970(text.cast(pa.float64()).to_numpy(False), time_format)
        else:
            column = _iso_times(text)
    moments = column.cast(pa.timestamp("ms"), safe=False).cast(pa.int64())
    result: NDArray[np.int64] = moments.fill_null(NO_TIME).to_numpy()
    return result


def _since_1970(values: NDArray[np.float64], unit: str | None) -> NDArray[np.int64]:
    missing, moments = np.isnan(values), values * _UNIT_MILLISECONDS[unit or "s"]
    if unit is None:  # a date of our age shows its unit by its size
        for _ in ("ms", "us", "ns"):
            moments = np.where(moments >= _EPOCH_TIMES[1], moments / 1000, moments)
        refuse_first(moments < _EPOCH_TIMES[0], "could be in any unit. Give it as --time-format")
    refuse_first(np.abs(moments) > _EPOCH_TIMES[1], "is too far from 1970")
    return np.where(missing, NO_TIME, np.rint(np.nan_to_num(moments)).astype(np.int64))


def _iso_times(text: pa.Array) -> pa.Array:
    def parse(cells: pa.Array) -> pa.Array:
        zoned = pc.match_substring_regex(cells, _ZONED)
        with_zone = pc.if_else(zoned, cells, None).cast(pa.timestamp("ns", "UTC"))
        without = pc.if_else(zoned, None, cells).cast(pa.timestamp("ns"))
        return pc.coalesce(with_zone.cast(without.type), without)

    def refuse() -> NoReturn:
        start, end = 0, len(text)
        while end - start > 1:
            try:
                parse(text[start : (middle := (start + end) // 2)])
                start = middle
            except pa.ArrowInvalid:
                end = middle
        raise CellError(
            start,
            "is not an ISO 8601 time, such as 2026-01-31T14:00:00Z. "
            "Describe it with --time-format, such as '%d/%m/%Y %H:%M'",
        )

    try:
        return parse(text)
    except pa.ArrowInvalid:
        refuse()
