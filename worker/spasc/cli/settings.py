"""Reads a command's settings from flags, the environment and a TOML file, in that order.

A command's settings are the fields of a dataclass, and are defined nowhere else.
"""

import argparse
import dataclasses
import os
import re
import tomllib
from collections.abc import Callable, Collection
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin, get_type_hints

import msgspec

from spasc.errors import UsageError
from spasc.secret import Secret
from spasc.units import Size, TimeSpan, parse_duration, show_duration

T = TypeVar("T")

POSITIONAL = msgspec.Meta(extra={"positional": True})

# The types that are written as text in the file too, with their names in the help.
_TEXT_TYPES: dict[type, tuple[str, Callable[[str], object]]] = {
    timedelta: ("DURATION", parse_duration),
    Size: ("SIZE", Size.parse),
    TimeSpan: ("FROM..TO", TimeSpan.parse),
    Path: ("PATH", lambda text: Path(text).expanduser()),
    Secret: ("SECRET", Secret),
}
_JSON_SCALAR = re.compile(r"true|false|0|-?[1-9]\d{0,17}")


@dataclasses.dataclass(frozen=True)
class Setting:
    name: str
    hint: Any
    default: Any
    description: str
    positional: bool
    short_flag: str | None

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    @property
    def variable(self) -> str:
        return f"SPASC_{self.name.upper()}"

    @property
    def kinds(self) -> set[Any]:
        return _kinds(self.hint)

    @property
    def choices(self) -> tuple[str, ...]:
        bare = get_args(self.hint)[0]
        return get_args(bare) if get_origin(bare) is Literal else ()

    @property
    def shown_default(self) -> str:
        if isinstance(self.default, timedelta):
            return show_duration(self.default)
        absent = self.default in (None, dataclasses.MISSING, (), [], {}) or self.default is False
        return "" if absent else str(self.default)

    def convert(self, value: Any, source: str) -> Any:
        try:
            return self._convert(value)
        except (ValueError, msgspec.ValidationError) as error:
            choices = f"; choose from {', '.join(self.choices)}" if self.choices else ""
            raise UsageError(f"Wrong value for {source}: {error}{choices}.") from None

    def _convert(self, value: Any) -> Any:
        for kind in self.kinds & _TEXT_TYPES.keys():
            return _TEXT_TYPES[kind][1](str(value))
        if self.kinds & {list, tuple} and isinstance(value, str):
            value = [item.strip() for item in value.split(",") if item.strip()]
        if {str, int} <= self.kinds and isinstance(value, str) and _JSON_SCALAR.fullmatch(value):
            value = msgspec.json.decode(value)
        if float in self.kinds and isinstance(value, str):
            value = float(value)
        return msgspec.convert(value, self.hint, strict=False)


def _kinds(hint: Any) -> set[Any]:
    """The plain types that a value may have."""
    origin = get_origin(hint)
    if origin is Annotated:
        return _kinds(get_args(hint)[0])
    if origin in (None, list, tuple, dict, Literal):
        return {origin or hint}
    return set().union(*map(_kinds, get_args(hint)))


def settings_of(settings_class: type) -> list[Setting]:
    hints, settings = get_type_hints(settings_class, include_extras=True), []
    for field in dataclasses.fields(settings_class):
        marks = [mark for mark in get_args(hints[field.name]) if isinstance(mark, msgspec.Meta)]
        extra = {key: value for mark in marks for key, value in (mark.extra or {}).items()}
        factory = field.default_factory
        settings.append(
            Setting(
                name=field.name,
                hint=hints[field.name],
                default=field.default if factory is dataclasses.MISSING else factory(),
                description=" ".join(mark.description for mark in marks if mark.description),
                positional=extra.get("positional", False),
                short_flag=extra.get("short_flag"),
            )
        )
    return settings


def add_flags(parser: argparse.ArgumentParser, settings_class: type) -> None:
    parser.add_argument("--config", metavar="PATH", help="A TOML file of settings.")
    for setting in settings_of(settings_class):
        default = f" Default: {setting.shown_default}." if setting.shown_default else ""
        options: dict[str, Any] = {"help": (setting.description + default).replace("%", "%%")}
        if setting.kinds == {bool}:
            options["action"] = argparse.BooleanOptionalAction if setting.default else "store_true"
        elif setting.positional:
            parser.add_argument(setting.name, metavar=setting.name.upper(), **options)
            continue
        else:
            options["metavar"] = _metavar(setting)
            options["action"] = "append" if setting.kinds & {list, tuple, dict} else "store"
        flags = filter(None, (setting.short_flag, setting.flag))
        parser.add_argument(*flags, dest=setting.name, default=None, **options)


def _metavar(setting: Setting) -> str:
    names = {kind: name for kind, (name, _) in _TEXT_TYPES.items()}
    names |= {dict: "NAME=VALUE", list: "A,B", tuple: "A,B", str: "TEXT", int: "N", float: "X"}
    return "|".join(setting.choices) or next(names[kind] for kind in names if kind in setting.kinds)


def read_settings(
    settings_class: type[T], flags: argparse.Namespace, known: Callable[[], Collection[str]]
) -> T:
    """`known` gives the settings of all commands, since one file may serve them all."""
    path = flags.config or os.environ.get("SPASC_CONFIG")
    file = _read_file(Path(path), known()) if path else {}
    values = {}
    for setting in settings_of(settings_class):
        flag = getattr(flags, setting.name)
        if dict in setting.kinds:
            values[setting.name] = _read_table(setting, flag or [], file.get(setting.name, {}))
        elif flag is not None:
            value = ",".join(flag) if isinstance(flag, list) else flag
            values[setting.name] = setting.convert(value, setting.flag)
        elif os.environ.get(setting.variable):
            values[setting.name] = setting.convert(os.environ[setting.variable], setting.variable)
        elif setting.name in file:
            values[setting.name] = setting.convert(file[setting.name], f"{setting.name} in {path}")
    return settings_class(**values)


def _read_file(path: Path, known: Collection[str]) -> dict[str, Any]:
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UsageError(f"Cannot read the settings in {path}: {error}") from None
    file = {key.replace("-", "_"): value for key, value in table.items()}
    for key in file.keys() - set(known):
        raise UsageError(f"{path} has the key {key!r}, which is no setting. See --help.")
    return file


def _read_table(setting: Setting, flags: list[str], file: Any) -> dict[str, str]:
    """Names and values from all three sources. SPASC_KAFKA_SASL_USERNAME gives sasl.username."""
    if not isinstance(file, dict):
        raise UsageError(f"In the settings file, {setting.name} must be a table: [{setting.name}].")
    table = _flatten(file)
    for variable, value in os.environ.items():
        if variable.startswith(f"{setting.variable}_"):
            table[variable.removeprefix(f"{setting.variable}_").lower().replace("_", ".")] = value
    for flag in flags:
        name, equals, value = flag.partition("=")
        if not equals:
            raise UsageError(f"{setting.short_flag or setting.flag} takes NAME=VALUE.")
        table[name] = value
    return table


def _flatten(table: dict[str, Any]) -> dict[str, str]:
    """TOML reads `sasl.username = ...` as a table in a table."""
    flat: dict[str, str] = {}
    for name, value in table.items():
        if isinstance(value, dict):
            flat |= {f"{name}.{inner}": text for inner, text in _flatten(value).items()}
        else:
            flat[name] = str(value).lower() if isinstance(value, bool) else str(value)
    return flat
