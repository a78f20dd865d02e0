"""Each alert fires on its own fault and on nothing else, by `promtool test rules`."""

import subprocess
from pathlib import Path

import pytest
import yaml

from tests.support.tools import program

ALERTS = Path(__file__).parents[2] / "deploy" / "prometheus" / "alerts.yml"
RULES = [rule for group in yaml.safe_load(ALERTS.read_text())["groups"] for rule in group["rules"]]
GOOD_MINUTES, BAD_MINUTES = 600, 90

PREDICTIONS = "spasc_predictions_total{}"
SCORED = "spasc_scored_total{}"
CORRECT = "spasc_scored_correct_total{}"
JOINED = 'spasc_labels_total{outcome="correct",}'
UNMATCHED = 'spasc_labels_total{outcome="unmatched",}'
ASSUMED = 'spasc_labels_total{outcome="assumed",}'
COMMON = 'spasc_class_labels_total{class="ham",}'
RARE = 'spasc_class_labels_total{class="spam",}'
RARE_FOUND = 'spasc_class_correct_total{class="spam",}'
DRIFTS = 'spasc_drift_events_total{kind="new",}'
MALFORMED = 'spasc_dead_letters_total{reason="malformed",}'
EXPIRED = 'spasc_dead_letters_total{reason="unmatched",}'
LAST_TURN = "spasc_last_turn_timestamp_seconds{}"
LAG = "spasc_consumer_lag{}"
RESTORING = "spasc_shards_restoring{}"
UP = "up{}"

# What a healthy worker adds each minute, and the levels that it holds.
GROWTH = {
    PREDICTIONS: 6000,
    SCORED: 1000,
    CORRECT: 900,
    JOINED: 1000,
    UNMATCHED: 5,
    ASSUMED: 0,
    COMMON: 980,
    RARE: 20,
    RARE_FOUND: 16,
    DRIFTS: 3,
    MALFORMED: 0,
    EXPIRED: 5,
    LAST_TURN: 60,
}
LEVELS = {LAG: 50, RESTORING: 0, UP: 1}
NO_CLASSES = dict.fromkeys([COMMON, RARE, RARE_FOUND], 0)
ONE_CLASS = NO_CLASSES | {COMMON: 1000}
IDLE = dict.fromkeys([PREDICTIONS, SCORED, CORRECT, JOINED, UNMATCHED, DRIFTS, EXPIRED], 0)
IDLE |= NO_CLASSES
RUSH = {name: 10 * GROWTH[name] for name in IDLE}

# The name, what changes on each of two workers, and the alerts that must then be firing.
CASES = [
    ("healthy", {}, {}, []),
    ("a quiet night", IDLE, IDLE, []),
    ("a rush hour", RUSH | {LAG: 5000}, RUSH | {LAG: 5000}, []),
    (
        "too few labels to tell",
        NO_CLASSES | {SCORED: 2, CORRECT: 0},
        NO_CLASSES | {SCORED: 2, CORRECT: 1},
        [],
    ),
    ("a quiet worker that is wrong", NO_CLASSES | {SCORED: 20, CORRECT: 0}, {}, []),
    ("labels on one worker only", {JOINED: 0, UNMATCHED: 0}, {}, []),
    ("accuracy drops", {CORRECT: 600}, {CORRECT: 700}, ["SpascAccuracyDrop"]),
    ("a rare class is missed", {RARE_FOUND: 1}, {RARE_FOUND: 2}, ["SpascRecallDrop"]),
    ("only one class is reported", ONE_CLASS, ONE_CLASS, ["SpascOneSidedLabels"]),
    ("the other class is assumed", ONE_CLASS | {ASSUMED: 990}, ONE_CLASS, []),
    ("labels stop", IDLE | {PREDICTIONS: 6000}, IDLE, ["SpascLabelsStopped"]),
    ("labels miss", {UNMATCHED: 500, EXPIRED: 500}, {}, ["SpascLabelsUnmatched"]),
    ("many streams drift", {DRIFTS: 100}, {DRIFTS: 100}, ["SpascDriftStorm"]),
    ("a producer breaks", {MALFORMED: 1}, {}, ["SpascDeadLetters"]),
    ("a worker falls behind", {LAG: 100_000}, {}, ["SpascLag"]),
    ("a loop stops", {LAST_TURN: 0}, {}, ["SpascWorkerStuck"]),
    ("a restore never ends", {RESTORING: 1}, {}, ["SpascRestoreSlow"]),
    ("a worker dies", {UP: 0}, {}, ["SpascWorkerDown"]),
    ("all workers die", {UP: 0}, {UP: 0}, ["SpascWorkerDown", "SpascNoWorkers"]),
]


def history(instance, changes):
    for name, usual in (GROWTH | LEVELS).items():
        later = changes.get(name, usual)
        if name in GROWTH:
            turn = usual * GOOD_MINUTES
            values = f"0+{usual}x{GOOD_MINUTES - 1} {turn}+{later}x{BAD_MINUTES}"
        else:
            values = f"{usual}+0x{GOOD_MINUTES - 1} {later}+0x{BAD_MINUTES}"
        labels = f'job="spasc",instance="{instance}"}}'
        yield {"series": name.replace("}", labels), "values": values}


def firing(minute, alerts):
    return {
        "expr": 'group by (alertname) (ALERTS{alertstate="firing"})',
        "eval_time": f"{minute}m",
        "exp_samples": [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in alerts],
    }


@pytest.mark.parametrize(("case", "first", "second", "alerts"), CASES, ids=[c[0] for c in CASES])
def test_only_the_right_alerts_fire(tmp_path, case, first, second, alerts):
    test = {
        "name": case,
        "interval": "1m",
        "input_series": [*history("first", first), *history("second", second)],
        "promql_expr_test": [firing(GOOD_MINUTES - 5, []), firing(GOOD_MINUTES + 80, alerts)],
    }
    suite = {"rule_files": [str(ALERTS)], "evaluation_interval": "5m", "tests": [test]}
    file = tmp_path / "test.yml"
    file.write_text(yaml.safe_dump(suite))
    promtool = program("promtool", "Prometheus (Debian: prometheus)")
    done = subprocess.run([promtool, "test", "rules", file], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_alert_has_a_case():
    assert {rule["alert"] for rule in RULES} == {name for case in CASES for name in case[3]}


def test_every_alert_says_what_to_do():
    for rule in RULES:
        assert rule["annotations"]["action"], rule["alert"]
