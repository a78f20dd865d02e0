"""The commands. Each one's module has a dataclass `Settings` and a function `main` that takes it.

Those modules are light, and import NumPy, Numba and Kafka's client only inside `main`.
"""

import importlib
from types import ModuleType

from spasc.cli.settings import settings_of

COMMANDS = {
    "demo": "Watch the whole pipeline learn, with nothing else installed.",
    "run": "Run the worker.",
    "replay": "Back-test on a labelled file, with no Kafka.",
    "send": "Publish a labelled file as feature events and delayed labels.",
    "inspect": "Show what a group holds for one stream.",
    "forget": "Erase one stream's model and pending events.",
    "prior set": "Give every stream of a group a prior.",
    "prior clear": "Take the prior away again.",
    "snapshot": "Save a group's models, pending events and offsets to a file.",
    "compile": "Compile the kernels now, so that no later start has to.",
}


def load_command(name: str) -> ModuleType:
    return importlib.import_module(f"spasc.cli.{name.replace(' ', '_')}")


def all_setting_names() -> set[str]:
    return {s.name for name in COMMANDS for s in settings_of(load_command(name).Settings)}
