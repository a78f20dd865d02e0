import json
import logging
import subprocess
import sys
from datetime import timedelta

import pytest

from spasc.cli import main, run
from spasc.monitoring.logs import LINES_OF_A_KIND, start_logging
from spasc.secret import Secret


@pytest.fixture
def settings_for(monkeypatch):
    """The settings that `spasc run` would get."""
    given = []
    monkeypatch.setattr(run, "main", given.append)

    def parse(*words):
        assert main(["run", *map(str, words)]) == 0
        return given.pop()

    return parse


@pytest.fixture(autouse=True)
def logging_as_it_was():
    handlers = logging.root.handlers[:]
    yield
    logging.root.handlers[:] = handlers


def test_a_flag_beats_the_environment_which_beats_the_file(settings_for, monkeypatch, tmp_path):
    file = tmp_path / "spasc.toml"
    text = """
        window = 10
        label-wait = "1h"
        pool_size = 3
        label-share = 0.5
        [kafka]
        sasl.username = "a"
        acks = -1
    """
    file.write_text(text, "utf-8-sig", newline="\r\n")
    monkeypatch.setenv("SPASC_WINDOW", "20")
    monkeypatch.setenv("SPASC_LABEL_WAIT", "1d12h")
    monkeypatch.setenv("SPASC_KAFKA_SASL_USERNAME", "b")
    settings = settings_for("--config", file, "--window", 30, "-X", "client.id=x=y")
    assert (settings.window, settings.label_wait, settings.pool_size) == (
        30,
        timedelta(hours=36),
        3,
    )
    assert settings.kafka == {"sasl.username": "b", "acks": "-1", "client.id": "x=y"}


@pytest.mark.parametrize(
    ("text", "label"), [("0", 0), ("false", False), ("007", "007"), ("ok", "ok")]
)
def test_a_default_label_has_the_type_that_json_would_give_it(settings_for, text, label):
    parsed = settings_for("--default-label", text).default_label
    assert (parsed, type(parsed)) == (label, type(label))


def test_units(settings_for):
    settings = settings_for(
        "--memory-limit",
        "1.5GiB",
        "--beta",
        ".5",
        "--skip-labels",
        "1970-01-02..1970-01-02T01:00+01:00",
    )
    assert (settings.memory_limit.bytes, settings.beta) == (3 << 29, 0.5)
    assert (settings.skip_labels.start, settings.skip_labels.end) == (86_400_000, 86_400_000)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--label-wait 5", "--label-wait: expected a number with a unit"),
        ("--label-wait=-5s", "--label-wait: expected a number with a unit"),
        ("--window 1", "--window: Expected `int` >= 2"),
        ("--learner best", "choose from spasc-plus, spasc, ccem-pl"),
        ("--memory-limit 1MiB", "at least 512MiB"),
        ("--labels-topic features", "must differ"),
        ("--group a/b", "--group"),
        ("--skip-labels today", "FROM..TO"),
        ("--config nowhere.toml", "nowhere.toml"),
        ("-X isolation.level=read_uncommitted --metrics-port 0", "cannot set isolation.level"),
        ("-X no.such=1 --metrics-port 0", "no.such"),
    ],
)
def test_a_wrong_call_names_its_cause(words, cause, capsys):
    assert main(["run", *words.split()]) == 2
    assert cause in capsys.readouterr().err


def test_a_misspelt_key_in_the_file_is_refused(tmp_path, capsys):
    (file := tmp_path / "spasc.toml").write_text('lable-wait = "1h"')
    assert main(["run", "--config", str(file)]) == 2
    assert "lable_wait" in capsys.readouterr().err


@pytest.mark.parametrize("command", ["run", "replay", "send", "demo"])
def test_help_needs_nothing_heavy(command):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "spasc", command, "--help"],
        capture_output=True,
        text=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "--config" in done.stdout
    assert "msgspec" in imported
    assert not imported & {"numpy", "numba", "confluent_kafka"}


def test_logs_are_json_lines_without_secrets_or_floods(capsys):
    start_logging("json")
    Secret("hunter2")
    for number in range(100):
        logging.getLogger("spasc.test").warning("Line %d: %s", number, "hunter2\n\x1b")
    lines = [json.loads(line) for line in capsys.readouterr().err.splitlines()]
    assert len(lines) == LINES_OF_A_KIND
    assert lines[0]["message"] == "Line 0: ***\n\x1b"
