"""The settings that stored state was made with, and cannot be used without."""

import dataclasses
from typing import Any

import msgspec

from spasc.engine.options import EngineOptions
from spasc.errors import SpascError
from spasc.learners import load_learner
from spasc.learners.options import LearnerOptions

# Of every stored record and file. It covers their framing, rows, and the engine's part of a stream.
FORMAT = 1

LEARNER_SETTINGS = tuple(field.name for field in dataclasses.fields(LearnerOptions))
FIXED_SETTINGS = (*LEARNER_SETTINGS, "default_label")


def check_format(version: int, what: str, failure: type[SpascError] = SpascError) -> None:
    if version > FORMAT:
        raise failure(
            f"{what} was written by a newer spasc, in format {version}; this one reads up to "
            f"{FORMAT}. Upgrade spasc. Nothing has been changed."
        )


class Shape(msgspec.Struct, frozen=True):
    learner_version: int
    settings: dict[str, Any]

    @classmethod
    def of(cls, options: EngineOptions, names: tuple[str, ...] = FIXED_SETTINGS) -> "Shape":
        settings = {name: getattr(options, name) for name in names}
        return cls(load_learner(options.learner).version, settings)

    def options(self) -> EngineOptions:
        try:
            return msgspec.convert(self.settings, EngineOptions)
        except msgspec.ValidationError as error:
            raise SpascError(
                f"The stored settings are not known to this spasc ({error}). Upgrade spasc."
            ) from None

    def check(
        self,
        options: EngineOptions,
        what: str,
        otherwise: str,
        failure: type[SpascError] = SpascError,
    ) -> None:
        """Raise unless `what`, which has this shape, can be used with the options."""
        for name, stored in self.settings.items():
            if (wanted := getattr(options, name, stored)) != stored:
                flag = "--" + name.replace("_", "-")
                made, now = (f"no {flag}" if v is None else f"{flag} {v}" for v in (stored, wanted))
                raise failure(
                    f"{what} was made with {made}, but the settings have {now}. "
                    f"Use {made}, or {otherwise}. Nothing has been changed."
                )
        if self.learner_version != (known := load_learner(options.learner).version):
            raise failure(
                f"{what} holds version {self.learner_version} of {options.learner}, and this spasc "
                f"has version {known}. Use the spasc that wrote it. Nothing has been changed."
            )
