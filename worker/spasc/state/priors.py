"""A prior's file: one packed stream, learnt from a whole population."""

from pathlib import Path

from spasc.engine.options import EngineOptions
from spasc.errors import UsageError
from spasc.state.archive import Archive, Header, writing
from spasc.state.shape import LEARNER_SETTINGS, Shape


def write_prior(path: Path, options: EngineOptions, packed: bytes) -> None:
    with writing(path, Header("prior", Shape.of(options, LEARNER_SETTINGS))) as add:
        add(packed)


def read_prior(path: Path, options: EngineOptions) -> bytes:
    archive = Archive(path, "prior")
    archive.check(options)
    frames = list(archive.frames())
    if len(frames) != 1:
        raise UsageError(f"The prior {path} is corrupt. Copy it, or make it, again.")
    return archive.decode(frames[0], bytes)
