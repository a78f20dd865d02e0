"""`spasc compile`."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import get_args, get_type_hints

from spasc.engine.options import EngineOptions


@dataclass(frozen=True, kw_only=True)
class Settings:
    pass


def main(_: Settings) -> None:
    from spasc.engine.warm_up import warm_up
    from spasc.offline.options import ReplayOptions
    from spasc.offline.replay import replay

    for learner in get_args(get_type_hints(EngineOptions)["learner"]):
        warm_up(EngineOptions(learner=learner))
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "two-rows.csv")).write_text("x,label\n1,a\n2,b\n")
        replay(file, ReplayOptions())
