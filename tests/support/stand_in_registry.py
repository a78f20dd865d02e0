"""As much of Confluent's registry API as its serializers and the worker use, and its failures."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


class StandInRegistry(ThreadingHTTPServer):
    """It checks no schema. While `failure` is a status and a body, that is its only answer."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.schemas, self.subjects = [], {}
        self.failure, self.read_only, self.requests = None, False, []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def add(self, subject, schema):
        """Return the header of the schema's values."""
        if schema not in self.schemas:
            self.schemas.append(schema)
        if schema not in (versions := self.subjects.setdefault(subject, [])):
            versions.append(schema)
        return (self.schemas.index(schema) + 1).to_bytes(5)

    def answer(self, path, posted):
        match path:
            case ["schemas", "ids", number] if 0 < int(number) <= len(self.schemas):
                return 200, self.schemas[int(number) - 1]
            case ["subjects", subject] if posted in self.subjects.get(subject, []):
                return 200, self._version(subject, posted)
            case ["subjects", _, "versions"] if self.read_only:
                return 403, {"error_code": 40301, "message": "User is denied operation Write"}
            case ["subjects", subject, "versions"]:
                self.add(subject, posted)
                return 200, self._version(subject, posted)
            case ["subjects", subject, "versions", version] if subject in self.subjects:
                return 200, self._version(subject, self.subjects[subject][int(version) - 1])
        return 404, {"error_code": 40403, "message": "Schema not found"}

    def _version(self, subject, schema):
        number, version = self.schemas.index(schema) + 1, self.subjects[subject].index(schema) + 1
        return schema | {"subject": subject, "id": number, "version": version}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.headers)
        posted = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        path = list(map(unquote, urlsplit(self.path).path.strip("/").split("/")))
        status, body = self.server.failure or self.server.answer(path, posted)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass
