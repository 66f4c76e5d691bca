"""A proxy in front of a query API that fails as a test tells it to."""

import contextlib
import json
import threading
import time
import urllib.error
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

from tests.servers import get


def refusal(status, reason, **headers):
    body = json.dumps({"status": "error", "error": reason})
    return status, body, {name.replace("_", "-"): value for name, value in headers.items()}


@dataclass
class Range:
    """A range query that came in."""

    form: dict
    at: float = field(default_factory=time.monotonic)
    status: int = 0

    def __post_init__(self):
        self.query, self.start, self.end = (
            self.form["query"],
            float(self.form["start"]),
            float(self.form["end"]),
        )


@dataclass
class Gateway:
    upstream: str
    fault: object  # From a Range to (status, body, headers), or to None to let it through.
    url: str = ""
    ranges: list = field(default_factory=list)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        gateway, sent = self.server.gateway, self.rfile.read(int(self.headers["Content-Length"]))
        asked = Range(dict(parse_qsl(sent.decode()))) if self.path.endswith("_range") else None
        try:
            reply = (asked and gateway.fault(asked)) or (200, get(gateway.upstream + self.path, sent), {})
        except urllib.error.HTTPError as error:
            with error:
                reply = error.code, error.read().decode(), {}
        status, body, headers = reply
        if asked:
            asked.status = status
            gateway.ranges.append(asked)
        with contextlib.suppress(ConnectionError):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def gateway(upstream, fault=lambda asked: None):
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.gateway = Gateway(upstream.url, fault, f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.gateway
        finally:
            server.shutdown()
