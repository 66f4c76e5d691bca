import asyncio
import json
import math
import os
import re
import shutil
import threading
import time
import urllib.error
from pathlib import Path

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitord.sources.access_log import follower, source
from monitord.sources.access_log.formats import Format
from monitord.sources.access_log.settings import AccessLogSettings, Fields
from monitord.sources.base import PartialSample, SourceError
from tests import servers
from tests.sources.sampling import as_dict, opened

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
ENVOY, TRAEFIK, CADDY, HAPROXY = ({"format": name} for name in ("envoy", "traefik", "caddy", "haproxy"))


def envoy(outcome="200 -"):
    return f'[2027-01-02T14:00:00.310Z] "GET /a HTTP/1.1" {outcome} 7 512 250 249 "-" "curl" "id" "shop" "-"'


def traefik(outcome="200 512", agent="-"):
    return COMMON.replace("200 512", outcome) + f' "-" "{agent}" 333 "web@file" "http://10.0.0.4:80" 250ms'


def caddy(logger="http.log.access.log0", **fields):
    head = {"level": "info", "ts": 1798898400.5, "logger": logger, "msg": "handled request"}
    return json.dumps(head | {"duration": 0.25} | fields, separators=(",", ":"))


def haproxy(rest='web app/a 10/0/30/69/250 200 512 - - ---- 1/1/1/1/0 0/0 "GET / HTTP/1.1"'):
    return f"Jan  2 14:00:00 lb haproxy[7]: 10.0.1.2:33317 [02/Jan/2027:14:00:00.655] {rest}"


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
    "no space before the name": (f'{COMBINED} "-"rt=0.250 uct="0.001"', {}, 0.25),
    "no space after the agent": (f"{COMBINED}rt=0.250", {}, 0.25),
    "padded": (f"{COMBINED} 0.250 ".replace(" ", "   "), {}, 0.25),
    "padded with a unit": (f"{COMBINED} 250 ".replace(" ", " \t"), {"latency_unit": "ms"}, 0.25),
    "named among commas": (f"{COMBINED} urt=0.249, rt=0.250, a=1", {}, 0.25),
    "named with a unit": (f"{COMBINED} duration=250 7", {"latency_unit": "ms"}, 0.25),
    "upstream times first": (f"{COMBINED} 0.001 0.020 200 0.250", {}, 0.25),
    "quoted upstream time first": (f'{COMBINED} "0.001" "0.250"', {}, 0.25),
    "only another name's time": (f'{COMBINED} uct="0.001" uht=0.002', {}, nan),
    "a number that is not last": (f'{COMBINED} 443 "shop"', {"latency_unit": "us"}, nan),
    "traefik's counter": (traefik(), {"latency_unit": "ms"}, nan),
    "traefik": (traefik(), TRAEFIK, 0.25),
    "traefik, which escapes nothing": (traefik(agent='a "b" 9ms \\') + "\r", TRAEFIK, 0.25),
    "envoy": (envoy(), ENVOY, 0.25),
    "envoy in a container": (f"2027-01-02T14:00:01.5Z stdout F {envoy()}", ENVOY, 0.25),
    "envoy, which escapes nothing": (envoy().replace("/a", '/a"b\\'), ENVOY, 0.25),
    "istio": (envoy('200 - via_upstream - "-"'), ENVOY, 0.25),
    "caddy by name": (caddy(status=200, size=512), CADDY, 0.25),
    "haproxy by name": (haproxy(), HAPROXY, 0.25),
    "haproxy with logasap": (haproxy().replace("250 200 512", "+250 200 +512"), HAPROXY, 0.25),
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
    for text, keys, latency_s in FORMS.values():
        statuses, _, latencies = Format(AccessLogSettings(path=None, **keys)).parse(
            b"".join(pieces) + f"\n{text}\n".encode()
        )
        np.testing.assert_allclose([statuses[-1], latencies[-1]], [200, latency_s])


