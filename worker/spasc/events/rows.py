"""The layout of a row: one event or label, in a batch and in the journal alike.

A row is a `Row` header, then these sections, padded to a multiple of eight bytes:

    array | name keys | name values | categories | terms | counts | stream | event | label | memo

It depends on no stream's state. Names, categories and words are there as their hashes.
"""

import numpy as np
from numpy.typing import NDArray

from spasc.compiled import Int32, Struct, UInt8, UInt16, UInt32, inlined, pointer_to
from spasc.compiled.raw import Bytes, view

# What comes in.
EVENT, LABEL, FORGET, IDLE, EXPIRED = range(1, 6)
# What the journal holds, besides EVENT and FORGET.
LEARNT = 6  # an event with its label
WAITING = 7  # a label with no event yet
SETTLED = 8  # the end of such a wait
HELD = 9  # under a default label, an event with its label, to be learnt when its wait is over
DROPPED = 10  # such an event that could not be learnt after all
CHECKPOINT = 11  # on the shelf: a whole stream, in the memo

# The JSON type of an id or a label. It is stored, and compared, as text.
ABSENT, STRING, INTEGER, BOOLEAN = range(4)
NO_ARRAY = -1


class Row(Struct):
    size: UInt32
    check: UInt32  # of all that follows, in the journal
    kind: UInt8
    stream_type: UInt8
    event_type: UInt8
    label_type: UInt8
    stream_bytes: UInt16
    event_bytes: UInt16
    label_bytes: UInt16
    corrects: UInt16  # one more than the class that this label replaces, or 0
    memo_bytes: UInt32
    width: Int32
    names: UInt32
    categories: UInt32
    terms: UInt32
    stream_hash: UInt32
    key_hash: UInt32  # of both ids
    predicted: UInt32  # the hash of the published label, or 0
    trust: UInt16  # of the stream in its own learning against the prior, after this label
    assumed: bool  # the label is the default one
    superseded: bool  # a newer event has the same id
    time: int  # in milliseconds
    number: int  # of the event in its stream
    # The journal position of the row that this one closes, or 0. For WAITING, of an earlier label
    # that waits for the same event.
    link: int
    previous: int  # the journal position of the stream's row before this one, or 0


HEADER_BYTES = Row._numba_type_.size
row_at = pointer_to(Row)


@inlined
def array(row: Row) -> NDArray[np.float32]:
    return view(row.address + HEADER_BYTES, max(row.width, 0), np.float32)


@inlined
def _names_at(row: Row) -> int:
    return row.address + HEADER_BYTES + 4 * max(row.width, 0)


@inlined
def name_keys(row: Row) -> NDArray[np.uint32]:
    return view(_names_at(row), row.names, np.uint32)


@inlined
def name_values(row: Row) -> NDArray[np.float32]:
    return view(_names_at(row) + 4 * row.names, row.names, np.float32)


@inlined
def category_names(row: Row) -> NDArray[np.uint32]:
    return view(_names_at(row) + 8 * row.names, row.categories, np.uint32)


@inlined
def category_keys(row: Row) -> NDArray[np.uint32]:
    """The hashes of name and value together."""
    return view(_names_at(row) + 8 * row.names + 4 * row.categories, row.categories, np.uint32)


@inlined
def _terms_at(row: Row) -> int:
    return _names_at(row) + 8 * row.names + 8 * row.categories


@inlined
def term_keys(row: Row) -> NDArray[np.uint32]:
    return view(_terms_at(row), row.terms, np.uint32)


@inlined
def term_counts(row: Row) -> NDArray[np.float32]:
    return view(_terms_at(row) + 4 * row.terms, row.terms, np.float32)


@inlined
def ids_at(row: Row) -> int:
    return _terms_at(row) + 8 * row.terms


@inlined
def label_at(row: Row) -> int:
    return ids_at(row) + row.stream_bytes + row.event_bytes


@inlined
def stream_id(row: Row) -> Bytes:
    return view(ids_at(row), row.stream_bytes, np.uint8)


@inlined
def event_id(row: Row) -> Bytes:
    return view(ids_at(row) + row.stream_bytes, row.event_bytes, np.uint8)


@inlined
def label(row: Row) -> Bytes:
    return view(label_at(row), row.label_bytes, np.uint8)


@inlined
def memo(row: Row) -> Bytes:
    """For an event, the learner's memo. For a label, its original record, for a dead letter."""
    return view(label_at(row) + row.label_bytes, row.memo_bytes, np.uint8)


@inlined
def measure(row: Row) -> int:
    """The size of a row with this header."""
    size = label_at(row) + row.label_bytes + row.memo_bytes - row.address
    return size + -size % 8
