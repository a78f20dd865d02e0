"""Durations, sizes and spans of time, as people write them."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

_SECONDS = {"w": 604_800, "d": 86_400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_BYTES = {
    **{f"{prefix}i{b}": 1024**n for n, prefix in enumerate("kmgt", 1) for b in ("b", "")},
    **{f"{prefix}{b}": 1000**n for n, prefix in enumerate("kmgt", 1) for b in ("b", "")},
    "b": 1,
    "": 1,
}
_QUANTITY = re.compile(r"\s*(\d{1,15}(?:\.\d+)?)\s*([a-z]*)")


def _amount(text: str, units: dict[str, float] | dict[str, int], examples: str) -> float:
    parts = _QUANTITY.findall(text := text.lower().strip())
    if not parts or _QUANTITY.sub("", text) or any(unit not in units for _, unit in parts):
        raise ValueError(f"expected a number with a unit, such as {examples}")
    return sum(float(number) * units[unit] for number, unit in parts)


def parse_duration(text: str) -> timedelta:
    seconds = _amount(text, _SECONDS, "100ms, 30s, 5m, 24h or 60d")
    if seconds > 100 * 365 * _SECONDS["d"]:
        raise ValueError("expected at most a hundred years")
    return timedelta(seconds=seconds)


def show_duration(duration: timedelta) -> str:
    length = milliseconds(duration)
    unit = next(unit for unit in ("h", "m", "s", "ms") if length % (_SECONDS[unit] * 1000) == 0)
    return f"{length // (_SECONDS[unit] * 1000):.0f}{unit}"


def milliseconds(duration: timedelta) -> int:
    return duration // timedelta(milliseconds=1)


@dataclass(frozen=True)
class Size:
    bytes: int

    @classmethod
    def parse(cls, text: str) -> "Size":
        return cls(int(_amount(text, _BYTES, "512MiB or 2GiB")))

    def __str__(self) -> str:
        return f"{self.bytes >> 30}GiB" if self.bytes % 2**30 == 0 else f"{self.bytes >> 20}MiB"


@dataclass(frozen=True)
class TimeSpan:
    """From `start` to `end` inclusive, in milliseconds since 1970."""

    start: int
    end: int

    @classmethod
    def parse(cls, text: str) -> "TimeSpan":
        try:
            start, end = map(_instant, text.split(".."))
        except ValueError:
            raise ValueError(
                "expected FROM..TO, each an ISO time such as 2026-03-01T14:00Z, "
                "or milliseconds since 1970"
            ) from None
        if start > end:
            raise ValueError("the span ends before it starts")
        return cls(start, end)


def _instant(text: str) -> int:
    if text.isdigit():
        return int(text)
    moment = datetime.fromisoformat(text)
    return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000)
