"""`spasc prior set`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from spasc.cli.forget import QUEUED
from spasc.cli.settings import POSITIONAL
from spasc.kafka.options import GroupOptions


@dataclass(frozen=True, kw_only=True)
class Settings(GroupOptions):
    file: Annotated[Path, POSITIONAL, Meta(description="A file from `spasc replay --save-prior`.")]


def main(settings: Settings) -> None:
    change_prior(settings, settings.file)


def change_prior(settings: GroupOptions, file: Path | None) -> None:
    from spasc.kafka.tools import Tools

    with Tools(settings) as tools:
        done = tools.set_prior(file)
    print("Every shard has made the change." if done else f"Ordered the change. {QUEUED}")
