"""Serves /metrics, /healthz and /readyz. It only ever reads."""

import math
import socket
import threading
import time
from dataclasses import dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest

from spasc.errors import SpascError
from spasc.monitoring.metrics import Metrics

STUCK_SECONDS = 60
_CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


@dataclass
class Health:
    last_turn: float = math.inf  # until the loop starts, which may be after compiling
    ready: bool = False

    @property
    def alive(self) -> bool:
        return time.monotonic() - self.last_turn < STUCK_SECONDS


class MetricsServer(ThreadingHTTPServer):
    def __init__(self, host: str, port: int, metrics: Metrics, health: Health) -> None:
        self.registry, self.health = CollectorRegistry(), health
        self.registry.register(metrics)
        ProcessCollector(registry=self.registry)
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            super().__init__((host, port), _Handler)
        except OSError as error:
            raise SpascError(
                f"Cannot serve metrics on {host}:{port}: {error.strerror}. "
                "Give each worker on a host its own --metrics-port."
            ) from None
        threading.Thread(target=self.serve_forever, name="metrics", daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, *_: object) -> None:
        """A scraper that hangs up is no concern of ours."""


class _Handler(BaseHTTPRequestHandler):
    server: MetricsServer
    timeout = 10

    def do_GET(self) -> None:
        health, path = self.server.health, self.path.partition("?")[0]
        checks = {"/healthz": health.alive, "/readyz": health.alive and health.ready}
        if path == "/metrics":
            status, body = HTTPStatus.OK, generate_latest(self.server.registry)
        elif path in checks:
            status = HTTPStatus.OK if checks[path] else HTTPStatus.SERVICE_UNAVAILABLE
            body = f"{status.phrase}\n".encode()
        else:
            status, body = HTTPStatus.NOT_FOUND, b"Try /metrics, /healthz or /readyz.\n"
        self.send_response(status)
        self.send_header("Content-Type", _CONTENT_TYPE)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass
