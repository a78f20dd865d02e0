"""Checks the arguments of the Python API, and gives them the types that the engine takes."""

from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from time import time_ns
from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from spasc.errors import UsageError
from spasc.events.messages import Id, Label

T = TypeVar("T")

_IDS, _LABELS = list[Id], list[Label | None]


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


def ids(name: str, values: Id | ArrayLike, count: int) -> list[Id]:
    """One id stands for all rows."""
    if isinstance(values, str | int | np.generic):
        return checked(name, [values], _IDS) * count
    return checked(name, column(name, values, count), _IDS)


def labels(values: ArrayLike | Iterable[Label | None]) -> NDArray[np.object_]:
    """None, NaN and a mask mean no label. A float that is whole counts as an integer."""
    items = column("labels", values, None)
    if any(issubclass(kind, float | np.floating) for kind in set(map(type, items))):
        items = list(map(_without_float, items))
    return np.array(checked("labels", items, _LABELS), object)


def _without_float(label: object) -> object:
    if not isinstance(label, float | np.floating):
        return label
    return None if label != label else int(label) if label.is_integer() else label


def column(name: str, values: Any, count: int | None) -> list[Any]:
    items = values.tolist() if hasattr(values, "tolist") else values
    if isinstance(items, str | bytes) or not isinstance(items, Iterable):
        raise UsageError(f"{name} needs an item for each row, but is {values!r}.")
    listed = list(items)
    if count is not None:
        require_length(name, len(listed), count)
    return listed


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
