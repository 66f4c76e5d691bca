import itertools
import logging
import math
import socket

import numpy as np
import pytest

from monitord.sources.http.settings import HttpSettings
from monitord.sources.tcp import TcpSettings
from tests.servers import free_port, web_service
from tests.sources.sampling import opened

FAILED = {"latency_seconds": math.nan, "success": 0}


def probe(settings, **options):
    with opened(settings, **options) as api:
        return api.values()


def test_latency_covers_the_servers_delay(service):
    service.delay_s = 0.1
    values = probe(HttpSettings(url=service.url))
    assert values.pop("latency_seconds") >= 0.1 and values == {"success": 1}


@pytest.mark.parametrize(
    "fault",
    [
        {"status": 500},
        {"delay_s": 600},
        {"body": itertools.repeat(b"x")},
        {"headers": {"Content-Length": 99}},
    ],
    ids=["status", "silence", "endless", "cut"],
)
def test_a_failure_is_a_sample_without_a_latency(fault):
    with web_service(**fault) as service:
        np.testing.assert_equal(probe(HttpSettings(url=service.url), timeout_s=0.2), FAILED)


def test_each_change_of_reason_is_logged_once(caplog):
    caplog.set_level(logging.INFO)
    port = free_port()
    with opened(HttpSettings(url=f"http://127.0.0.1:{port}")) as api:
        first = api.reading()
        api.reading()
        with web_service(port=port) as service:
            last = [api.reading() for service.status in (500, 500, 200, 200)][-1]
    endings = [message.partition(f"{port} ")[2] for message in caplog.messages]
    assert endings == ["failed: connection refused", "failed: status 500", "succeeds again"]
    assert last.keys is first.keys


def test_method_headers_and_body_are_sent_on_a_new_connection(service):
    probe(HttpSettings(url=f"{service.url}/a?b=1", method="POST", headers={"Host": "shop"}, body="é"))
    (sent,) = service.requests
    assert (sent.method, sent.path, sent.body) == ("POST", "/a?b=1", "é".encode())
    assert (sent.headers["host"], sent.headers["connection"]) == ("shop", "close")


@pytest.mark.parametrize(
    ("status", "keys", "success"),
    [
        (204, {}, 1),
        (401, {"expect_status": 401}, 1),
        (200, {"expect_status": (401, 403)}, 0),
        (302, {"expect_status": 302}, 1),
        (302, {}, 0),  # a loop
        (200, {"expect_text": "xUP"}, 1),
        (200, {"expect_text": "DOWN"}, 0),
        (200, {"method": "HEAD"}, 1),
    ],
)
def test_expectations(service, status, keys, success):
    service.status, service.headers = status, {"Location": "/"}
    service.body = lambda _: iter([b"x" * 300_000, b"U", b"P"] if status == 200 else [])
    assert probe(HttpSettings(url=service.url, **keys))["success"] == success


@pytest.mark.parametrize(
    "headers",
    [
        {"Content-Security-Policy": "x" * 9000},
        {"Link": "x" * 100_000},
        {f"X-{number}": "x" for number in range(300)},
    ],
    ids=["long", "very long", "many"],
)
def test_large_headers_are_no_failure(service, headers):
    service.headers = headers
    assert probe(HttpSettings(url=service.url))["success"] == 1


@pytest.mark.parametrize(
    ("headers", "reason"),
    [
        ({"Link": "x" * 200_000}, "a header is longer than 128 KiB"),
        ({f"X-{number}": "x" for number in range(600)}, "more than 512 headers"),
    ],
    ids=["long", "many"],
)
def test_headers_past_the_limit_fail_with_the_limit_as_the_reason(service, headers, reason, caplog):
    service.headers = headers
    assert probe(HttpSettings(url=service.url))["success"] == 0
    assert reason in caplog.text


@pytest.mark.parametrize("cookie", ["seen=1", "seen=a/b+c==", 'seen="a b"'])
@pytest.mark.parametrize("own", [None, "theme=dark", "seen=0; theme=dark"])
def test_a_cookie_lasts_along_the_redirects_of_one_probe(service, cookie, own):
    def insist_on_the_cookie(request):
        service.status = 200 if cookie in request.headers.get("cookie", "") else 302
        return ""

    service.headers = {"Location": "/", "Set-Cookie": f"{cookie}; Path=/; HttpOnly; SameSite=Lax"}
    service.body = insist_on_the_cookie
    with opened(HttpSettings(url=service.url, headers={"cookie": own} if own else {})) as api:
        assert [api.values()["success"] for _ in range(2)] == [1, 1]
    sent = [request.headers.get("cookie") for request in service.requests]
    assert sent == [own, f"theme=dark; {cookie}" if own else cookie] * 2


def test_a_cookie_does_not_go_to_another_host(service):
    with web_service() as elsewhere:
        service.status = 302
        service.headers = {"Location": f"http://localhost:{elsewhere.port}", "Set-Cookie": "session=1"}
        assert probe(HttpSettings(url=service.url))["success"] == 1
    assert "cookie" not in elsewhere.requests[0].headers


def test_transfer_speed_appears_with_the_first_large_reply(service):
    with opened(HttpSettings(url=service.url)) as api:
        small, large, small_again = [api.values() for service.body in ("x", "x" * 2**21, "x")]
    assert "transfer_bytes_per_second" not in small
    assert large["transfer_bytes_per_second"] >= 2**21 / large["latency_seconds"]
    assert math.isnan(small_again["transfer_bytes_per_second"])


def test_tcp_open_refused_and_unanswered():
    with socket.create_server(("127.0.0.1", 0), backlog=0) as listener:
        settings = TcpSettings(address=f"127.0.0.1:{listener.getsockname()[1]}")
        values = probe(settings)
        assert values["success"] == 1 and values["latency_seconds"] > 0
        # Nothing accepts, so the queue fills and the kernel stops answering.
        assert any(probe(settings, timeout_s=0.1)["success"] == 0 for _ in range(200))
    np.testing.assert_equal(probe(settings), FAILED)


@pytest.mark.parametrize(
    "address", ["db", "db:x", "db:0", ":80", "::1:80", "tcp://db:80", "u:p@db:80", "db:80/"]
)
def test_a_bad_address_is_refused(address):
    with pytest.raises(ValueError, match="host:5432"):
        TcpSettings(address=address)
