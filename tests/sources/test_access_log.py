import asyncio
import json
import math
import os
import shutil
import threading
import urllib.error

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitord.sources.access_log import follower, source
from monitord.sources.access_log.formats import Format
from monitord.sources.access_log.settings import AccessLogSettings, Fields
from monitord.sources.base import SourceError
from tests import servers
from tests.sources.sampling import opened

nan = math.nan
COMMON = '203.0.113.9 - - [02/Jan/2027:14:00:00 +0000] "GET /a?b=1 HTTP/1.1" 200 512'
COMBINED = COMMON + ' "-" "Mozilla/5.0 (X11) rt=7.000 8.000 Safari/537.360"'


def line(size=512, status=200, latency="0.100"):
    return COMBINED.replace("200 512", f"{status} {size}") + f" {latency}\n"


def append(path, text):
    with path.open("a") as file:
        file.write(text)


@pytest.fixture
def path(tmp_path):
    (tmp_path / "access.log").write_text(line(size=999) * 3)
    return tmp_path / "access.log"


@pytest.fixture
def web(path, clock):
    with opened(AccessLogSettings(path=path), clock) as driver:
        driver.reading()
        yield driver


def totals(web):
    values = web.values()
    return round(values["requests_per_second"] * 10), round(values.get("bytes_per_second", 0) * 10)


JSON = {"format": "json"}
FORMS = {
    "common": (COMMON, {}, nan),
    "combined": (COMBINED, {}, nan),
    "request time": (f"{COMBINED} 0.250", {}, 0.25),
    "common with request time": (f"{COMMON} 0.250", {}, 0.25),
    "crlf": (f"{COMBINED} 0.250\r", {}, 0.25),
    "tab": (f"{COMBINED}\t0.250", {}, 0.25),
    "forwarded for": (f'{COMBINED} "10.100.0.1"', {}, nan),
    "forged forwarded for": (f'{COMBINED} "9.999" 0.250', {}, 0.25),
    "quoted time": (f'{COMBINED} "-" "0.250"', {}, 0.25),
    "named times": (f'{COMBINED} uct="0.001" 0.002 rt=0.250 urt="0.249"', {}, 0.25),
    "request and upstream time": (f"{COMBINED} 0.250 0.249 .", {}, 0.25),
    "ingress-nginx": (f"{COMBINED} 431 0.250 [ns-web-80] [] 10.0.0.4:80 512 0.249 200 ab12", {}, 0.25),
    "msec and gzip ratio": (f'{COMBINED} 1798898400.123 "2.75"', {}, nan),
    "apache microseconds": (f"{COMBINED} 431 250000", {"latency_unit": "us"}, 0.25),
    "whole number without a unit": (f"{COMBINED} 250000", {}, nan),
    "virtual host": (f"example.org:443 {COMBINED} 0.250", {}, 0.25),
    "syslog": (f"Jan  2 14:00:00 web nginx[7]: {COMBINED} 0.250", {}, 0.25),
    "ipv6 and user": (COMBINED.replace("203.0.113.9 - -", '[::1] - ""') + " 0.250", {}, 0.25),
    "escaped quote": (COMBINED.replace("/a?", r"/\" 500 1 \"?") + " 0.250", {}, 0.25),
    "nginx json": ('{"status":"200","body_bytes_sent":"512","request_time":"0.250"}', JSON, 0.25),
    "json with a prefix": ('web[7]: {"status":200,"body_bytes_sent":512,"request_time":"-"}', JSON, nan),
    "caddy": (
        '{"request":{"uri":"/"},"duration":0.25,"size":512,"status":200}',
        JSON | {"fields": Fields(bytes="size", latency="duration")},
        0.25,
    ),
    "nested json": (
        '{"http":{"code":200,"body.bytes":512},"event.duration":250000000}',
        JSON | {"fields": Fields("http.code", "http.body.bytes", "event.duration"), "latency_unit": "ns"},
        0.25,
    ),
    "haproxy": (
        '10.0.1.2:33317 [02/Jan/2027:14:00:00.655] in web/a 10/0/30/69/250 200 512 - - ---- "GET / HTTP/1.1"',
        {"pattern": r"/(?P<latency>\d+) (?P<status>\d{3}) (?P<bytes>\d+) ", "latency_unit": "ms"},
        0.25,
    ),
}


@pytest.mark.parametrize(("text", "keys", "latency_s"), FORMS.values(), ids=FORMS)
def test_the_forms_that_servers_write_are_read(text, keys, latency_s):
    block = f"{text}\nstray\n{text}\n".encode()
    columns = Format(AccessLogSettings(path=None, **keys)).parse(block)
    np.testing.assert_allclose(columns, [[200] * 2, [512] * 2, [latency_s] * 2])


@given(
    st.lists(
        st.binary(max_size=6) | st.sampled_from([b'"', b"] ", b"\\", b'{"status":', b"[", b"}", b"1e999"])
    )
)
def test_no_junk_takes_the_next_line_with_it(pieces):
    for keys, good in [({}, line()), (JSON, '{"status":200,"request_time":0.1}\n')]:
        statuses, _, latencies = Format(AccessLogSettings(path=None, **keys)).parse(
            b"".join(pieces) + b"\n" + good.encode()
        )
        assert (statuses[-1], latencies[-1]) == (200, 0.1)


def test_a_busy_interval_and_an_idle_one(web, path):
    append(
        path,
        line(latency="0.100") * 5
        + line("-", 404, "0.200") * 3
        + line(40, 502, "0.300")
        + line(0, 101, "999.000"),
    )
    busy = {"requests_per_second": 1, "bytes_per_second": 260, "error_ratio": 0.1, "client_error_ratio": 0.3}
    latency = {"latency_p50_seconds": 0.1, "latency_p95_seconds": 0.26, "latency_p99_seconds": 0.292}
    assert web.values() == pytest.approx(busy | latency)
    idle = dict.fromkeys(busy | latency, nan) | {"requests_per_second": 0, "bytes_per_second": 0}
    np.testing.assert_equal(web.values(), idle)


def test_half_a_line_waits_for_its_end(web, path):
    append(path, line(1) + line(20)[:72])
    assert totals(web) == (1, 1)
    append(path, line(20)[72:])
    assert totals(web) == (1, 20)
    assert web.source.counters == {"unreadable_lines": 0}


def test_half_a_line_at_the_start_is_passed_over(path, clock):
    append(path, line()[:72])
    with opened(AccessLogSettings(path=path), clock) as web:
        web.reading()
        append(path, line()[72:] + line(1))
        assert totals(web) == (1, 1) and web.source.counters == {"unreadable_lines": 0}


@given(
    steps=st.lists(
        st.sampled_from(["write", "write", "sample", "rename", "copytruncate", "late"]), max_size=25
    )
)
def test_no_line_is_lost_or_read_twice_through_any_rotation(tmp_path_factory, steps):
    path = tmp_path_factory.mktemp("log") / "access.log"
    path.write_text("old\n")
    reader, written, seen, renamed, rotated = follower.Follower(path), [], [], None, False

    def sample():
        while True:
            block = reader.read()
            seen.extend(block.lines.split())
            if block.is_last:
                return

    def write(target):
        written.append(b"%d" % (len(written) + 100))
        append(target, f"{written[-1].decode()}\n")

    sample()
    for number, step in enumerate(steps):
        if step == "sample" or (rotated and step in ("rename", "copytruncate")):
            sample()
            rotated = False
        if step == "write" or (step == "late" and renamed):
            write(path if step == "write" else renamed)
        elif step == "rename":
            renamed, rotated = path.rename(f"{path}.{number}"), True
            path.touch()
        elif step == "copytruncate":
            write(path)
            sample()  # the copy of a log that was empty at the last look cannot be told
            write(path)
            shutil.copy(path, f"{path}-{number}")
            os.truncate(path, 0)
            renamed, rotated = None, True
    sample()
    reader.close()
    assert sorted(seen) == written


def test_a_log_that_is_truncated_and_outgrows_its_old_size_is_read_from_its_start(web, path):
    path.write_text(line(1) * 9)
    assert totals(web) == (9, 9)


def test_a_hole_left_by_a_writer_that_does_not_append_is_passed_over(web, path):
    path.write_text("\0" * 600_000 + line(1))
    assert totals(web) == (1, 1) and web.source.counters == {"unreadable_lines": 0}


def test_descriptors_stay_flat_over_many_rotations(web, path):
    for number in range(30):
        path.rename(f"{path}.{number}")
        assert totals(web) == (0, 0)
        path.write_text(line(1))
        assert totals(web) == (1, 1)
    held = [file for file in psutil.Process().open_files() if file.path.startswith(str(path))]
    assert len(held) == follower.MAX_FORMER_FILES + 1


def test_unreadable_lines_are_counted_and_a_wrong_format_is_an_error_until_it_ends(web, path):
    append(path, line(1) + "junk\n\n" + "x" * 600_000 + "\n" + line(1))
    assert totals(web) == (2, 2) and web.source.counters == {"unreadable_lines": 2}
    append(path, '{"status": 200}\n' * 10)
    for _ in range(2):
        with pytest.raises(SourceError, match="format: json"):
            web.reading()
    append(path, line(1))
    assert totals(web) == (1, 1)


def test_a_format_that_never_matched_is_an_error_at_the_first_line(web, path):
    append(path, "junk\n")
    with pytest.raises(SourceError, match="unreadable"):
        web.reading()


def test_a_missing_log_is_an_error_until_it_appears(tmp_path, clock):
    with opened(AccessLogSettings(path=tmp_path / "later.log"), clock) as web:
        with pytest.raises(SourceError, match="no such file"):
            web.reading()
        append(tmp_path / "later.log", line(status=500))
        assert web.values()["error_ratio"] == 1


def test_a_pipe_is_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with (
        opened(AccessLogSettings(path=tmp_path / "pipe")) as web,
        pytest.raises(SourceError, match="not a file"),
    ):
        web.reading()


def test_a_backlog_is_spread_over_samples_without_loss(web, path, monkeypatch, caplog):
    monkeypatch.setattr(source, "MAX_BYTES_PER_SAMPLE", 1)
    append(path, line(1) * 5000)
    counts = [totals(web)[0] for _ in range(5)]
    assert sum(counts) == 5000 and max(counts) < 2500
    assert caplog.text.count("figures lag") == 1


def test_a_dead_mount_blocks_neither_the_loop_nor_more_threads_and_loses_nothing(web, path, monkeypatch):
    revived, pread = threading.Event(), os.pread
    monkeypatch.setattr(os, "pread", lambda *args: revived.wait() and pread(*args))
    append(path, line(1))
    threads = threading.active_count()
    for _ in range(5):
        with pytest.raises(TimeoutError):
            web.run(asyncio.wait_for(web.source.sample(0), 0.01))
    assert threading.active_count() <= threads
    revived.set()
    assert totals(web) == (1, 1)


NGINX_JSON = {
    name: f"${name}" for name in ("request", "status", "body_bytes_sent", "request_time", "http_user_agent")
}
NGINX_TIMED = """'$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent '
                 '"$http_referer" "$http_user_agent" $request_time'"""


@pytest.mark.parametrize(
    ("log_format", "keys"),
    [(None, {}), (NGINX_TIMED, {}), (f"escape=json '{json.dumps(NGINX_JSON)}'", JSON)],
    ids=["combined", "timed", "json"],
)
def test_real_nginx_through_both_kinds_of_rotation(clock, log_format, keys):
    locations = 'location / { return 200 "ok"; } location /bad { return 503 "no"; }'
    with servers.nginx(locations, log_format) as nginx:
        path, sent = nginx.directory / "access.log", []

        def visit(count, route="/"):
            for _ in range(count):
                try:
                    sent.append(
                        servers.get(
                            f"{nginx.url}{route}?{len(sent)}", headers={"User-Agent": 'caf\xe9 "9.000" \\'}
                        )
                    )
                except urllib.error.HTTPError as error:
                    sent.append(error.close())
            logs = list(nginx.directory.glob("access.log*"))
            servers.wait_for(lambda: sum(log.read_bytes().count(b"\n") for log in logs) == len(sent))

        with opened(AccessLogSettings(path=path, **keys), clock) as web:
            web.reading()
            visit(3)
            visit(1, "/bad")
            values = web.values()
            assert (values["requests_per_second"], values["error_ratio"]) == (0.4, 0.25)
            assert values["latency_p99_seconds"] < 9 if log_format else "latency_p99_seconds" not in values
            visit(2)
            path.rename(f"{path}.1")
            visit(2)
            servers.reopen_logs(nginx)
            servers.wait_for(path.exists)
            visit(2)
            assert totals(web) == (6, 12)
            visit(2)
            shutil.copy(path, f"{path}.2")
            os.truncate(path, 0)
            visit(5)
            assert totals(web) == (7, 14)
            assert web.source.counters == {"unreadable_lines": 0}


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"pattern": "("}, "regular expression"),
        ({"pattern": "(?P<code>x)"}, "status"),
        ({"fields": Fields()}, "format: json"),
    ],
)
def test_bad_settings_are_refused(keys, words):
    with pytest.raises(ValueError, match=words):
        AccessLogSettings(path=None, **keys)


def test_lines_that_end_in_a_carriage_return_alone_are_an_error_and_not_an_idle_log(web, path):
    append(path, line(size=1).replace("\n", "\r"))
    assert totals(web) == (0, 0)
    append(path, "\n")
    assert totals(web) == (1, 1)
    append(path, line().replace("\n", "\r") * 2)
    for _ in range(2):
        with pytest.raises(SourceError, match="CR alone"):
            web.reading()
    path.write_text(line(size=2))
    assert totals(web) == (1, 2)


def test_carriage_returns_are_noticed_in_a_log_that_was_there_before(path, clock):
    path.write_text(line().replace("\n", "\r") * 3)
    with opened(AccessLogSettings(path=path), clock) as web, pytest.raises(SourceError, match="CR alone"):
        web.reading()
