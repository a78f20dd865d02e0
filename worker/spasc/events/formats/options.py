"""The settings of the topics' formats. This file is light, so that `--help` can import it."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class FormatOptions:
    """Each field is a flag of `run`."""