@given(st.permutations(["0.001", "0.020", "0.249", "0.250", "200", "-", '"shop"', "10.0.0.4:80"]), st.data())
def test_the_request_time_is_found_in_any_order_and_spacing(fields, data):
    text = COMBINED + "".join(data.draw(st.text(" \t", min_size=1, max_size=3)) + field for field in fields)
    assert Format(AccessLogSettings(path=None)).parse(f"{text}\n".encode())[2].tolist() == [0.25]


@pytest.mark.parametrize("time_field", ["0.250", '"0.250"'])
def test_a_long_line_with_an_open_quote_is_read_quickly(time_field):
    block, started = f"{COMBINED} {time_field} ".encode() + b'"\\' * 30_000 + b"\n", time.process_time()
    assert Format(AccessLogSettings(path=None)).parse(block)[2].tolist() == [0.25]
    assert time.process_time() - started < 1


def test_a_header_that_looks_like_a_time_is_no_latency(web, path):
    for forwarded_for in (["-", "9.999"], ["9.999"], ["-"], ["9.999"] * 5):
        append(path, "".join(f'{COMBINED} "{value}"\n' for value in forwarded_for))
        assert "latency_p99_seconds" not in web.values()


def test_a_quoted_time_that_is_added_to_the_format_is_taken_up(web, path):
    for text in (COMBINED, *[f'{COMBINED} "0.250"'] * 2):
        append(path, f"{text}\n" * 100)
        values = web.values()
    assert values["latency_p50_seconds"] == 0.25


# One good request, one that the proxy itself failed, one whose client left first, and lines of no request.
PROXY_LOGS = {
    "envoy": [envoy(), envoy("503 UF,URX"), envoy("0 DC")],
    "traefik": [traefik(), traefik("502 11"), traefik("- -")],
    "caddy": [
        *(caddy(status=status, size=0) for status in (200, 502, 0)),
        caddy("http.log.error.log0", status=502),
        caddy("tls"),
    ],
    "haproxy": [
        haproxy(),
        haproxy("web app/<NOSRV> 0/-1/-1/-1/0 503 217 - - SC-- 1/1/0/0/0 0/0"),
        haproxy("web app/a 0/0/0/-1/90 -1 0 - - CD-- 1/1/0/0/0 0/0"),
        haproxy("web/1: SSL handshake failure"),
        haproxy("db db/a 0/0/5007 212 -- 0/0/0/0/3 0/0"),
        "Jan  2 14:00:00 lb haproxy[7]: Server app/a is DOWN, reason: Layer4 connection problem",
    ],
}


@pytest.mark.parametrize("name", PROXY_LOGS)
def test_a_proxys_own_errors_count_once_and_its_notices_not_at_all(path, clock, name):
    with opened(AccessLogSettings(path=path, format=name), clock) as web:
        web.reading()
        for _ in range(5):
            append(path, "\n".join([*PROXY_LOGS[name], ""]) * 10)
            values = web.values()
            assert (values["requests_per_second"], values["error_ratio"]) == (3, 1 / 3)
        assert web.source.counters == {"unreadable_lines": 0}


@pytest.mark.parametrize("name", ["envoy", "caddy", "haproxy"])
def test_a_proxys_log_is_not_taken_for_the_combined_format_and_the_error_names_its_own(web, path, name):
    append(path, PROXY_LOGS[name][0] + "\n")
    with pytest.raises(SourceError, match=f"set `format: {name}`"):
        web.reading()


def test_traefiks_log_read_as_combined_names_the_format_that_has_its_latency(web, path, caplog):
    caplog.set_level("INFO")
    append(path, traefik() + "\n")
    assert totals(web) == (1, 512) and "set `format: traefik`" in caplog.text


def test_a_log_of_nothing_but_notices_is_an_error(path, clock):
    with opened(AccessLogSettings(path=path, **HAPROXY), clock) as web:
        web.reading()
        append(path, PROXY_LOGS["haproxy"][4] + "\n")
        assert totals(web) == (0, 0)
        append(path, (PROXY_LOGS["haproxy"][4] + "\n") * 100)
        with pytest.raises(SourceError, match="option httplog"):
            web.reading()


