"""Writes docs/settings.md and docs/metrics.md from the code: python -m scripts.reference."""

from pathlib import Path

from spasc.cli.commands import COMMANDS, load_command
from spasc.cli.settings import settings_of
from spasc.monitoring.catalogue import CATALOGUE
from spasc.monitoring.reports import ENOUGH_LABELS, NOTABLE_STREAMS
from spasc.state.shape import FIXED_SETTINGS

DOCS = Path(__file__).parents[1] / "docs"
GENERATED = "<!-- Written by `python -m scripts.reference`. Change the code, not this page. -->"
FIXED = {*FIXED_SETTINGS, "partitioner", "group", "features_topic", "labels_topic"}

SETTINGS = f"""{GENERATED}

# Settings

Each setting is a flag, an environment variable and a key in the TOML file that `--config` names,
in that order of precedence. `--label-wait 2h` is `SPASC_LABEL_WAIT=2h` and `label-wait = "2h"`. One
file can serve all commands. A key that no command knows is an error.

Durations are written like `100ms`, `30s`, `5m`, `24h` or `60d`, and sizes like `512MiB` or `2GiB`.

`-X name=value` passes any librdkafka property to all clients, except the few that exactly-once
rests on. In the file they go in a table `[kafka]`. In the environment, `sasl.username` is
`SPASC_KAFKA_SASL_USERNAME`.

The exit status is 0 for success and for a clean stop on SIGTERM or Ctrl-C, 2 for a wrong call or
file, and 1 otherwise.

## Changing settings under existing state

Those marked **fixed** shape a group's state. A worker that is given another value stops, names the
setting, and changes nothing. To change one, start a new `--group`. All others can change at any
restart. Give all of a group's workers the same values.
"""

METRICS = f"""{GENERATED}

# Metrics

One port (`--metrics-port`) serves three paths:

| path | answers 200 when |
|---|---|
| `/metrics` | always |
| `/healthz` | the worker's loop has turned in the last minute, or it is still starting |
| `/readyz` | the worker is in its group, and none of its shards is being restored |

Counters count only what has been committed. To sum over workers, divide the summed counters:
accuracy is `spasc_scored_correct_total` over `spasc_scored_total`. `spasc_accuracy` is one worker's
own, and is NaN until it has scored a label.

The number of series does not grow with the number of streams. The `spasc_stream_*` series exist
for the streams in `--watch-streams`, and for a worker's {NOTABLE_STREAMS} busiest and its
{NOTABLE_STREAMS} least accurate of those with {ENOUGH_LABELS} labels or more. These are found by a
rolling survey of the streams in memory, which takes about a minute for a million.

The client library's `process_*` metrics are there too.

| metric | type | label | meaning |
|---|---|---|---|
"""


def settings_page():
    lines, described = [SETTINGS], {s.name: s for s in settings_of(load_command("run").Settings)}
    for command, summary in COMMANDS.items():
        settings = settings_of(load_command(command).Settings)
        needed = "".join(f" {setting.name.upper()}" for setting in settings if setting.positional)
        lines += [f"## `spasc {command}{needed}`\n", f"{summary}\n"]
        flags = [setting for setting in settings if not setting.positional]
        shared = [s for s in flags if command != "run" and described.get(s.name) == s]
        if shared:
            lines.append(f"As for `run`: {', '.join(f'`{s.flag}`' for s in shared)}.\n")
        if own := [setting for setting in flags if setting not in shared]:
            rows = [_setting_row(setting, command) for setting in own]
            lines.append("\n".join(["| flag | default | meaning |", "|---|---|---|", *rows, ""]))
    return "\n".join(lines)


def _setting_row(setting, command):
    flag = ", ".join(f"`{name}`" for name in (setting.short_flag, setting.flag) if name)
    default = f"`{setting.shown_default}`" if setting.shown_default else ""
    choices = f" One of {', '.join(f'`{c}`' for c in setting.choices)}." if setting.choices else ""
    fixed = " **Fixed.**" if command == "run" and setting.name in FIXED else ""
    return f"| {flag} | {default} | {setting.description}{choices}{fixed} |"


def metrics_page():
    rows = []
    for metric in CATALOGUE:
        values = f": {', '.join(metric.values)}" if metric.values else ""
        label = f"`{metric.label}`{values}" if metric.label else ""
        rows.append(f"| `{metric.name}` | {metric.kind} | {label} | {metric.help} |\n")
    return METRICS + "".join(rows)


PAGES = {DOCS / "settings.md": settings_page, DOCS / "metrics.md": metrics_page}

if __name__ == "__main__":
    for path, page in PAGES.items():
        path.write_text(page(), "utf-8")
