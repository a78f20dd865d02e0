"""`spasc snapshot`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from spasc.cli.settings import POSITIONAL
from spasc.kafka.options import GroupOptions


@dataclass(frozen=True, kw_only=True)
class Settings(GroupOptions):
    file: Annotated[Path, POSITIONAL, Meta(description="The snapshot to write.")]


def main(settings: Settings) -> None:
    from spasc.kafka.tools import Tools

    with Tools(settings) as tools:
        streams = tools.snapshot(settings.file)
    print(f"Saved {streams:,} streams to {settings.file}.")
