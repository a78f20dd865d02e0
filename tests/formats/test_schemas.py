"""The files in schemas/ agree with what is read and written."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import jsonschema
import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spasc.engine.options import EngineOptions
from spasc.events.formats.codecs import encoder
from spasc.events.formats.options import FormatOptions
from spasc.events.formats.schemas import read_schema
from spasc.events.messages import Drift, Prediction
from tests.formats.reading import EVENTS, answers, read_rows, reader, refusal
from tests.formats.serializers import FORMATS, deserializer, message_class, serializer

ROOT = Path(__file__).parents[2]
KINDS = EVENTS | {"predictions": Prediction, "drift": Drift}


def validator(kind):
    schema = json.loads(read_schema(f"{kind}.schema.json"))
    jsonschema.Draft7Validator.check_schema(schema)
    return jsonschema.Draft7Validator(schema)


@pytest.mark.parametrize("kind", KINDS)
def test_every_schema_has_the_events_fields(kind):
    names = list(KINDS[kind].__struct_fields__)
    assert list(validator(kind).schema["properties"]) == names
    assert [field["name"] for field in json.loads(read_schema(f"{kind}.avsc"))["fields"]] == names
    in_protobuf = message_class(kind).DESCRIPTOR.fields_by_name
    assert [name for name in in_protobuf if name != "named_features"] == names


# JSON Schema counts characters where we count bytes, and takes 1.0 for an integer.
SCALARS = st.sampled_from([None, True, 0, -17, 0.5, "", "a", "é", "x" * 256, "x" * 257])
NUMBERS = st.sampled_from([None, 0, 2.5, 3e38, -3.5e38])
NAMES = st.sampled_from(["a", "b", ""])
ANYTHING = SCALARS | st.lists(SCALARS, max_size=2) | st.dictionaries(NAMES, SCALARS)
GOOD = {"stream_id": "ada", "event_id": 1, "label": "spam", "features": [0.5]}


@pytest.mark.parametrize("kind", EVENTS)
@settings(max_examples=500, derandomize=True, deadline=None)
@given(
    changes=st.dictionaries(
        st.sampled_from([*EVENTS["features"].__struct_fields__, "unknown"]),
        ANYTHING | st.lists(NUMBERS) | st.dictionaries(NAMES, NUMBERS),
        max_size=2,
    ),
    dropped=st.sets(st.sampled_from(list(GOOD)), max_size=1),
)
def test_the_decoder_takes_exactly_what_the_json_schema_allows(kind, changes, dropped):
    event = {name: value for name, value in GOOD.items() if name not in dropped} | changes
    _, refused = read_rows(reader(kind=kind), [json.dumps(event).encode()], kind, key=b"ada")
    assert validator(kind).is_valid(event) == (not refused)


def mixed_events(count=300):
    rng = np.random.default_rng(0)
    for number in range(count):
        x, y = rng.normal(size=2).round(4).tolist()
        inputs = [
            {"features": [x, None, y]},
            {"features": {"x": x, "big": y > 0, "colour": "rød" if x > 0 else "blue", "no": None}},
            {"sparse": {"up" if x > 0 else "down": abs(y) + 1}},
            {"text": "ja 是" if x > 0 else "nein", "features": [y, x, 0]},
        ][number % 4]
        ids = {"stream_id": f"s{number % 4}", "event_id": number if number % 3 else f"e{number}"}
        label = [["spam", "ham"], [0, -7], [False, True], ["", 3]][number % 4][x > 0]
        yield ids | inputs, ids | {"label": label}


@pytest.mark.parametrize("format", FORMATS)
def test_the_same_events_give_the_same_predictions(registry, format):
    def predictions(write):
        batches = []
        for kind, events in zip(EVENTS, zip(*mixed_events(), strict=True), strict=True):
            values = list(map(write(kind), events))
            batch, refused = read_rows(reader(registry, kind), values, kind)
            assert not refused
            batches.append(batch)
        made = answers(EngineOptions(learner="spasc", window=10, probabilities=True), *batches)
        return list(map(repr, made.labels)), made.probabilities

    expected = predictions(lambda kind: msgspec.json.encode)
    assert len(set(expected[0])) == 9
    assert predictions(lambda kind: serializer(registry.url, format, kind)) == expected


@pytest.mark.parametrize("format", FORMATS[1:])
def test_an_array_takes_four_bytes_a_number(registry, format):
    write = serializer(registry.url, format, "features")
    assert len(write(GOOD | {"features": [0.1] * 1000})) < 4040
    assert "non_finite" in refusal(reader(registry), write(GOOD | {"features": [float("inf")]}))


OUTPUTS = {
    "predictions": [
        Prediction("ada", "m-1", None, None, 0, "spasc"),
        Prediction("é", "17", "spam", 0.93, 2, "spasc", {"spam": 0.93, "3": 0.07}),
        *(Prediction("a", "b", label, 0.0, 0, "g") for label in (0, False, True, "", -(2**63))),
    ],
    "drift": [Drift("ada", "m-90", kind, 0, 2, "spasc") for kind in ("new", "recurring")],
}


@pytest.mark.parametrize("kind", OUTPUTS)
@pytest.mark.parametrize("format", ["json", *FORMATS])
def test_outputs_are_read_by_confluents_deserializers(registry, format, kind):
    options = FormatOptions(schema_registry=registry.url, output_format=format)
    values = encoder(options, KINDS[kind], f"{format}-{kind}")(OUTPUTS[kind])
    found = list(map(deserializer(registry.url, format, kind), values))
    expected = msgspec.to_builtins(OUTPUTS[kind])
    assert json.dumps(found, sort_keys=True) == json.dumps(expected, sort_keys=True)
    assert all(map(validator(kind).is_valid, found))


@pytest.mark.parametrize(("format", "small"), [("avro", 17), ("protobuf", "17")])
def test_an_integer_that_a_format_cannot_hold_is_written_as_text(registry, format, small):
    options = FormatOptions(schema_registry=registry.url, output_format=format)
    write = encoder(options, Prediction, f"{format}-predictions")
    (value,) = write([Prediction(17, 2**63, 2**64 - 1, 0.5, 0, "spasc")])
    found = deserializer(registry.url, format, "predictions")(value)
    assert list(found.values())[:3] == [small, str(2**63), str(2**64 - 1)]


def test_a_wheel_holds_the_schemas(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    script = "from spasc.events.formats import schemas as s\n"
    script += "print(s.__file__, s.read_schema('drift.avsc'))"
    run = [sys.executable, "-c", script]
    printed = subprocess.check_output(run, cwd=tmp_path / "site", text=True)
    assert printed.startswith(str(tmp_path))
    assert "DriftKind" in printed
