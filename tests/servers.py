"""Real servers on loopback, as context managers. A test whose server is not installed is skipped."""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
import urllib.parse
import urllib.request
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(predicate, timeout_s=60, what=None):
    """The first true value of `predicate()`. An OSError, such as a refused connection, means "not yet"."""
    deadline = time.monotonic() + timeout_s
    while True:
        try:
            if last := predicate():
                return last
        except OSError as error:
            last = error
        if time.monotonic() > deadline:
            pytest.fail(f"waited {timeout_s} s for {what or predicate}; last result: {last!r}")
        time.sleep(0.05)


def get(url, data=None, headers=None):
    """The reply's text. With `data`, a POST. An error status raises `urllib.error.HTTPError`."""
    with _DIRECT.open(urllib.request.Request(url, data, headers or {}), timeout=30) as reply:
        return reply.read().decode()


def program(*names):
    """The path of the first of these programs that is installed."""
    for name in names:
        if path := shutil.which(name) or shutil.which(name, path="/usr/sbin:/sbin"):
            return path
    pytest.skip(f"{names[0]} is not installed")


@contextlib.contextmanager
def process(argv, log, **options):
    """A running `Popen` whose output is appended to the file `log`. On exit: SIGTERM, then SIGKILL."""
    with Path(log).open("ab") as output:
        options = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output} | options
        child = subprocess.Popen([str(word) for word in argv], **options)
    try:
        yield child
    finally:
        child.terminate()
        try:
            child.wait(15)
        except subprocess.TimeoutExpired:
            child.kill()
            child.wait()


@dataclass
class Server:
    """`directory` holds its configuration, its data and `output.log`, and is removed on exit."""

    port: int
    directory: Path
    process: subprocess.Popen | None = None

    @property
    def address(self):
        return f"127.0.0.1:{self.port}"

    @property
    def url(self):
        return f"http://{self.address}"

    def query(self, promql):
        """The `result` list of an instant query, from Prometheus or VictoriaMetrics."""
        form = urllib.parse.urlencode({"query": promql}).encode()
        return json.loads(get(f"{self.url}/api/v1/query", form))["data"]["result"]

    def write(self, name, text):
        (self.directory / name).write_text(text)
        return self.directory / name


@contextlib.contextmanager
def _place(port):
    with tempfile.TemporaryDirectory(prefix="monitord-test-") as directory:
        yield Server(port or free_port(), Path(directory))


@contextlib.contextmanager
def _serving(server, argv, ready_path):
    """Without a `ready_path` it only connects, which leaves no line in an access log."""
    log = server.directory / "output.log"

    def ready():
        assert server.process.poll() is None, f"{argv[0]} ended:\n{log.read_text()}"
        if ready_path:
            get(server.url + ready_path)
        else:
            socket.create_connection(("127.0.0.1", server.port)).close()
        return True

    with process(argv, log) as server.process:
        wait_for(ready, what=argv[0])
        yield server


@contextlib.contextmanager
def nginx(locations='location / { return 200 "ok"; }', log_format=None, port=None):
    """Logs to `directory / "access.log"`, in the combined format unless `log_format` gives nginx's words."""
    binary = program("nginx")
    with _place(port) as server:
        temporary = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        config = f"""
            daemon off; master_process off; pid nginx.pid; error_log stderr;
            events {{ worker_connections 1024; }}
            http {{
                {" ".join(f"{kind}_temp_path {kind};" for kind in temporary)}
                {f"log_format custom {log_format};" if log_format else ""}
                access_log access.log {"custom" if log_format else "combined"};
                server {{ listen {server.address}; {locations} }}
            }}"""
        argv = [binary, "-p", server.directory, "-c", server.write("nginx.conf", config)]
        with _serving(server, argv, None):
            yield server


def reopen_logs(server):
    """What logrotate does to nginx after it has renamed the log."""
    os.kill(server.process.pid, signal.SIGUSR1)


