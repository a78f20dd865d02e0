from datetime import timedelta

import pytest

from tests.support.engine import Driver, event, label

HOUR = 3_600_000


def test_a_stream_has_no_label_until_it_has_had_one_and_no_confidence_until_two():
    driver = Driver()
    assert driver.feed(event("a", 1))["label"] is None
    one_class = driver.feed(label("a", 1, "spam"), event("a", 2))
    assert (one_class["label"], one_class["confidence"]) == ("spam", None)
    assert 0.5 <= driver.feed(label("a", 2, "ham"), event("a", 3))["confidence"] <= 1


@pytest.mark.parametrize(
    "value", ["spam", "17", 17, -3, 2**64 - 1, -(2**63), True, False, "", "é\n"]
)
def test_a_label_comes_back_in_the_type_in_which_it_was_first_sent(value):
    driver = Driver()
    as_text = str(value).lower() if isinstance(value, int) else value
    said = driver.feed(event("a", 1, label=value), event("a", 2, label=as_text), event("a", 3))
    assert (said["label"], type(said["label"])) == (value, type(value))
    assert driver.stream("a").classes == {value: 2}


def test_an_integer_id_and_its_text_are_the_same_id():
    driver = Driver()
    said = driver.feed(event(17, -5), label("17", "-5", "spam"), event("17", "x"))
    assert (said["stream_id"], said["label"]) == ("17", "spam")
    assert (driver.predictions[0]["stream_id"], driver.predictions[0]["event_id"]) == (17, -5)


def test_a_label_that_comes_first_is_learnt_after_its_event_is_predicted():
    driver = Driver()
    assert driver.feed(label("a", 1, "spam"), event("a", 1))["label"] is None
    assert driver.feed(event("a", 2))["label"] == "spam"
    assert driver.shard.core.ledger.waiting_labels == 0


@pytest.mark.parametrize("labels_first", [False, True])
def test_a_repeat_is_dropped_and_a_correction_is_learnt_but_not_scored(labels_first):
    driver, labels = Driver(), [label("a", 1, value) for value in ("x", "x", "y", "y")]
    driver.feed(*labels, event("a", 1)) if labels_first else driver.feed(event("a", 1), *labels)
    assert driver.outcomes == {"wrong": 1, "duplicate": 2, "corrected": 1}
    assert list(driver.stream("a").classes) == ["x", "y"]
    assert driver.shard.core.tally.scored == 1


def test_a_label_is_scored_against_the_prediction_that_was_published():
    driver = Driver()
    driver.feed(event("a", 1), event("a", 2, label="spam"), event("a", 3))
    driver.feed(label("a", 1, "spam"), label("a", 3, "spam"))
    assert driver.outcomes == {"wrong": 2, "correct": 1}


def test_a_repeated_event_is_predicted_again_and_a_label_joins_the_newest():
    driver = Driver()
    driver.feed(event("a", 1), event("a", 2, label="spam"), event("a", 1), label("a", 1, "spam"))
    assert [made["label"] for made in driver.predictions] == [None, None, "spam"]
    assert driver.outcomes == {"wrong": 1, "correct": 1}


@pytest.mark.parametrize("labels_first", [False, True])
@pytest.mark.parametrize(
    ("gap", "joins"), [(HOUR, True), (-HOUR, True), (HOUR + 1, False), (-HOUR - 1, False)]
)
def test_timestamps_must_be_within_the_wait(gap, joins, labels_first):
    driver = Driver(label_wait=timedelta(hours=1))
    pair = [event("a", 1, time=5 * HOUR), label("a", 1, "spam", time=5 * HOUR + gap)]
    driver.feed(*(reversed(pair) if labels_first else pair))
    driver.expire()
    assert driver.outcomes == ({"wrong": 1} if joins else {"unmatched": 1})
    assert [refusal.reason for refusal in driver.refused] == ([] if joins else ["unmatched"])


def test_nothing_is_left_of_what_has_expired():
    driver = Driver()
    driver.feed(*(event("a", number) for number in range(500)), label("b", 1, "spam"))
    assert driver.shard.core.ledger.pending_events == 500
    driver.expire()
    assert driver.stream("b") is None
    driver.feed(label("a", 7, "spam"))
    assert driver.stream("a").labels == driver.shard.core.ledger.pending_events == 0
    assert driver.shard.core.ledger.events.generations == []


def test_the_width_is_free_until_a_label_is_learnt():
    driver = Driver()
    driver.feed(event("a", 1, [1, 2, 3]), event("a", 2, [1]), label("a", 1, "spam"))
    driver.feed(event("a", 3, [1, 2, 3]), event("a", 4, [1]), label("a", 2, "ham"))
    assert [made["event_id"] for made in driver.predictions] == [1, 2, 3]
    assert [refusal.reason for refusal in driver.refused] == ["wrong_width"] * 2
    assert driver.stream("a").classes == {"spam": 1}


def test_the_257th_class_is_refused_and_its_event_is_still_predicted():
    driver = Driver()
    driver.feed(
        *(event("a", number, label=number) for number in range(257)), event("a", "x", label=5)
    )
    assert len(driver.predictions) == 258
    assert [refusal.detail for refusal in driver.refused] == [
        "the stream is at the limit of 256 classes"
    ]
    assert driver.stream("a").labels == 257


def test_a_stream_at_its_state_limit_is_refused_labels_and_still_predicted():
    driver, wide = Driver(learner="spasc", window=1000), [0.5] * 65_536
    for number in range(270):
        driver.feed(event("a", number, wide, label=number % 2))
    assert {refusal.detail for refusal in driver.refused} == {
        "the stream is at the limit of 64 MiB of state"
    }
    assert len(driver.predictions) == 270


def test_names_may_come_in_any_order_and_null_is_the_same_as_absent():
    def run(reorder):
        driver = Driver()
        for number in range(200):
            features = {"size": number % 7, "kind": "ab"[number % 2], "new": number % 3 == 0}
            driver.feed(event("a", number, reorder(features), label=number % 7 > 3))
        return driver.predictions

    assert run(dict) == run(lambda features: {"unknown": None} | dict(reversed(features.items())))


def test_ever_new_names_and_categories_do_not_widen_a_stream_without_end():
    driver = Driver()
    driver.feed(*(event("a", n, {f"name-{n}": 1, "id": f"value-{n}"}) for n in range(6000)))
    assert len(driver.predictions) == 6000
    assert len(driver.shard.core.step.values) == 4096 + 128
