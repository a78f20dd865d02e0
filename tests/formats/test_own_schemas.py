"""Users' own Avro and Protobuf schemas, and values that do not fit them."""

import json
import random
import uuid
from datetime import UTC, datetime
from decimal import Decimal
from io import BytesIO

import pytest
from fastavro import schemaless_writer
from google.protobuf.message_factory import GetMessageClass

from spasc.events.formats.descriptors import compile_sources
from spasc.events.formats.registry import Source
from spasc.events.messages import FeatureEvent
from tests.formats.reading import read_rows, reader, refusal
from tests.formats.serializers import FORMATS, serializer
from tests.formats.test_schemas import mixed_events


def record(name, **fields):
    fields = [{"name": field, "type": kind} for field, kind in fields.items()]
    return {"type": "record", "name": name, "namespace": "shop", "fields": fields}


def avro(schema, value):
    stream = BytesIO()
    schemaless_writer(stream, schema, value)
    return stream.getvalue()


def refers_to(name):
    return {"references": [{"name": name, "subject": name, "version": 1}]}


MONEY = {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}


def test_avro_with_references_and_logical_types(registry):
    user = record("User", id={"type": "string", "logicalType": "uuid"})
    tier = {"type": "enum", "name": "Tier", "symbols": ["GOLD", "TIN"]}
    time = {"type": "long", "logicalType": "timestamp-millis"}

    def order(buyer):
        return record("Order", buyer=buyer, seller="shop.User", at=time, price=MONEY, tier=tier)

    registry.add("shop.User", {"schema": json.dumps(user)})
    header = registry.add("s", {"schema": json.dumps(order("shop.User"))} | refers_to("shop.User"))
    who, at = {"id": uuid.UUID(int=1)}, datetime.fromtimestamp(5, UTC)
    value = {"buyer": who, "seller": who, "at": at, "price": Decimal("-12.50"), "tier": "TIN"}
    field = {"stream_id": "buyer.id", "event_id": "at", "features": "price,tier"}
    assert reader(registry, field=field)(header + avro(order(user), value)) == FeatureEvent(
        str(who["id"]), 5000, features={"price": -12.5, "tier": "TIN"}
    )


USER = 'syntax = "proto3"; package shop; message User { int64 id = 1; string town = 2; }'
ORDER = """
syntax = "proto3";
package shop;
import "shop/user.proto";
import "google/protobuf/struct.proto";
import "google/protobuf/wrappers.proto";
message Other {}
message Log {
  message Order {
    enum Tier { TIN = 0; GOLD = 1; }
    User user = 1;
    fixed32 number = 2;
    Tier tier = 3;
    google.protobuf.DoubleValue price = 4;
    optional int32 age = 5;
    map<int32, float> items = 6;
    google.protobuf.Struct extra = 7;
    repeated double vector = 8;
    Order previous = 9;
    bytes blob = 10;
  }
}
"""
ORDER_INDEXES = bytes([4, 2, 0])


@pytest.fixture(scope="module")
def order_class():
    file = compile_sources([Source("shop/user.proto", USER), Source("", ORDER)])
    return GetMessageClass(file.message_types_by_name["Log"].nested_types[0])


def add_order_schema(registry):
    registry.add("shop/user.proto", {"schemaType": "PROTOBUF", "schema": USER})
    schema = {"schemaType": "PROTOBUF", "schema": ORDER} | refers_to("shop/user.proto")
    return registry.add("orders", schema)


FULL = {
    "user": {"id": 7, "town": "Oslo"},
    "tier": "GOLD",
    "price": {"value": 0},
    "age": 0,
    "items": {42: 2},
    "extra": {"os": "linux", "cores": 2, "gone": None},
    "vector": [1, 2],
    "previous": {"previous": {"age": 5}},
}
LISTED = "user.town,tier,price,age,extra.os,previous.previous.age"


@pytest.mark.parametrize(
    ("field", "message", "expected"),
    [
        ({"features": LISTED}, FULL, ["Oslo", "GOLD", 0, 0, "linux", 5]),
        ({"features": LISTED}, {"user": {"id": 7}}, [None, "TIN", None, None, None, None]),
        ({"features": "extra"}, FULL, {"features": {"os": "linux", "cores": 2, "gone": None}}),
        (
            {"features": "vector", "sparse": "items"},
            FULL,
            {"features": [1, 2], "sparse": {"42": 2}},
        ),
        ({"label": "tier", "text": "user.town"}, FULL, {"label": "GOLD", "text": "Oslo"}),
    ],
)
def test_protobuf_as_text_with_imports(registry, order_class, field, message, expected):
    if isinstance(expected, list):
        pairs = zip(LISTED.split(","), expected, strict=True)
        expected = {"features": {name: value for name, value in pairs if value is not None}}
    decode = reader(registry, field={"stream_id": "user.id", "event_id": "number"} | field)
    value = add_order_schema(registry) + ORDER_INDEXES + order_class(**message).SerializeToString()
    assert decode(value) == FeatureEvent(7, 0, **expected)


