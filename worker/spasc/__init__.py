"""A self-updating classifier for every user. `Classifier` is the engine without Kafka."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from spasc.api import Classifier, Drift, Prediction, Predictions, RefusedRowsError

__all__ = ["Classifier", "Drift", "Prediction", "Predictions", "RefusedRowsError"]


def __getattr__(name: str) -> Any:
    # Late, so that the command line starts without NumPy and Numba.
    if name not in __all__:
        raise AttributeError(f"module 'spasc' has no attribute {name!r}")
    return getattr(importlib.import_module("spasc.api"), name)
