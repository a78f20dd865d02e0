import json
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from confluent_kafka import murmur2

from spasc.state.priors import write_prior
from tests.support.engine import (
    Driver,
    by_event,
    drifting_records,
    event,
    is_label,
    label,
    undisturbed,
)
from tests.support.worker import spasc, wait_for

ESCAPE = "ada\x1b[2J"


def test_inspect_shows_a_stream_and_forget_erases_it_for_good(pipeline):
    records = [event(ESCAPE, 1, label="sp\x1bam"), event(ESCAPE, 2), event("bob", 1, label=7)]
    pipeline.send_all([*records, label(ESCAPE, 3, "early")])
    worker = pipeline.start()
    worker.wait_for_metric("spasc_waiting_labels", 1, 180)
    worker.wait_for_metric("spasc_predictions_total", 3)
    shown = spasc("inspect", ESCAPE, *pipeline.group_flags).stdout
    assert "Classes   sp\\x1bam (1)" in shown
    assert "\x1b" not in shown

    assert spasc("forget", ESCAPE, *pipeline.group_flags).stdout.startswith("Erased")
    worker.wait_for_metric("spasc_pending_events", 0)
    assert (worker.metric("spasc_streams"), worker.metric("spasc_waiting_labels")) == (1, 0)
    gone = spasc("inspect", ESCAPE, *pipeline.group_flags)
    assert (gone.returncode, "holds no stream" in gone.stderr) == (1, True)
    worker.stop()

    bob = json.loads(spasc("inspect", "bob", "--json", *pipeline.group_flags).stdout)
    assert (bob["events"], bob["classes"]) == (1, [{"label": 7, "labels": 1}])
    pipeline.send("features", [event("bob", "unread", label=7)])
    assert "No worker" in spasc("forget", "bob", *pipeline.group_flags).stdout
    worker = pipeline.start(disk="empty")
    worker.wait_for_metric("spasc_scored_total", 1)
    worker.wait_for_metric("spasc_streams", 0)
    pipeline.send_all(
        [label(ESCAPE, 2, "spam"), event(ESCAPE, 3), event(ESCAPE, 4), event("bob", 2)]
    )
    made = by_event(pipeline.events("predictions", 7))
    assert [made[key][0] for key in [(ESCAPE, 3), (ESCAPE, 4), ("bob", 2)]] == [None] * 3
    worker.wait_for_metric("spasc_waiting_labels", 1)
    assert worker.metric("spasc_scored_total") == 1


def test_forget_covers_records_that_are_still_to_be_forwarded(pipeline):
    elsewhere = {"partition": 1 - murmur2(b"ada", 2)}
    worker = pipeline.start().wait_until_ready()
    pipeline.send("features", [event("bob", 0)])
    worker.wait_for_metric("spasc_predictions_total", 1)
    worker.stop()
    pipeline.send("features", [event("ada", n, label="old") for n in range(20_000)], **elsewhere)
    assert "No worker" in spasc("forget", "ada", *pipeline.group_flags).stdout
    worker = pipeline.start()
    worker.wait_for_metric("spasc_predictions_total", 20_000)
    worker.wait_for_metric("spasc_streams", 1)
    pipeline.send("features", [event("ada", n, label="new") for n in "ab"], **elsewhere)
    made = by_event(pipeline.events("predictions", 20_003))
    assert (made["ada", "a"][0], made["ada", "b"][0]) == (None, "new")


