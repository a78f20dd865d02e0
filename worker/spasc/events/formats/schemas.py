"""Finds our own schemas."""

from pathlib import Path

from spasc.events.messages import Drift, Prediction

_PACKAGE = Path(__file__).parents[2]
_PLACES = (_PACKAGE / "schemas", _PACKAGE.parents[1] / "schemas")  # in a wheel, in a checkout

STEMS: dict[type, str] = {Prediction: "predictions", Drift: "drift"}


def read_schema(name: str) -> str:
    folder = next(filter(Path.is_dir, _PLACES))
    return (folder / name).read_text("utf-8")
