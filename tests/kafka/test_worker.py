import json

from tests.support.engine import event, label
from tests.support.worker import headers, wait_for


def test_each_event_is_predicted_at_once_and_labels_are_learnt(pipeline):
    worker = pipeline.start("--watch-streams", "ada").wait_until_ready()
    pipeline.send("features", [event("ada", "m-1")])
    assert pipeline.events("predictions", 1) == [
        {
            "stream_id": "ada",
            "event_id": "m-1",
            "label": None,
            "confidence": None,
            "concept": 0,
            "model": pipeline.group,
        }
    ]
    worker.wait_for_metric("spasc_pending_events", 1)
    pipeline.send("labels", [label("ada", "m-1", "spam")] * 2)
    worker.wait_for_metric("spasc_labels_total", 1, outcome="duplicate")
    pipeline.send("features", [event("ada", 2, label="spam")])
    assert pipeline.events("predictions", 2)[1]["label"] == "spam"
    assert pipeline.read("predictions")[1].key() == b"ada"
    worker.wait_for_metric("spasc_stream_labels", 2, stream="ada")
    assert worker.metric("spasc_predictions_total") == 2
    assert worker.metric("spasc_labels_total", outcome="correct") == 1
    assert worker.metric("spasc_labels_total", outcome="wrong") == 1
    assert round(worker.metric("spasc_accuracy"), 2) == 0.5
    assert worker.metric("spasc_streams") == worker.metric("spasc_pool_size") == 1
    assert worker.metric("spasc_pending_events") == worker.metric("spasc_consumer_lag") == 0
    assert worker.get("/healthz")
    worker.stop()


def test_bad_records_become_dead_letters_and_the_worker_goes_on(pipeline):
    good = event("ada", 0, label="spam")
    bad = {
        "malformed": b'{"stream_id":',
        "wrong_type": json.dumps(event("ada", 1, "many")).encode(),
        "non_finite": json.dumps(event("ada", 2, [1e39, 0])).encode(),
        "wrong_width": json.dumps(event("ada", 3, [1, 2, 3])).encode(),
        "tombstone": None,
        "missing_id": b'{"features":[1,2]}',
        "limit": json.dumps(event("ada", 4, text="x" * 990_000, label="y" * 257)).encode(),
    }
    pipeline.send("features", [good, *((b"ada", value) for value in bad.values()), event("ada", 5)])
    worker = pipeline.start()
    assert [made["event_id"] for made in pipeline.events("predictions", 2)] == [0, 5]
    letters = {headers(record)["reason"]: record for record in pipeline.read("dead-letters")}
    assert letters.keys() == bad.keys()
    for offset, (reason, value) in enumerate(bad.items(), 1):
        found = headers(letters[reason])
        assert (found["topic"], found["offset"]) == (pipeline.topics["features"], str(offset))
        assert letters[reason].key() == b"ada"
        assert letters[reason].value() == (value[:900_000] if value else None)
        assert ("truncated" in found) == (reason == "limit")
        worker.wait_for_metric("spasc_dead_letters_total", 1, reason=reason)
    assert (
        "3 features, but its stream has learnt with 2" in headers(letters["wrong_width"])["detail"]
    )


def test_a_label_with_no_event_is_a_dead_letter_after_its_wait_and_a_restart(pipeline):
    orphan = label("ada", "never", "spam")
    pipeline.send("labels", [orphan, label("ada", "later", "ham")])
    worker = pipeline.start()
    worker.wait_for_metric("spasc_waiting_labels", 2)
    pipeline.send("features", [event("ada", "later"), event("ada", "unlabelled")])
    worker.wait_for_metric("spasc_waiting_labels", 1)
    worker.stop()
    worker = pipeline.start("--label-wait", "1s", disk="empty")
    assert pipeline.events("dead-letters", 1) == [orphan]
    assert headers(pipeline.read("dead-letters")[0])["reason"] == "unmatched"
    worker.wait_for_metric("spasc_labels_total", 1, outcome="unmatched")
    wait_for(lambda: worker.metric("spasc_pending_events") == 0)
