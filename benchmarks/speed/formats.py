"""Events as JSON, Avro or Protobuf, by the published schemas and each format's usual library."""

import contextlib
import io
import sys
import threading
from collections.abc import Callable
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

import orjson

SCHEMAS = Path(__file__).parents[2] / "schemas"
REGISTERED = {1: "features.avsc", 2: "labels.avsc", 3: "events.proto"}


class Codec(NamedTuple):
    write: Callable[[dict], bytes]
    read: Callable[[bytes], object]


def codecs(name):
    """One for feature events, and one for labels."""
    match name:
        case "json":
            write = partial(orjson.dumps, option=orjson.OPT_SERIALIZE_NUMPY)
            return Codec(write, orjson.loads), Codec(write, orjson.loads)
        case "avro":
            return _avro(1), _avro(2)
        case "protobuf":
            import grpc

            sys.path.append(str(SCHEMAS))
            events = grpc.protos("events.proto")
            # After the header comes the message's place in its file: first, or [1] as varints.
            features = _protobuf(events.FeatureEvent, _header(3) + b"\0")
            return features, _protobuf(events.LabelEvent, _header(3) + b"\2\2")


def _header(schema_id):
    return b"\0" + schema_id.to_bytes(4)


def _avro(schema_id):
    import fastavro

    schema = fastavro.parse_schema(orjson.loads((SCHEMAS / REGISTERED[schema_id]).read_bytes()))
    header = _header(schema_id)
    start = len(header)

    def write(event):
        body = io.BytesIO()
        fastavro.schemaless_writer(body, schema, _with_lists(event))
        return header + body.getvalue()

    return Codec(write, lambda value: fastavro.schemaless_reader(io.BytesIO(value[start:]), schema))


def _protobuf(message, header):
    start = len(header)

    def write(event):
        label = {"label": {"text": event["label"]}} if "label" in event else {}
        return header + message(**_with_lists(event) | label).SerializeToString()

    return Codec(write, lambda value: message.FromString(value[start:]))


def _with_lists(event):
    return event | {"features": event["features"].tolist()} if "features" in event else event


class _SchemaById(BaseHTTPRequestHandler):
    def do_GET(self):
        file = SCHEMAS / REGISTERED[int(self.path.partition("?")[0].rpartition("/")[2])]
        kind = "PROTOBUF" if file.suffix == ".proto" else "AVRO"
        self.send_response(200)
        self.end_headers()
        self.wfile.write(orjson.dumps({"schemaType": kind, "schema": file.read_text()}))

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def registry():
    """The URL of a stand-in for a schema registry, which a worker asks once for each schema."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _SchemaById) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