@contextlib.contextmanager
def caddy(upstream):
    """A proxy for the address `upstream`. It logs to `directory / "access.log"`, in its default format."""
    binary = program("caddy")
    with _place(None) as server:
        proxy = {"handler": "reverse_proxy", "upstreams": [{"dial": upstream}]}
        site = {"listen": [server.address], "automatic_https": {"disable": True}, "logs": {}}
        writer = {"output": "file", "filename": str(server.directory / "access.log")}
        config = {
            "admin": {"disabled": True, "config": {"persist": False}},
            "storage": {"module": "file_system", "root": str(server.directory)},
            "logging": {"logs": {"default": {"writer": writer}}},
            "apps": {"http": {"servers": {"site": site | {"routes": [{"handle": [proxy]}]}}}},
        }
        argv = [binary, "run", "--config", server.write("caddy.json", json.dumps(config))]
        with _serving(server, argv, None):
            yield server


@contextlib.contextmanager
def haproxy(upstream):
    """A proxy for the address `upstream`. It logs to `directory / "output.log"`, with `option httplog`."""
    binary = program("haproxy")
    with _place(None) as server:
        config = f"""
            global
                maxconn 64
                log stdout local0
            listen site
                bind {server.address}
                mode http
                log global
                option httplog
                option dontlognull
                retries 0
                timeout connect 30s
                timeout client 30s
                timeout server 30s
                server app {upstream}\n"""
        with _serving(server, [binary, "-db", "-f", server.write("haproxy.cfg", config)], None):
            yield server


def _history_lines(history, stamp):
    """`history` maps a series, as in `load{instance="a"}`, to (Unix times, values). NaN is left out."""
    for series, (times, values) in sorted(history.items(), key=lambda item: item[0].partition("{")[0]):
        for when, value in zip(times, values, strict=True):
            if value == value:
                yield f"{series} {float(value)!r} {stamp(float(when))}\n"


@contextlib.contextmanager
def prometheus(config=None, history=None, flags=(), port=None):
    """`config` is prometheus.yml as a dict. `history`, `{series: (times, values)}`, is loaded beforehand."""
    binary = program("prometheus")
    with _place(port) as server:
        data = server.directory / "data"
        if history:
            text = "".join(_history_lines(history, lambda when: f"{when:.3f}")) + "# EOF\n"
            # promtool reads its input once for each block, so long blocks load many times faster.
            load = ["tsdb", "create-blocks-from", "--max-block-duration=8760h", "openmetrics"]
            argv = [program("promtool"), *load, server.write("history.txt", text), data]
            subprocess.run(argv, check=True, stdout=subprocess.DEVNULL)
        argv = [
            binary,
            f"--config.file={server.write('prometheus.yml', json.dumps(config or {}))}",
            f"--web.listen-address={server.address}",
            f"--storage.tsdb.path={data}",
            "--storage.tsdb.retention.time=10y",
            *flags,
        ]
        with _serving(server, argv, "/-/ready"):
            yield server


@contextlib.contextmanager
def victoria_metrics(history=None, flags=(), port=None):
    """`history` is as for `prometheus`, and can be queried on entry."""
    binary = program("victoria-metrics", "victoria-metrics-prod")
    with _place(port) as server:
        argv = [binary, f"-httpListenAddr={server.address}", f"-storageDataPath={server.directory / 'data'}"]
        with _serving(server, [*argv, "-retentionPeriod=120", "-memory.allowedPercent=5", *flags], "/health"):
            if history:
                lines = list(_history_lines(history, lambda when: round(when * 1000)))
                get(f"{server.url}/api/v1/import/prometheus", "".join(lines).encode())

                def all_stored():
                    get(f"{server.url}/internal/force_flush")
                    everything = urllib.parse.urlencode({"match[]": '{__name__!=""}', "start": 1})
                    rows = get(f"{server.url}/api/v1/export?{everything}").splitlines()
                    return sum(len(json.loads(row)["values"]) for row in rows) >= len(lines)

                wait_for(all_stored)
            yield server


