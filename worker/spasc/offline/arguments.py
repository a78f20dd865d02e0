"""Checks the arguments of the Python API, and gives them the types that the engine takes."""

from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from time import time_ns
from typing import Any, NamedTuple, TypeVar

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from spasc.errors import UsageError
from spasc.events.messages import Id, Label

T = TypeVar("T")

_IDS, _LABELS = list[Id], list[Label]


def checked(name: str, value: object, kind: type[T]) -> T:
    """`value` as `kind`. NumPy's arrays and scalars count as lists and numbers."""
    try:
        return msgspec.msgpack.decode(
            _encode(value), type=kind, dec_hook=lambda path, text: path(text)
        )
    except (msgspec.ValidationError, TypeError, OverflowError, UnicodeEncodeError) as error:
        raise UsageError(f"Wrong {name}: {error}.") from None


def _plain(value: object) -> Any:
    if isinstance(value, Path):
        return str(value)
    if not hasattr(value, "tolist"):
        raise TypeError(f"a value of type {type(value).__name__} cannot be used")
    return value.tolist()


_encode = msgspec.msgpack.Encoder(enc_hook=_plain).encode


def matrix(features: ArrayLike) -> NDArray[Any]:
    try:
        numbers = np.asanyarray(features)
        if numbers.dtype.kind not in "biuf" or isinstance(numbers, np.ma.MaskedArray):
            numbers = np.ma.filled(numbers.astype(np.float64), np.nan)
    except (TypeError, ValueError) as error:
        raise UsageError(f"features must be a table of numbers: {error}.") from None
    if numbers.ndim != 2:
        raise UsageError(f"features needs a row for each event, but has shape {numbers.shape}.")
    return numbers


def ids(name: str, values: ArrayLike, count: int) -> NDArray[Any]:
    column = _column(name, values)
    require_length(name, len(column), count)
    return _names(name, column, _IDS)


def stream_ids(values: Id | ArrayLike, count: int) -> NDArray[Any]:
    """One id stands for all rows."""
    if isinstance(values, str | int | np.generic):
        return np.broadcast_to(_names("stream_ids", np.array([values], object), _IDS), count)
    return ids("stream_ids", values, count)


class Labels(NamedTuple):
    rows: NDArray[np.int64]  # those that have one
    values: NDArray[Any]
    length: int


def labels(values: ArrayLike | Iterable[Label | None] | None, count: int = 0) -> Labels:
    """None, NaN and a mask mean no label. A float that is whole counts as an integer."""
    column = np.full(count, np.nan) if values is None else _column("labels", values)
    cells = np.ma.getdata(column)
    known = ~np.ma.getmaskarray(column) & (cells == cells)
    if cells.dtype == object:
        known &= np.not_equal(cells, np.array(None))
    given = cells[known]
    if given.dtype.kind in "fO":
        given = _column("labels", list(map(_without_float, given)))
    return Labels(np.flatnonzero(known), _names("labels", given, _LABELS), len(column))


def _without_float(label: object) -> object:
    return int(label) if isinstance(label, float | np.floating) and label.is_integer() else label


def _column(name: str, values: Any) -> NDArray[Any]:
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise UsageError(f"{name} needs an item for each row, but is {values!r}.")
    column = np.asanyarray(values) if hasattr(values, "dtype") else np.fromiter(values, object)
    if column.ndim != 1:
        raise UsageError(f"{name} needs an item for each row, but has shape {column.shape}.")
    return column


def _names(name: str, column: NDArray[Any], kind: type[T]) -> NDArray[Any]:
    if column.dtype.kind in "iu" and not np.ma.is_masked(column):
        return np.asarray(column)
    return np.array(checked(name, column.tolist(), kind), object)


def delay(rows: int) -> int:
    if (count := checked("label_delay", rows, int)) < 0:
        raise UsageError(f"label_delay must be 0 or more, but is {count}.")
    return count


def require_length(name: str, length: int, count: int) -> None:
    if length != count:
        raise UsageError(f"{name} has {length:,} items, for {count:,} rows.")


def milliseconds(time: datetime | None) -> NDArray[np.int64]:
    if time is not None and not isinstance(time, datetime):
        raise UsageError(f"time must be a datetime, but is {time!r}.")
    return np.array([time_ns() // 10**6 if time is None else round(time.timestamp() * 1000)])


def times(values: ArrayLike | None, count: int) -> NDArray[np.int64]:
    if values is None:
        return milliseconds(None).repeat(count)
    moments = np.asarray(values)
    if moments.dtype.kind != "M" or moments.ndim != 1 or np.isnat(moments).any():
        raise UsageError("times must be an array of numpy.datetime64, with none missing.")
    require_length("times", len(moments), count)
    return moments.astype("datetime64[ms]").astype(np.int64)
