"""`spasc send`."""

import logging
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

from spasc.cli.settings import POSITIONAL
from spasc.engine.options import EngineOptions
from spasc.kafka.options import InputOptions
from spasc.offline.options import FILE, FileOptions
from spasc.units import milliseconds

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Settings(FileOptions, InputOptions):
    file: Annotated[Path, POSITIONAL, FILE]


def main(settings: Settings) -> None:
    from spasc.kafka.send import Sender
    from spasc.offline.send import Backlog

    backlog = Backlog.check(settings.file, settings)
    if backlog.longest_delay > milliseconds(EngineOptions.label_wait):
        hours = -(-backlog.longest_delay // 3_600_000)
        log.warning("To take the latest of these labels, the worker needs --label-wait %dh.", hours)
    sender = Sender(settings, backlog.first_time)
    topics = settings.features_topic, settings.labels_topic
    backlog.publish(*(partial(sender.send, topic) for topic in topics))
    sender.flush()
    print(
        f"Sent {backlog.events:,} events to {settings.features_topic} "
        f"and {backlog.labels:,} labels to {settings.labels_topic}."
    )
