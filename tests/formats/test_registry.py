import base64
import subprocess
import sys
import time

import pytest

from spasc.errors import SpascError, UnavailableError, UsageError
from spasc.events.formats.codecs import decoder, encoder
from spasc.events.formats.options import FormatOptions
from spasc.events.messages import FeatureEvent, Prediction
from spasc.secret import Secret
from tests.formats.reading import read_rows, reader, refusal
from tests.formats.serializers import FORMATS, serializer
from tests.support.stand_in_registry import StandInRegistry

EVENT = {"stream_id": "ada", "event_id": "1", "text": "hello"}


def avro_output(registry):
    options = FormatOptions(schema_registry=registry.url, output_format="avro")
    return encoder(options, Prediction, "predictions")


@pytest.mark.parametrize(
    "failure",
    [
        (500, {"error_code": 50001, "message": "Error in the backend data store"}),
        (401, {"error_code": 401, "message": "Unauthorized"}),
        (429, b""),
        (404, b"<html>No such page</html>"),
        (404, {"error_code": 404, "message": "HTTP 404 Not Found"}),
        (200, b"<html>Please log in</html>"),
        (200, {}),
    ],
    ids=str,
)
def test_a_failing_registry_is_waited_for(registry, failure):
    value, decode = serializer(registry.url, "avro", "features")(EVENT), reader(registry)
    registry.failure = failure
    with pytest.raises(UnavailableError, match="Cannot use the schema registry"):
        read_rows(decode, [value])
    with pytest.raises(UnavailableError):
        avro_output(registry)
    registry.failure = None
    assert decode(value) == FeatureEvent(**EVENT)


def test_known_schemas_and_plain_json_need_no_registry():
    with StandInRegistry() as registry:
        values = [serializer(registry.url, format, "features")(EVENT) for format in FORMATS]
        decode = reader(registry)
        read_rows(decode, values)
    values.append(b'{"stream_id": "ada", "event_id": "1", "text": "hello"}')
    assert [decode(value).text for value in values] == ["hello"] * 4
    with pytest.raises(UnavailableError, match="refused"):
        decode(b"\0\0\0\0\x09")


def test_an_unknown_schema_is_asked_for_once_and_again_later(registry):
    decode = reader(registry)
    _, refused = read_rows(decode, [b"\0\0\0\0\x01x"] * 100 + [b"\0\xff\0\0\0", b"\0\0\0\0\0"])
    assert len(refused) == 102
    assert "the registry lacks schema 1" in refused[0].detail
    assert len(registry.requests) <= 2
    value = serializer(registry.url, "avro", "features")(EVENT)
    time.sleep(1.05)
    assert refusal(decode, value) is None


def test_output_needs_the_right_to_write_only_if_its_schema_is_new(registry):
    registry.read_only = True
    with pytest.raises(SpascError, match=r"predictions-value.*denied") as refused:
        avro_output(registry)
    assert not isinstance(refused.value, UnavailableError)
    registry.read_only = False
    avro_output(registry)
    registry.read_only = True
    assert avro_output(registry)([Prediction("a", 1, None, None, 0, "g")])[0][:5] == b"\0\0\0\0\1"


@pytest.mark.parametrize("way", ["auth", "url", "property"])
def test_a_password_is_sent_and_never_shown(registry, way):
    login = f"ada:hunter-{way}"
    settings = {
        "auth": {"schema_registry_auth": Secret(login)},
        "url": {"schema_registry": registry.url.replace("//", f"//{login}@")},
        "property": {"registry_property": {"basic.auth.user.info": login, "timeout": "9"}},
    }
    options = FormatOptions(**{"schema_registry": registry.url} | settings[way])
    registry.failure = 401, {"error_code": 401, "message": f"{login} is unknown"}
    with pytest.raises(UnavailableError, match="is unknown") as failure:
        decoder(options, FeatureEvent)(b"\0\0\0\0\1")
    assert (
        registry.requests[0]["Authorization"]
        == f"Basic {base64.b64encode(login.encode()).decode()}"
    )
    assert "hunter" not in f"{failure.value} {options}"


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"schema_registry": "registry:8081"}, "Invalid url"),
        ({"registry_property": {"no.such": "1"}}, "no.such"),
        ({"registry_property": {"timeout": "long"}}, "long"),
        ({"registry_property": {"ssl.ca.location": "absent.pem"}}, "No such file"),
    ],
)
def test_wrong_settings_are_explained(registry, settings, cause):
    with pytest.raises(UsageError, match=cause):
        decoder(FormatOptions(**{"schema_registry": registry.url} | settings), FeatureEvent)


def test_a_missing_extra_stops_the_worker_and_makes_no_dead_letter(registry, monkeypatch):
    value = serializer(registry.url, "avro", "features")(EVENT)
    monkeypatch.delitem(sys.modules, "spasc.events.formats.avro", raising=False)
    monkeypatch.setitem(sys.modules, "fastavro", None)
    with pytest.raises(UsageError, match=r"pip install 'spasc-worker\[avro\]'"):
        read_rows(reader(registry), [value])


def test_json_imports_no_extra():
    script = "import sys, spasc.events.formats.codecs; print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert not modules & {"fastavro", "google.protobuf", "confluent_kafka.schema_registry"}
