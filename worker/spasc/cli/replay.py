"""`spasc replay`."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from spasc.cli.settings import POSITIONAL
from spasc.offline.options import FILE, ReplayOptions


@dataclass(frozen=True, kw_only=True)
class Settings(ReplayOptions):
    file: Annotated[Path, POSITIONAL, FILE]
    json: Annotated[bool, Meta(description="Print the summary as one JSON object.")] = False


def main(settings: Settings) -> None:
    from spasc.offline.replay import replay
    from spasc.offline.report import report

    summary = replay(settings.file, settings)
    print(json.dumps(summary) if settings.json else report(summary))
