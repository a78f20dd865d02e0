"""Logs on standard error: one line each, with no secrets, and never a flood."""

import json
import logging
import re
from datetime import UTC, datetime
from typing import Literal

from spasc.secret import redact

Style = Literal["plain", "text", "json"]

LINES_OF_A_KIND = 20  # in each period
PERIOD_SECONDS = 60
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Users' text, with nothing in it that a terminal would act on."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


class RateLimit(logging.Filter):
    """Lets only so many lines of each kind through, and then says how many it left out."""

    def __init__(self) -> None:
        super().__init__()
        self._periods: dict[object, tuple[float, int]] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        start, count = self._periods.get(record.msg, (record.created, 0))
        if record.created - start >= PERIOD_SECONDS:
            record.left_out = max(count - LINES_OF_A_KIND, 0)
            start, count = record.created, 0
        self._periods[record.msg] = start, count + 1
        return count < LINES_OF_A_KIND or record.levelno >= logging.ERROR


class _Formatter(logging.Formatter):
    def __init__(self, style: Style) -> None:
        super().__init__()
        self.line_style = style

    def format(self, record: logging.LogRecord) -> str:
        message = redact(record.getMessage())
        if left_out := getattr(record, "left_out", 0):
            message += f" ({left_out} more like this were left out)"
        trace = redact(self.formatException(record.exc_info)) if record.exc_info else ""
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        if self.line_style == "json":
            fields = {"time": time, "level": record.levelname.lower(), "message": message}
            return json.dumps(fields | ({"traceback": trace} if trace else {}))
        prefix = f"{time} {record.levelname} " if self.line_style == "text" else ""
        return f"{prefix}{printable(message)}\n{trace}".rstrip()


def start_logging(style: Style, level: str = "info") -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(style))
    handler.addFilter(RateLimit())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("spasc").setLevel(level.upper())