def test_a_pattern_passes_over_the_lines_that_it_matches_without_a_status(path, clock):
    with opened(AccessLogSettings(path=path, pattern=r"^api (?P<status>\d+)|^static"), clock) as web:
        web.reading()
        append(path, "api 200\nstatic 200\njunk\n")
        assert totals(web) == (1, 0) and web.source.counters == {"unreadable_lines": 1}


@pytest.mark.parametrize(("name", "log"), [("caddy", "access.log"), ("haproxy", "output.log")])
def test_a_real_proxy_with_a_slow_backend_and_then_none(clock, name, log):
    port = servers.free_port()
    with getattr(servers, name)(f"127.0.0.1:{port}") as proxy:
        path = proxy.directory / log
        servers.wait_for(path.exists)
        with opened(AccessLogSettings(path=path, format=name), clock) as web:
            web.reading()
            with servers.web_service(port=port, delay_s=0.1):
                for _ in range(3):
                    servers.get(proxy.url)
            with pytest.raises(urllib.error.HTTPError):
                servers.get(proxy.url)
            servers.wait_for(lambda: len(re.findall(r'"size":|"GET / ', path.read_text())) == 4)
            values = web.values()
            assert (values["requests_per_second"], values["error_ratio"]) == (0.4, 0.25)
            assert 0.09 < values["latency_p50_seconds"] < 30 and values["bytes_per_second"] > 0
            assert web.source.counters == {"unreadable_lines": 0}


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


def is_up(web):
    try:
        return bool(web.reading())
    except SourceError:
        return False


@pytest.mark.parametrize(("lines", "share"), [(1000, 0.02), (100, 0.5), (10, 0.1), (1, 0.3)])
def test_a_steady_share_of_unreadable_lines_is_an_error_until_it_ends(web, path, lines, share):
    rng, ups = np.random.default_rng(0), []
    for bad_share in [0] + [share] * 80 + [0] * (10 + 200 // lines):
        append(path, "".join("junk\n" if bad else line() for bad in rng.random(lines) < bad_share))
        ups.append(is_up(web))
    assert not any(ups[40:81]) and ups[-1]


def test_the_readable_share_is_still_used(web, path):
    for _ in range(2):
        append(path, (line() * 3 + "junk\n") * 10)
        web.reading()
    append(path, (line() * 3 + "junk\n") * 10)
    with pytest.raises(PartialSample, match=r"25% of the recent lines .* are unreadable") as raised:
        web.reading()
    assert as_dict(raised.value.reading)["s.requests_per_second"] == 3


def test_stray_lines_and_one_burst_are_no_error(web, path):
    for junk in [1] * 12 + [300, 300] + [1] * 12:
        append(path, "junk\n" * junk + line() * 500)
        assert totals(web)[0] == 500


def test_a_deleted_log_is_an_error_until_its_successor_has_a_line(web, path):
    path.unlink()
    for _ in range(2):
        with pytest.raises(SourceError, match="was deleted"):
            web.reading()
        path.touch()
    append(path, line(1))
    assert totals(web) == (1, 1)


def test_a_server_that_writes_on_to_a_deleted_log_is_an_error(web, path):
    with path.open("a", buffering=1) as server:
        path.unlink()
        path.touch()
        server.write(line(1))
        assert totals(web) == (1, 1)  # the line may be from just before a rotation
        server.write(line(1))
        assert [is_up(web) for _ in range(3)] == [False] * 3
    append(path, line(2))
    assert totals(web) == (1, 2)


def test_rotation_with_compression_is_no_error_on_an_idle_server(web, path):
    path.unlink()
    path.touch()
    assert [totals(web) for _ in range(3)] == [(0, 0)] * 3


def test_a_deleted_log_does_not_hold_its_disk_space_for_ever(web, path, monkeypatch):
    def is_held():
        return any(str(path) in os.path.realpath(link) for link in Path("/proc/self/fd").iterdir())

    path.unlink()
    assert not is_up(web) and is_held()
    monkeypatch.setattr(follower, "HOLD_DELETED_S", 0)
    assert not is_up(web) and not is_held()
    assert not is_up(web)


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
        ({"pattern": "(?P<status>x)"} | ENVOY, "not both"),
        ({"latency_unit": "s"} | ENVOY, "leave out latency_unit"),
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
