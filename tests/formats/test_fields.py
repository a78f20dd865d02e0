import json

import pytest

from spasc.errors import UsageError
from spasc.events.messages import FeatureEvent, LabelEvent
from tests.formats.reading import reader, refusal

ORDER = {
    "id": 17,
    "user": {"id": "ada", "age": 36, "vip": True},
    "cart": {"vector": [1, None], "counts": {"tea": 2}},
    "mail": {"subject": "Hello", "body": "World"},
    "a.b": 5,
    "größe x": "XL",
    "label": {"not": "ours"},
}
IDS = {"stream_id": "user.id", "event_id": "id", "label": ""}


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        ({"features": "cart.vector"}, {"features": [1, None]}),
        ({"features": "cart.counts"}, {"features": {"tea": 2}}),
        ({"sparse": "cart.counts", "text": "mail.body"}, {"sparse": {"tea": 2}, "text": "World"}),
        ({"text": "mail.subject, mail.absent, mail.body"}, {"text": "Hello\nWorld"}),
        ({"features": "user.age,"}, {"features": {"user.age": 36}}),
        (
            {"features": r"user.vip,a\.b,größe x,no.such.name"},
            {"features": {"user.vip": True, "a.b": 5, "größe x": "XL"}},
        ),
        ({"features": "id,user.id"}, {"features": {"id": 17, "user.id": "ada"}}),
        ({"label": "user.vip"}, {"label": True}),
    ],
)
def test_fields_are_read_from_their_paths(field, expected):
    event = reader(field=IDS | field)(json.dumps(ORDER).encode())
    assert event == FeatureEvent("ada", 17, **expected)


def test_the_labels_topic_may_differ():
    decode = reader(
        kind="labels",
        field={"stream.id": "user", "event_id": "id", "features": "x,y"},
        labels_field={"event_id": "about.id", "label": "verdict"},
    )
    value = b'{"user": 7, "id": "own", "about": {"id": "m-1"}, "verdict": false}'
    assert decode(value) == LabelEvent(7, "m-1", False)


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ({"user": None, "id": 1, "text": "a"}, "missing_id: stream_id"),
        ({"user": "ada", "id": 1, "text": "a"}, "got `str` - at `$.user`"),
        ({"user": {"id": 1.5}, "id": 1, "text": "a"}, "got `float` - at `$.user.id`"),
        ({"user": {"id": "ada"}, "id": 1}, "missing_field"),
    ],
)
def test_a_refusal_gives_the_users_own_path(value, cause):
    assert cause in refusal(reader(field=IDS), json.dumps(value).encode())


def test_an_event_with_none_of_the_listed_features_is_refused():
    decode = reader(field=IDS | {"features": "amout,contry"})
    assert "missing_field" in refusal(decode, json.dumps(ORDER).encode())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"field": {"user": "id"}}, "'user' is none of the names: stream_id"),
        ({"kind": "labels", "labels_field": {"text": "a"}}, "--labels-field takes"),
        ({"field": {"stream_id": "a,b"}}, "takes one path"),
        ({"field": {"stream_id": "a..b"}}, "a name in it is empty"),
        ({"field": {"stream_id": 'a"b'}}, "has a quote"),
        ({"field": {"stream_id": "a", "event_id": "a.b"}}, "Two fields are read from a.b"),
        ({"field": {"stream_id": "a.b", "event_id": "a"}}, "Two fields are read from a"),
        ({"field": {"label": "text"}}, "Two fields are read from text"),
        ({"field": {"features": "sparse,b"}}, "Two fields are read from sparse"),
        ({"output_format": "avro"}, "needs --schema-registry"),
    ],
)
def test_wrong_settings_are_explained(options, cause):
    with pytest.raises(UsageError, match=cause):
        reader(**options)
