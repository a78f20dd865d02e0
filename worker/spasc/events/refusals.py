"""Why a record becomes a dead letter."""

import enum
from typing import NamedTuple

from spasc.events.limits import (
    MAX_CLASSES,
    MAX_FEATURES,
    MAX_NAME_BYTES,
    MAX_RECORD_BYTES,
    MAX_STATE_BYTES,
)


class Reason(enum.StrEnum):
    MALFORMED = "malformed"
    WRONG_TYPE = "wrong_type"
    NON_FINITE = "non_finite"
    WRONG_WIDTH = "wrong_width"
    TOMBSTONE = "tombstone"
    MISSING_ID = "missing_id"
    MISSING_FIELD = "missing_field"
    LIMIT = "limit"
    UNMATCHED = "unmatched"


class Refusal(NamedTuple):
    reason: Reason
    detail: str


class RefusedError(Exception):
    def __init__(self, reason: Reason, detail: str) -> None:
        self.refusal = Refusal(reason, detail)


_REFUSALS = [Refusal(Reason.MALFORMED, "")]


def _code(reason: Reason, detail: str) -> int:
    _REFUSALS.append(Refusal(reason, detail))
    return len(_REFUSALS) - 1


def explain(code: int, *figures: int) -> Refusal:
    """The refusal for one of the codes below, which are what kernels report."""
    reason, detail = _REFUSALS[code]
    return Refusal(reason, detail.format(*figures))


ACCEPTED = 0
TOMBSTONE = _code(Reason.TOMBSTONE, "the record has no value")
RECORD_TOO_LARGE = _code(
    Reason.LIMIT, f"the record has {{}} bytes; the limit is {MAX_RECORD_BYTES >> 20} MiB"
)
NO_STREAM_ID = _code(Reason.MISSING_ID, "stream_id is missing or empty, and so is the key")
KEY_NOT_TEXT = _code(Reason.MISSING_ID, "stream_id is missing, and the key is not UTF-8 text")
NO_EVENT_ID = _code(Reason.MISSING_ID, "event_id is missing or empty")
NO_FEATURES = _code(Reason.MISSING_FIELD, "the event has none of features, sparse and text")
NO_LABEL = _code(Reason.MISSING_FIELD, "label is missing or null")
NAME_TOO_LONG = _code(Reason.LIMIT, f"an id or a label is over the limit of {MAX_NAME_BYTES} bytes")
INTEGER_TOO_LARGE = _code(
    Reason.LIMIT, "an integer id or label is over the limit of 64 bits; send it as a string"
)
TOO_MANY_FEATURES = _code(Reason.LIMIT, f"the event is over the limit of {MAX_FEATURES:,} features")
NOT_FINITE = _code(
    Reason.NON_FINITE,
    "a number is not finite, or overflows a 32-bit float (3.4e38); send null for a missing value",
)
WRONG_WIDTH = _code(
    Reason.WRONG_WIDTH,
    "the event has {} features, but its stream has learnt with {}; "
    "send named features if the columns change",
)
TOO_MANY_CLASSES = _code(Reason.LIMIT, f"the stream is at the limit of {MAX_CLASSES} classes")
STATE_TOO_LARGE = _code(
    Reason.LIMIT, f"the stream is at the limit of {MAX_STATE_BYTES >> 20} MiB of state"
)
UNMATCHED = _code(Reason.UNMATCHED, "no event with this id came within the label wait")
