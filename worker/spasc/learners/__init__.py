"""The learners. They are pure: no I/O, no clock, no Kafka."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from spasc.learners.interface import Learner

_MODULES = {"spasc-plus": "plus", "spasc": "spasc", "ccem-pl": "ccem_pl"}


def load_learner(name: str) -> "Learner":
    """Import only the learner in use."""
    learner: Learner = importlib.import_module(f"{__name__}.{_MODULES[name]}").LEARNER
    return learner