def test_a_prior_answers_from_the_first_event_and_survives_a_takeover(pipeline, tmp_path):
    population, file = Driver(), tmp_path / "prior"
    population.feed(
        *(event("all", n, [n % 2, 1], label="odd" if n % 2 else "even") for n in range(200))
    )
    write_prior(file, population.shard.options, population.shard.pack(b"all"))
    worker = pipeline.start("--probabilities").wait_until_ready()
    pipeline.send("features", [event("old", 0, [1, 1], label="own")])
    worker.wait_for_metric("spasc_predictions_total", 1)
    assert spasc("prior", "set", file, *pipeline.group_flags).stdout.startswith("Every shard")
    worker.stop()

    pipeline.send(
        "features", [event("new", 1, [1, 1]), event("new", 2, [0, 1]), event("old", 3, [1, 1])]
    )
    pipeline.start("--probabilities", disk="empty")
    made = {m["event_id"]: m for m in pipeline.events("predictions", 4)}
    assert [made[number]["label"] for number in range(3)] == [None, "odd", "even"]
    assert made[3]["probabilities"].keys() == {"own", "odd", "even"}
    assert sum(made[3]["probabilities"].values()) == pytest.approx(1, abs=1e-4)

    assert spasc("prior", "clear", *pipeline.group_flags).returncode == 0
    pipeline.send("features", [event("new", 4, [1, 1])])
    assert {m["event_id"]: m["label"] for m in pipeline.events("predictions", 5)}[4] is None


@pytest.mark.parametrize("options", [{}, {"default_label": "no"}], ids=["plain", "default label"])
def test_a_snapshot_and_skipped_labels_undo_a_bad_batch_on_other_shards(
    pipeline, tmp_path, options
):
    records = drifting_records(3, streams=12, events=3000, delay=40)
    good, bad, later = records[:1500], records[1500:2500], records[2500:]
    inverted = [
        r | {"label": {"yes": "no", "no": "yes"}[r["label"]]} if is_label(r) else r for r in bad
    ]
    events = lambda part: sum(not is_label(record) for record in part)  # noqa: E731
    flags = ["--label-wait", "10m", *(["--default-label", "no"] if options else [])]

    pipeline.send_all(good)
    worker = pipeline.start(*flags)
    worker.wait_for_metric("spasc_labels_total", len(good) - events(good), 180)
    worker.wait_for_metric("spasc_predictions_total", events(good))
    saved = spasc("snapshot", file := tmp_path / "snapshot", *pipeline.group_flags)
    assert "Saved 12 streams" in saved.stdout
    assert "has run before" in pipeline.start(*flags, "--from-snapshot", file).failure()
    # An hour on, the first events' wait is over, so that a default label is learnt too.
    later = [record | {"time": record["time"] + 3_600_000 * bool(options)} for record in later]
    pipeline.send_all(inverted + later)

    with pipeline.successor() as again:
        span = f"{bad[0]['time']}..{bad[-1]['time']}"
        again.start(*flags, "--from-snapshot", file, "--skip-labels", span)
        made = by_event(again.events("predictions", 3000 - events(good)))
    never_had_them = good + [record for record in bad if not is_label(record)] + later
    expected = undisturbed(never_had_them, label_wait=timedelta(minutes=10), **options)
    assert len(made) == 3000 - events(good)
    assert made == {key: expected[key] for key in made}


def test_a_snapshot_taken_while_records_are_forwarded_starts_a_group_of_more_shards(
    pipeline, tmp_path
):
    worker, count = pipeline.start().wait_until_ready(), 0
    with ThreadPoolExecutor(1) as background:
        saving = background.submit(
            spasc, "snapshot", file := tmp_path / "snapshot", *pipeline.group_flags
        )
        while not saving.done():
            events = [event(f"s{n % 20}", n, label="x") for n in range(count, count + 20)]
            pipeline.send("features", events, "consistent_random")
            count += 20
    worker.stop()
    with pipeline.successor(shards=3) as again:
        new = again.start(
            "--from-snapshot", file, "--watch-streams", ",".join(f"s{n}" for n in range(20))
        )
        new.wait_for_metric("spasc_stream_events", count, 120)
        wait_for(lambda: new.metric("spasc_consumer_lag") == 0)
        time.sleep(1.5)  # for anything doubled to show
        assert (new.metric("spasc_shards"), new.metric("spasc_stream_labels")) == (3, count)