def test_bad_protobuf_is_refused_with_its_cause(registry, order_class):
    header = add_order_schema(registry)
    decode = reader(registry, field={"features": "previous", "text": "blob"})
    deep = b""
    for _ in range(3000):
        deep = b"\x4a" + bytes([len(deep) & 0x7F | 0x80, len(deep) >> 7]) + deep
    for value, cause in [
        (b"", "does not say which"),
        (b"\x02\x01", "does not say which"),
        (b"\xfe" * 500, "does not say which"),
        (b"\x02\x08", "no such message"),
        (ORDER_INDEXES + b"\x0a\x7f", "not Protobuf"),
        (ORDER_INDEXES + deep, "not Protobuf"),
        (ORDER_INDEXES + order_class(blob=b"x").SerializeToString(), "got `bytes` - at `$.blob`"),
    ]:
        assert cause in refusal(decode, header + value)


def test_a_protobuf_value_keeps_nothing_of_those_before_it(registry, order_class):
    header = add_order_schema(registry) + ORDER_INDEXES
    field = {"stream_id": "user.id", "event_id": "number", "features": LISTED, "sparse": "items"}
    full = order_class(**FULL).SerializeToString()
    bare = order_class(user={"id": 8}).SerializeToString()
    decode = reader(registry, field=field)
    for _ in range(100):
        assert decode(header + full).sparse == {"42": 2}
        assert "not Protobuf" in refusal(decode, header + full + b"\x0a\x7f")
        assert decode(header + bare) == FeatureEvent(8, 0, features={"tier": "TIN"}, sparse={})


def long(number):
    return avro("long", number)


def array(items):
    return {"type": "array", "items": items}


@pytest.mark.parametrize(
    ("kind", "value", "cause"),
    [
        (array("null"), long(2**60), "take no bytes"),
        (array(record("Hollow", a="null")), long(2**60), "take no bytes"),
        (array({"type": "fixed", "name": "No", "size": 0}), long(2**60), "cannot be used"),
        (["null", "shop.Event"], b"\x02" * 500_000 + b"\0", "shop.Event contains itself"),
        (array("float"), long(2**60) + b"1234", "not Avro"),
        ({"type": "map", "values": "null"}, long(2**60), "not Avro"),
        ("string", long(2**60), "not Avro"),
        ("string", b"\x02\xff", "not Avro"),
        ("long", b"\xff" * 900_000, "not Avro"),
        ("long", b"\0\0", "bytes after"),
        (MONEY, avro("bytes", b"\x7f" * 900_000), "not Avro"),
        ("shop.Unknown", b"", "schema cannot be used"),
        ("bytes", b"\x02a", "wrong_type"),
    ],
    ids=lambda part: str(part)[:30],
)
def test_avro_that_would_take_for_ever_or_is_broken_is_refused(registry, kind, value, cause):
    header = registry.add("s", {"schema": json.dumps(record("Event", features=kind))})
    assert cause in refusal(reader(registry), header + value)


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"schema": "{"}, "Avro schema cannot be used"),
        ({"schemaType": "PROTOBUF", "schema": "message {"}, "Expected message name"),
        ({"schemaType": "PROTOBUF", "schema": 'import "x.proto";'}, "x.proto"),
        ({"schemaType": "PROTOBUF", "schema": "AAAA"}, "Protobuf schema cannot be used"),
        ({"schemaType": "XML", "schema": "<a/>"}, "type is XML"),
        ({"schema": '"int"'} | refers_to("gone"), "or one that it refers to"),
    ],
)
def test_a_schema_that_cannot_be_used_refuses_its_values(registry, schema, cause):
    assert cause in refusal(reader(registry), registry.add("s", schema) + b"\0")


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    "field", [{}, {"features": "sparse.up,sparse.down,text", "sparse": ""}], ids=len
)
def test_damaged_values_are_read_or_refused_and_spare_their_neighbours(registry, format, field):
    write, rng = serializer(registry.url, format, "features"), random.Random(0)
    good = [write(event) for event, _ in mixed_events(8) if not field or "features" not in event]
    values = []
    for _ in range(5000):
        value = bytearray(rng.choice(good))
        for _ in range(rng.randint(1, 3)):
            at = rng.randint(5, len(value))
            value[at : at + rng.choice([0, 1, 1, 4, 99])] = rng.randbytes(rng.choice([0, 1, 1, 9]))
        values += [bytes(value), good[0]]
    _, refused = read_rows(reader(registry, field=field), values)
    assert 1000 < len(refused) < 5000
    assert all(index % 2 == 0 and why.detail for index, why in refused.items())
