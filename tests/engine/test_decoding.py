import json

import numpy as np
import pytest

from spasc.events import rows
from tests.support.engine import Driver, decode, event


def refusal_of(value, kind=rows.EVENT, key=None):
    raw = json.dumps(value).encode() if isinstance(value, dict) else value
    good = b'{"stream_id":"a","event_id":1,"label":1,"features":[1]}'
    batch, refusals = decode(kind, [good, raw, good], keys=[None, key, None])
    assert [bool(address) for address in batch.addresses()] == [True, 1 not in refusals, True]
    return refusals.get(1)


@pytest.mark.parametrize(
    ("value", "reason", "cause"),
    [
        (b"", "malformed", "truncated"),
        (b"\xff\xfe", "malformed", "malformed"),
        (b'{"stream_id":"\xff","event_id":1,"features":[]}', "malformed", "UTF-8"),
        (b'{"x":' + b"[" * 100_000, "malformed", ""),
        (b"[1]", "wrong_type", "object"),
        (event("a", 1.5), "wrong_type", "event_id"),
        (event(True, 1), "wrong_type", "stream_id"),
        (event("a", 1, ["1"]), "wrong_type", "features[0]"),
        (event("a", 1, {"x": [1]}), "wrong_type", "features"),
        (event("a", 1, sparse={"x": "y"}), "wrong_type", "sparse"),
        (event("a", 1, label=0.5), "wrong_type", "label"),
        (event("a", 1, [float("nan")]), "non_finite", "null"),
        (event("a", 1, {"x": float("-inf")}), "non_finite", "null"),
        (event("a", 1, [3.5e38]), "non_finite", "32-bit"),
        (event("a", 1, [10**400]), "non_finite", "32-bit"),
        (event("a", 1, sparse={"x": -1e39}), "non_finite", "32-bit"),
        (b'{"stream_id":"a","event_id":1,"features":[1e999]}', "non_finite", "32-bit"),
        (None, "tombstone", "no value"),
        (event(None, 1), "missing_id", "stream_id"),
        (event("", 1), "missing_id", "stream_id"),
        (event("a", None), "missing_id", "event_id"),
        (event("a", 1, None), "missing_field", "features"),
        (event("é" * 129, 1), "limit", "256 bytes"),
        (event("a", 1, label="x" * 257), "limit", "256 bytes"),
        (event("a", 2**64), "limit", "64 bits"),
        (event("a", 1, [0] * 65_537), "limit", "65,536"),
        (event("a", 1, text=" ".join(map(str, range(65_535)))), "limit", "65,536"),
        (event("a", 1, text="x" * 2**20), "limit", "1 MiB"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_event_is_refused_with_its_cause(value, reason, cause):
    refusal = refusal_of(value)
    assert refusal.reason == reason
    assert cause in refusal.detail


@pytest.mark.parametrize(
    "value",
    [
        event("é" * 128, 0, [0] * 65_536),
        event(0, -1, [None, 3.4e38, 1e-60], unknown={"deep": [1]}),
        event("a", 1, {}),
        event("a", 1, None, text=""),
        event("a", 1, {"on": True, "kind": "", "gap": None}, sparse={"x": 0}, text="a\0b"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_an_event_at_the_limits_is_taken(value):
    assert refusal_of(value) is None


def test_a_label_needs_its_label():
    assert refusal_of({"stream_id": "a", "event_id": 1}, rows.LABEL).reason == "missing_field"


def test_the_key_stands_in_for_the_stream_id_but_the_field_decides():
    values = [json.dumps(event(stream, 1)).encode() for stream in (None, "field", 0)]
    batch, _ = decode(rows.EVENT, values, keys=[b"key"] * 3)
    assert Driver().shard.process(batch.addresses()).predictions.keys == [b"key", b"field", b"0"]
    assert "UTF-8" in refusal_of(event(None, 1), key=b"\xff").detail


def terms(text):
    driver = Driver()
    driver.feed(event("a", 1, None, text=text))
    step = driver.shard.core.step
    return dict(zip(step.terms.tolist(), step.counts.tolist(), strict=True))


@pytest.mark.parametrize(
    ("text", "counts"),
    [
        ("Free, FREE free-money!", [3, 1, 1]),
        ("Привет, ПРИВЕТ мир", [2, 1]),
        ("Straße STRASSE café cafe\u0301", [2, 2]),
        ("नमस्ते दुनिया। नमस्ते", [2, 1]),
        ("مرحبا، مرحبا", [2]),
        ("世界。世界", [2, 2, 2]),
        ("win🎉win", [2, 1]),
    ],
)
def test_text_in_any_script_is_counted_by_its_words(text, counts):
    assert list(terms(text).values()) == counts


def test_words_hash_the_same_in_every_process_and_release():
    assert list(terms("spam 世")) == [1081291774, 3619851766]


def test_a_sparse_zero_is_absent_and_a_missing_number_is_not_zero():
    driver = Driver()
    driver.feed(event("a", 1, {"x": 2, "y": 3}), event("a", 2, {"y": 0}, sparse={"p": 0, "q": 4}))
    step = driver.shard.core.step
    np.testing.assert_array_equal(step.values, [np.nan, 0])
    assert step.counts.tolist() == [4]
