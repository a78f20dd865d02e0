import json
from datetime import timedelta

from spasc.events import rows
from tests.support.engine import Driver, decode, event, label


def one_sided():
    return Driver(default_label="fine", label_wait=timedelta(milliseconds=100))


def test_events_are_learnt_in_their_own_order_once_their_streams_time_has_passed():
    driver = one_sided()
    driver.feed(event("a", 1, time=0), event("a", 2, time=10), label("a", 2, "fraud", time=20))
    driver.feed(event("other", 1, time=500), event("a", 3, time=100))
    assert driver.stream("a").labels == 0
    driver.feed(event("a", 4, time=111))
    assert list(driver.stream("a").classes.items()) == [("fine", 1), ("fraud", 1)]
    assert driver.outcomes == {"assumed": 1, "wrong": 1}
    assert driver.shard.core.tally.scored == 2


def test_the_wait_also_ends_by_the_clock():
    driver = one_sided()
    driver.feed(event("a", 1), event("a", 2, label="fraud"), event("a", 3))
    driver.expire()
    assert driver.stream("a").classes == {"fine": 2, "fraud": 1}
    assert driver.shard.core.ledger.pending_events == 0


def test_a_timestamp_from_the_future_loses_no_label_and_holds_up_no_event():
    driver = one_sided()
    driver.feed(event("a", 1, time=0), event("a", 2, time=10**12), event("a", 3, time=5))
    driver.feed(label("a", 1, "fraud", time=50))
    assert driver.stream("a").classes["fraud"] == 1
    driver.feed(event("a", 4, time=200))
    assert driver.outcomes["assumed"] == 3


def test_a_held_label_can_be_corrected_and_survives_a_repeat_of_its_event():
    driver = one_sided()
    driver.feed(
        event("a", 1), label("a", 1, "spam"), label("a", 1, "fraud"), event("a", 1, time=90)
    )
    driver.feed(event("a", 2, time=150), label("a", 1, "late", time=160))
    driver.expire()
    assert driver.stream("a").classes == {"fraud": 1, "late": 1, "fine": 1}


def test_one_event_may_end_more_waits_than_a_batch_has_room_for():
    driver, wide = one_sided(), [0.5] * 2000
    driver.feed(*(event("a", number, wide) for number in range(2500)))
    batch, _ = decode(rows.EVENT, [json.dumps(event("a", "later", wide)).encode()], [1000])
    assert driver.shard.process(batch.addresses()).done == 0
    assert 0 < driver.outcomes["assumed"] < 2500
    assert driver.feed(event("a", "later", wide, time=1000))["label"] == "fine"
    assert driver.outcomes == {"assumed": 2500}


def test_a_held_label_that_finds_the_classes_full_is_counted_and_harms_nothing():
    driver = one_sided()
    driver.feed(*(event("a", number, label=number) for number in range(257)))
    driver.feed(event("a", "next", time=101), label("a", 256, 0, time=50))
    assert (driver.outcomes["skipped"], driver.stream("a").labels) == (1, 256)
    driver.feed(label("a", "next", 0, time=102))
    driver.expire()
    assert driver.stream("a").classes[0] == 2
