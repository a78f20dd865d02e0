"""Confluent's own serializers and deserializers, for events given as JSON would hold them."""

import functools
import json
import math

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf.message_factory import GetMessageClass

from spasc.events.formats.descriptors import compile_sources
from spasc.events.formats.registry import Source
from spasc.events.formats.schemas import read_schema

FORMATS = ("json-schema", "avro", "protobuf")
NAMES = {
    "features": "FeatureEvent",
    "labels": "LabelEvent",
    "predictions": "Prediction",
    "drift": "Drift",
}
# Left to itself, a serializer first asks for its topic's subject, which only new registries know.
BY_TOPIC = {"subject.name.strategy.type": "TOPIC"}


@functools.cache
def _own_file():
    return compile_sources([Source("", read_schema("events.proto"))])


def message_class(kind):
    return GetMessageClass(_own_file().message_types_by_name[NAMES[kind]])


def serializer(url, format, kind, topic=None):
    client = SchemaRegistryClient({"url": url})
    context = SerializationContext(topic or f"{format}-{kind}", MessageField.VALUE)
    if format == "json-schema":
        write = JSONSerializer(read_schema(f"{kind}.schema.json"), client, conf=BY_TOPIC)
        return lambda event: write(event, context)
    if format == "avro":
        write = AvroSerializer(client, read_schema(f"{kind}.avsc"), conf=BY_TOPIC)
        return lambda event: write(_without_nulls(event), context)
    write = ProtobufSerializer(message_class(kind), client, BY_TOPIC)
    return lambda event: write(to_message(kind, event), context)


def deserializer(url, format, kind, topic=None):
    """Gives what the JSON output would hold."""
    if format == "json":
        return json.loads
    client = SchemaRegistryClient({"url": url})
    context = SerializationContext(topic or f"{format}-{kind}", MessageField.VALUE)
    if format == "protobuf":
        read = ProtobufDeserializer(message_class(kind), BY_TOPIC)
        return lambda value: _from_message(read(value, context))
    if format == "avro":
        read = AvroDeserializer(client, conf=BY_TOPIC)
    else:
        read = JSONDeserializer(None, schema_registry_client=client, conf=BY_TOPIC)
    return lambda value: {
        name: field
        for name, field in read(value, context).items()
        if field is not None or name != "probabilities"
    }


def _without_nulls(event):
    if not isinstance(array := event.get("features"), list):
        return event
    return event | {"features": [math.nan if x is None else x for x in array]}


def to_message(kind, event):
    fields = _without_nulls(event) | {
        name: str(event[name]) for name in ("stream_id", "event_id") if name in event
    }
    if (label := event.get("label")) is not None:
        fields["label"] = {{str: "text", int: "integer", bool: "boolean"}[type(label)]: label}
    if isinstance(event.get("features"), dict):
        kinds = {str: "category", bool: "boolean"}
        fields["named_features"] = {
            name: {} if value is None else {kinds.get(type(value), "number"): value}
            for name, value in fields.pop("features").items()
        }
    return message_class(kind)(**fields)


def _from_message(message):
    fields = {field.name: getattr(message, field.name) for field in message.DESCRIPTOR.fields}
    if "label" in fields:
        choice = message.label.WhichOneof("value")
        fields["label"] = choice and getattr(message.label, choice)
        fields["confidence"] = message.confidence if message.HasField("confidence") else None
        if probabilities := dict(fields.pop("probabilities")):
            fields["probabilities"] = probabilities
    return fields
