"""`spasc compile`."""

from dataclasses import dataclass
from typing import get_args, get_type_hints

from spasc.engine.options import EngineOptions


@dataclass(frozen=True, kw_only=True)
class Settings:
    pass


def main(_: Settings) -> None:
    from spasc.engine.warm_up import warm_up

    for learner in get_args(get_type_hints(EngineOptions)["learner"]):
        warm_up(EngineOptions(learner=learner))