@contextlib.contextmanager
def alertmanager(webhook_url=None, config=None, port=None):
    """Unless `config` says otherwise, every alert and its resolution go to `webhook_url` within a second."""
    binary = program("prometheus-alertmanager", "alertmanager")
    hooks = [{"url": webhook_url, "send_resolved": True}] if webhook_url else []
    config = config or {
        "route": {"receiver": "hook", "group_by": ["..."], "group_wait": "0s", "group_interval": "1s"},
        "receivers": [{"name": "hook", "webhook_configs": hooks}],
    }
    with _place(port) as server:
        argv = [
            binary,
            f"--config.file={server.write('alertmanager.yml', json.dumps(config))}",
            f"--web.listen-address={server.address}",
            f"--storage.path={server.directory / 'data'}",
            "--cluster.listen-address=",
        ]
        with _serving(server, argv, "/-/ready"):
            yield server


@contextlib.contextmanager
def node_exporter(collectors=("cpu", "meminfo", "loadavg", "netdev", "diskstats", "stat"), port=None):
    """With `collectors=None`, its default set."""
    binary = program("prometheus-node-exporter", "node_exporter")
    chosen = ["--collector.disable-defaults", *(f"--collector.{name}" for name in collectors or ())]
    with _place(port) as server:
        argv = [binary, f"--web.listen-address={server.address}", *(chosen if collectors else [])]
        with _serving(server, argv, "/metrics"):
            yield server


@contextlib.contextmanager
def blackbox_exporter():
    """It has one module, `http`, which sets no timeout of its own."""
    binary = program("prometheus-blackbox-exporter", "blackbox_exporter")
    with _place(None) as server:
        config = server.write("blackbox.yml", json.dumps({"modules": {"http": {"prober": "http"}}}))
        argv = [binary, f"--config.file={config}", f"--web.listen-address={server.address}"]
        with _serving(server, argv, "/metrics"):
            yield server


@dataclass
class Request:
    method: str
    path: str
    headers: dict  # names in lower case
    body: bytes


@dataclass
class WebService:
    """Set a field and the next reply changes. It also serves as a webhook: see `requests`."""

    port: int = 0
    delay_s: float = 0.0
    status: int = 200
    body: object = "ok"  # text, bytes, an iterator of bytes, or a function of the Request that gives one
    headers: dict = field(default_factory=lambda: {"Content-Type": "text/plain; version=0.0.4"})
    requests: list = field(default_factory=list)
    address = Server.address
    url = Server.url


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def answer(self):
        service = self.server.service
        headers = {name.lower(): value for name, value in self.headers.items()}
        sent = self.rfile.read(int(headers.get("content-length", 0)))
        request = Request(self.command, self.path, headers, sent)
        service.requests.append(request)
        self.server.closing.wait(service.delay_s)
        body = service.body(request) if callable(service.body) else service.body
        body = body.encode() if isinstance(body, str) else body
        length = {"Content-Length": len(body)} if isinstance(body, bytes) else {}
        with contextlib.suppress(ConnectionError):
            self.send_response(service.status)
            for name, value in (length | service.headers).items():
                self.send_header(name, value)
            self.end_headers()
            for chunk in [body] if length else body:
                if self.server.closing.is_set() or self.command == "HEAD":
                    break
                self.wfile.write(chunk)

    do_GET = do_HEAD = do_POST = do_PUT = answer

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def web_service(tls=None, **fields):
    """A `WebService` in threads of this process. `tls` is a server-side `ssl.SSLContext`."""
    service = WebService(**fields)
    with ThreadingHTTPServer(("127.0.0.1", service.port), _Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.service, server.closing, service.port = service, threading.Event(), server.server_port
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield service
        finally:
            server.closing.set()
            server.shutdown()
