"""Gives each of a stream's features a column, and fills a learner's step from a row."""

import numpy as np
from numpy.typing import NDArray

from spasc.compiled import Int32, Struct, Vector, inlined, kernel, resize
from spasc.compiled.raw import address_of, move, wide
from spasc.events import rows
from spasc.events.rows import Row
from spasc.learners.interface import Step

# Names and category values past these become terms, so a stream's width is bounded even if every
# event brings new ones. A wide event may always have columns for twice its own names.
MAX_NAMED_COLUMNS = 4096
MAX_CATEGORY_COLUMNS = 1024
MAX_VALUES_OF_A_CATEGORY = 128

_VALUE = 0xFFFFFFFF
_UNKNOWN = -1
_TALLY_SALT = 0x5BD1E995  # keeps a category's count of values apart from a number of that name


class Columns(Struct):
    count: Int32
    array_start: Int32
    array_width: Int32
    categories: Int32
    keys: Int32
    table: Vector[np.int64]  # a hash table; each entry is a key and one more than its value
    blank: Vector[np.float32]  # an event with nothing in it; empty if the stream has only an array


@inlined
def _slot(table: NDArray[np.int64], key: int) -> int:
    mask = len(table) - 1
    slot = key & mask
    while table[slot] and table[slot] >> 32 & _VALUE != key:
        slot = (slot + 1) & mask
    return slot


@inlined
def _get(table: NDArray[np.int64], key: int) -> int:
    return int(table[_slot(table, key)] & _VALUE) - 1 if len(table) else _UNKNOWN


@kernel
def _put(columns: Columns, key: int, value: int) -> None:
    if 3 * columns.keys >= 2 * len(columns.table):
        entries = columns.table.copy()
        resize(columns, "table", 0)
        resize(columns, "table", max(2 * len(entries), 8))
        for entry in entries:
            if entry:
                columns.table[_slot(columns.table, entry >> 32 & _VALUE)] = entry
    slot = _slot(columns.table, key)
    columns.keys += columns.table[slot] == 0
    columns.table[slot] = key << 32 | value + 1


@kernel
def _add_columns(columns: Columns, count: int, blank: float) -> int:
    first, known = columns.count, len(columns.blank)
    columns.count += count
    if columns.keys:
        resize(columns, "blank", columns.count)
        for column in range(known, columns.count):
            columns.blank[column] = np.nan if column < first else blank
    return first


@kernel
def _add_name(columns: Columns, key: int, blank: float) -> None:
    _put(columns, key, columns.count)
    _add_columns(columns, 1, blank)


@kernel
def admit(columns: Columns, row: Row) -> None:
    """Make columns for what is new in `row`, in an order that does not depend on the sender's."""
    if row.width > 0 and columns.array_width == 0:
        columns.array_start = _add_columns(columns, row.width, np.nan)
        columns.array_width = row.width
    most = columns.array_width + columns.categories + max(MAX_NAMED_COLUMNS, 2 * row.names)
    for index in np.argsort(rows.name_keys(row)):
        key = wide(rows.name_keys(row)[index])
        if _get(columns.table, key) == _UNKNOWN and columns.count < most:
            _add_name(columns, key, np.nan)
    for index in np.argsort(rows.category_keys(row)):
        key = wide(rows.category_keys(row)[index])
        if _get(columns.table, key) == _UNKNOWN and columns.categories < MAX_CATEGORY_COLUMNS:
            tally = wide(rows.category_names(row)[index]) ^ _TALLY_SALT
            values = max(_get(columns.table, tally), 0)
            if values < MAX_VALUES_OF_A_CATEGORY:
                _put(columns, tally, values + 1)
                _add_name(columns, key, 0.0)
                columns.categories += 1


@kernel
def _add_term(step: Step, key: int, count: float) -> None:
    size = len(step.terms) + 1
    resize(step, "terms", size)
    resize(step, "counts", size)
    step.terms[size - 1], step.counts[size - 1] = key, count


@kernel
def fill(columns: Columns, row: Row, step: Step) -> bool:
    """Set the step's features. Return whether everything in `row` had a column."""
    resize(step, "values", columns.count)
    resize(step, "terms", row.terms)
    resize(step, "counts", row.terms)
    values = step.values
    if row.terms:
        move(address_of(step.terms), address_of(rows.term_keys(row)), 4 * row.terms)
        move(address_of(step.counts), address_of(rows.term_counts(row)), 4 * row.terms)
    if columns.keys:
        move(address_of(values), address_of(columns.blank), 4 * len(values))
    elif row.width != len(values):
        for column in range(len(values)):
            values[column] = np.nan
    placed = row.width <= 0 or row.width == columns.array_width
    if row.width > 0 and placed:
        array = address_of(rows.array(row))
        move(address_of(values) + 4 * columns.array_start, array, 4 * row.width)
    names, numbers, categories = rows.name_keys(row), rows.name_values(row), rows.category_keys(row)
    table = columns.table
    for index in range(len(names)):
        placed &= _place(table, values, step, wide(names[index]), numbers[index])
    for index in range(len(categories)):
        placed &= _place(table, values, step, wide(categories[index]), 1.0)
    return placed


@inlined
def _place(
    table: NDArray[np.int64], values: NDArray[np.float32], step: Step, key: int, value: float
) -> bool:
    column = _get(table, key)
    if 0 <= column < len(values):
        values[column] = value
        return True
    if value != 0:
        _add_term(step, key, value)
    return False
