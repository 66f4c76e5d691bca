"""The HTTP server under real and ill-behaved clients."""

import contextlib
import gzip
import http.client
import socket
import ssl

import psutil
import pytest
import trustme

from tests.running import daemon, parse, scraping
from tests.servers import prometheus, wait_for, web_service


def address(running):
    return "127.0.0.1", int(running.url.rpartition(":")[2])


def fetch(running, path, tls=None, **headers):
    connect = http.client.HTTPSConnection if tls else http.client.HTTPConnection
    with contextlib.closing(
        connect(*address(running), timeout=30, **({"context": tls} if tls else {}))
    ) as client:
        client.request(
            "GET", path, headers={name.replace("_", "-"): value for name, value in headers.items()}
        )
        reply = client.getresponse()
        return reply.status, reply.headers, reply.read()


def test_tls_and_the_token_cover_all_but_the_health_checks(tmp_path):
    authority, tls = trustme.CA(), ssl.create_default_context()
    authority.configure_trust(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "both.pem")
    (tmp_path / "token").write_text("first\n")
    web = {"tls": {"cert_file": "both.pem", "key_file": "both.pem"}, "bearer_token_file": "token"}
    with daemon(tmp_path, {"web": web}) as running:
        assert running.url.startswith("https://")
        assert fetch(running, "/-/healthy", tls)[0] == 200
        wait_for(lambda: fetch(running, "/-/ready", tls)[0] == 200)
        for path in ("/metrics", "/", "/anything"):
            assert fetch(running, path, tls)[0] == 401
        with pytest.raises(OSError):
            fetch(running, "/metrics", Authorization="Bearer first")
        assert fetch(running, "/metrics", tls, Authorization="Bearer first")[0] == 200

        (tmp_path / "token").write_text("second\n")
        running.reload()
        for wrong in ("Bearer first", "Basic second", "Bearer \xe9", "Bearer "):
            assert fetch(running, "/metrics", tls, Authorization=wrong)[0] == 401
        job = {
            "job_name": "monitord",
            "scheme": "https",
            "scrape_interval": "1s",
            "tls_config": {"ca_file": str(tmp_path / "ca.pem")},
            "authorization": {"credentials_file": str(tmp_path / "token")},
            "static_configs": [{"targets": [running.url.partition("//")[2]]}],
        }
        with prometheus({"scrape_configs": [job]}) as server:
            wait_for(lambda: server.query("monitord_build_info"))


def test_idle_and_vanishing_clients_hold_no_descriptors_and_lock_nobody_out(tmp_path):
    with web_service(body="".join(f'x{{n="{n}{"-" * 400}"}} 1\n' for n in range(5000))) as service:
        web = {"max_connections": 50, "idle_timeout": "2s"}
        config = scraping(service, {"export_series": "all"}, interval="250ms", web=web)
        with daemon(tmp_path, config) as running, contextlib.ExitStack() as clients:
            running.wait("tracked_series", 5000)
            process = psutil.Process(running.process.pid)
            descriptors = process.num_fds()
            scrape = b"GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n"
            for n in range(300):
                client = clients.enter_context(socket.create_connection(address(running)))
                client.sendall([b"", b"GET /met", b"Authorization: hunter2\0\r\n\r\n", b""][n % 4])
                if n % 10 == 3:
                    client.sendall(scrape * 5)  # and never reads
                if n % 20 == 3:
                    client.recv(1)
                    client.close()

            _, headers, body = fetch(running, "/metrics", Accept_Encoding="gzip")
            assert headers["Content-Type"].startswith("text/plain; version=0.0.4")
            assert (
                sum(s.name == "monitord_series_value" for s in parse(gzip.decompress(body).decode())) <= 5000
            )
            assert fetch(running, "/metrics", Accept_Encoding="gzip;q=0")[2].startswith(b"# HELP")
            assert process.num_fds() <= descriptors + 60
            wait_for(lambda: process.num_fds() <= descriptors + 1, 20)
            assert running.value("ticks_missed_total") < 0.3 * running.value("ticks_total")
    assert "hunter2" not in running.log
