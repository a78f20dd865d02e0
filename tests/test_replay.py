import collections
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from spasc import Classifier
from spasc.offline import population, reading
from spasc.offline.backtest import Backtest
from spasc.offline.options import ReplayOptions
from spasc.offline.source import Source
from tests.support.files import TIMED, UNTIMED, replay, sample_rows, spasc, write_csv

ROWS = sample_rows(500)
FEATURES = ("size", "city", "count", "new", "gap")
quick = settings(
    max_examples=12,
    deadline=None,
    derandomize=True,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


@pytest.fixture
def path(tmp_path):
    return write_csv(tmp_path / "rows.csv", ROWS)


def revealed(share, seed):
    chosen = np.random.default_rng(seed).random(len(ROWS)) < share
    return [row for row in range(len(ROWS)) if chosen[row] and ROWS[row]["label"]]


def moment(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def one_by_one(steps, **options):
    """Steps are (place in the order, whether it is the label, row, time)."""
    classifier, made = Classifier(**options), []
    for _, is_label, number, time in sorted(steps):
        row = ROWS[number]
        if is_label:
            classifier.learn(row["user"], number, row["label"], time=time)
        else:
            features = {name: row[name] for name in FEATURES}
            one = classifier.predict(row["user"], number, features, time=time)
            made.append((one.label, one.confidence, one.concept))
    return made


def parsed(result):
    assert result.status == 0, result.messages
    return [
        (row["prediction"] or None, float(row["confidence"] or 0) or None, int(row["concept"]))
        for row in result.rows
    ]


@quick
@given(st.floats(0.1, 1), st.integers(0, 600), st.integers(0, 9), st.integers(1024, 50_000))
def test_labels_are_revealed_as_the_manual_says(path, monkeypatch, share, delay, seed, block):
    monkeypatch.setattr(reading, "BLOCK_BYTES", block)
    result = replay(path, *UNTIMED, "--label-share", share, "--label-delay", delay, "--seed", seed)
    steps = [(row, False, row, None) for row in range(len(ROWS))]
    steps += [(row + delay, True, row, None) for row in revealed(share, seed)]
    assert parsed(result) == one_by_one(steps)
    assert result.summary["labels"] == len(revealed(share, seed))


@quick
@given(st.sampled_from([None, "ham"]), st.integers(1, 80), st.integers(1024, 50_000))
def test_time_columns_order_the_labels_and_end_their_waits(path, monkeypatch, default, wait, block):
    monkeypatch.setattr(reading, "BLOCK_BYTES", block)
    flags = ["--default-label", default] if default else []
    result = replay(path, *TIMED, "--label-wait", f"{wait}h", "--label-share", 0.7, *flags)
    times = {name: [moment(row[name]) for row in ROWS] for name in ("time", "known")}
    steps = [(time, False, row, time) for row, time in enumerate(times["time"])]
    steps += [(times["known"][row], True, row, times["known"][row]) for row in revealed(0.7, 0)]
    wait = timedelta(hours=wait)
    assert parsed(result) == one_by_one(steps, label_wait=wait, default_label=default)
    late = [times["known"][row] - times["time"][row] > wait for row in revealed(0.7, 0)]
    assert result.summary["late_share"] == pytest.approx(np.mean(late))


def test_the_summary_agrees_with_the_predictions(path, monkeypatch):
    monkeypatch.setattr(reading, "BLOCK_BYTES", 4096)
    result = replay(path, *UNTIMED, "--label-share", 0.5, "--label-delay", 7)
    right, seen = collections.defaultdict(list), collections.defaultdict(list)
    for number, (row, made) in enumerate(zip(ROWS, result.rows, strict=True)):
        labels = seen[row["user"]]
        if row["label"]:
            right["all"].append(made["prediction"] == row["label"])
            right[row["label"]].append(right["all"][-1])
            right["last_label"].append(labels[-1:] == [row["label"]])
            leaders = [
                (labels[: at + 1].count(label), -at, label) for at, label in enumerate(labels)
            ]
            right["majority"].append(max(leaders, default=[None])[-1] == row["label"])
        if number - 7 in revealed(0.5, 0):
            seen[ROWS[number - 7]["user"]].append(ROWS[number - 7]["label"])
    mean, summary = {key: np.mean(values) for key, values in right.items()}, result.summary
    assert (summary["events"], summary["streams"]) == (500, 3)
    pairs = zip(ROWS, result.rows, strict=True)
    assert summary["unpredicted"] == sum(
        not made["prediction"] for row, made in pairs if row["label"]
    )
    assert summary["accuracy"] == mean["all"] > mean["majority"] + 0.1
    assert summary["baselines"] == {name: mean[name] for name in ("majority", "last_label")}
    assert summary["classes"]["spam"]["recall"] == mean["spam"]
    assert summary["balanced_accuracy"] == pytest.approx((mean["spam"] + mean["ham"]) / 2)
    assert (
        f"{summary['accuracy']:.2%}"
        in spasc("replay", path, *UNTIMED, "--label-share", 0.5, "--label-delay", 7)[1]
    )


def test_the_curve_agrees_with_the_probabilities(path, monkeypatch):
    monkeypatch.setattr(reading, "BLOCK_BYTES", 1024)
    result = replay(path, *UNTIMED, "--probabilities", "--positive-label", "spam")
    pairs = [(made, row["label"]) for row, made in zip(ROWS, result.rows, strict=True)]
    scores = np.array([float(made["probability_spam"] or 0) for made, label in pairs if label])
    positive = np.array([label == "spam" for _, label in pairs if label])
    precisions = [positive[scores >= score].mean() for score in scores[positive]]
    assert result.summary["positive"]["average_precision"] == pytest.approx(np.mean(precisions))
    assert result.summary["positive"]["mean_probability"] == pytest.approx(scores.mean())
    for made in filter(lambda made: made["prediction"], result.rows):
        total = float(made["probability_spam"]) + float(made["probability_ham"])
        assert total == pytest.approx(1, abs=1e-4)


def test_drifts_are_reported_at_their_rows_and_drawn(tmp_path):
    points = np.random.default_rng(0).normal(size=(3000, 2))
    rows = [
        {"x": x, "y": y, "label": int((x > y) == (row // 1000 == 1))}
        for row, (x, y) in enumerate(points)
    ]
    plot = tmp_path / "plot.png"
    result = replay(write_csv(tmp_path / "rows.csv", rows), "--plot", plot, "--positive-label", 1)
    drifts = [(drift["row"] // 250, drift["kind"]) for drift in result.summary["drift_events"]]
    assert drifts == [(4, "new"), (8, "recurring")]
    assert result.summary["pool_size"] == 2
    assert plot.read_bytes().startswith(b"\x89PNG")


def test_text_is_learnt(tmp_path):
    texts = {"spam": "WIN money, \0now\n«Выигрыш»", "ham": 'Lunch "today"?'}
    labels = np.random.default_rng(0).choice(list(texts), 200)
    rows = [{"mail": f"{texts[label]} {row}", "label": label} for row, label in enumerate(labels)]
    result = replay(write_csv(tmp_path / "mail.csv", rows), "--text-column", "mail")
    assert result.summary["accuracy"] > 0.9


def test_labels_stay_text_in_the_file_the_terminal_and_the_plot(tmp_path):
    labels = ["=1+1", "@a", "-1", '\x1b[31m"a",\nb', r"$\nothing$"]
    rows = [{"user": label, "x": 1, "label": label} for label in labels * 2]
    path = write_csv(tmp_path / "rows.csv", rows)
    made = [row["prediction"] for row in replay(path, "--stream-column", "user").rows[5:]]
    assert made == ["'=1+1", "'@a", *labels[2:]]
    status, output, _ = spasc(
        "replay", path, "--stream-column", "user", "--plot", tmp_path / "p.svg"
    )
    assert status == 0 and "\x1b" not in output and r'\x1b[31m"a",\nb' in output


def test_what_the_worker_would_refuse_is_counted(tmp_path):
    rows = [{"x": row, "label": row} for row in range(260)]
    result = replay(write_csv(tmp_path / "rows.csv", rows))
    assert (result.summary["refused"], len(result.rows)) == (4, 260)
    assert "data row 257 was refused: the stream is at the limit of 256 classes" in result.messages


@pytest.mark.parametrize("default", [None, "ham"])
def test_the_journal_does_not_grow_with_the_file(default, tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "BLOCK_BYTES", 4096)
    options = ReplayOptions(
        time_column="time", label_delay=20, ignore_columns=("known",), default_label=default
    )
    source = Source(write_csv(tmp_path / "rows.csv", sample_rows(5000)), options)
    backtest = Backtest(source, options.engine(), None)
    largest = max(backtest.shard.journal.tail.size for _ in backtest.results())
    assert largest < backtest.shard.position / 10


@pytest.mark.parametrize("sample_bytes", [1 << 28, 1 << 16])
def test_a_prior_serves_new_users_from_their_first_event(sample_bytes, tmp_path, monkeypatch):
    monkeypatch.setattr(population, "SAMPLE_BYTES", sample_bytes)
    prior, newcomers = tmp_path / "mail.prior", sample_rows(200, users=150, seed=1)
    history = write_csv(tmp_path / "history.csv", sample_rows(2000, users=50))
    assert replay(history, *UNTIMED, "--save-prior", prior).status == 0
    path = write_csv(tmp_path / "new.csv", newcomers)
    helped, alone = replay(path, *UNTIMED, "--prior", prior), replay(path, *UNTIMED)
    first = {name: newcomers[0][name] for name in FEATURES}
    assert Classifier(prior=prior).predict("ada", 1, first).confidence == parsed(helped)[0][1]
    assert all(row["prediction"] for row in helped.rows)
    assert helped.summary["accuracy"] > 0.8 > 0.4 > alone.summary["accuracy"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--predictions", "{path}"], "would be overwritten"),
        (["--predictions", "{path}/out.csv"], "there is no folder"),
        (["--plot", "{path}.txt"], "must end in"),
        (["--positive-label", "Spam"], "No row has the label 'Spam'"),
        (["--default-label", "ham"], "needs --time-column"),
        (["--label-time-column", "known"], "needs --time-column"),
        (["--label-share", "0", "--save-prior", "{path}.prior"], "No label"),
        (["--prior", "{path}"], "prior"),
        (["--as-array"], "'city' holds words"),
    ],
)
def test_a_wrong_call_names_the_cause(flags, cause, path):
    before = path.read_bytes()
    status, _, messages = spasc("replay", path, *UNTIMED, *(f.format(path=path) for f in flags))
    assert status == 2 and cause in messages
    assert path.read_bytes() == before
