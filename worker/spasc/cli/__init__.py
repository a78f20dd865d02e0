"""The `spasc` command."""

import argparse
import logging
import os
import sys
from collections.abc import Sequence

from spasc.cli.commands import COMMANDS, all_setting_names, load_command
from spasc.cli.settings import add_flags, read_settings, settings_of
from spasc.errors import SpascError
from spasc.monitoring.logs import start_logging

log = logging.getLogger("spasc")


def main(arguments: Sequence[str] | None = None) -> int:
    start_logging("plain")
    words = list(sys.argv[1:] if arguments is None else arguments)
    if " ".join(words[:2]) in COMMANDS:
        words[:2] = [" ".join(words[:2])]
    parser = _parser(words[0] if words else "")
    flags, unknown = parser.parse_known_args(words)
    if unknown:  # only a flag's name is shown, since any other word may be a secret
        flag = unknown[0].partition("=")[0]
        stray = "a word that belongs to no flag (-X takes NAME=VALUE, with no space)"
        parser.error(f"unrecognized argument: {flag if flag.startswith('--') else stray}")
    try:
        command = load_command(flags.command)
        command.main(read_settings(command.Settings, flags, all_setting_names))
    except SpascError as error:
        log.error("%s", error)
        return error.exit_status
    except KeyboardInterrupt:
        pass
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except Exception:
        log.exception("This is a fault in spasc. Nothing that was committed is lost.")
        return 1
    return 0


def _parser(chosen: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="spasc",
        description="A self-updating classifier for every user, behind Kafka.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action=_ShowVersion, nargs=0, help="show the version")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(
            name,
            help=summary,
            description=summary,
            epilog="Each setting is also an environment variable (--label-wait is "
            "SPASC_LABEL_WAIT) and a key in the --config file.",
            allow_abbrev=False,
        )
        if name == chosen:
            settings = load_command(name).Settings
            add_flags(command, settings)
            needed = [s.name.upper() for s in settings_of(settings) if s.positional]
            command.usage = " ".join(["%(prog)s", *needed, "[settings]"])
    return parser


class _ShowVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print("spasc", version("spasc-worker"))
        parser.exit()
