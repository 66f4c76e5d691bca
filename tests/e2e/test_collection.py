"""Targets that fail, hang or change under the real daemon."""

import itertools
import json
import time

import psutil
import pytest

from tests.running import QUICK, Gauges, daemon, scraping
from tests.servers import free_port, get, wait_for, web_service


def test_a_failing_probe_alerts_and_does_not_train_the_latency(tmp_path):
    port = free_port()
    api = {"type": "http", "url": f"http://127.0.0.1:{port}"}
    config = {
        "interval": "200ms",
        "sources": {"api": api},
        "monitors": {"api": QUICK | {"warmup_samples": 10}},
    }
    with daemon(tmp_path, config) as running:
        running.wait_state("firing")
        assert "connection refused" in running.log
        with web_service(port=port) as service:
            running.wait_state("ok")
            for fault, words in (
                ({"status": 500, "delay_s": 0.12}, "status 500"),
                ({"delay_s": 5}, "no complete"),
            ):
                expected = wait_for(lambda: running.value("series_expected", series="api.latency_seconds"))
                vars(service).update(fault)
                running.wait_state("firing")
                running.wait_log(words)
                running.wait_ticks(8)
                assert running.value("series_value", series="api.latency_seconds") is None
                vars(service).update(status=200, delay_s=0)
                running.wait_state("ok")
                after = running.value("series_expected", series="api.latency_seconds")
                assert after == pytest.approx(expected, abs=0.02)
    assert "api: success 0, expected" in running.log


def test_sources_that_never_finish_delay_no_other_and_leak_nothing(tmp_path):
    def endless(_request):
        return (time.sleep(0.01) or f"x{n} 1\n".encode() for n in itertools.count())

    with (
        web_service(body=Gauges({"x": 1})) as good,
        web_service(delay_s=600) as silent,
        web_service(body=endless) as talkative,
    ):
        config = scraping(good, interval="100ms")
        config["sources"] |= {
            "silent": {"type": "scrape", "url": silent.url},
            "talkative": {"type": "scrape", "url": talkative.url},
            "stuck": {"type": "scrape", "url": silent.url, "interval": "1h", "timeout": "1h"},
        }
        with daemon(tmp_path, config) as running:
            running.wait("source_up", 0, source="silent")
            running.wait("source_up", 0, source="talkative")
            process = psutil.Process(running.process.pid)
            threads, descriptors, memory = process.num_threads(), process.num_fds(), process.memory_info().rss
            asked, ticks = len(good.requests), running.value("ticks_total")
            running.wait_ticks(30)
            assert len(good.requests) - asked >= 0.7 * (running.value("ticks_total") - ticks)
            assert running.value("ticks_missed_total") < 0.3 * running.value("ticks_total")
            assert process.num_threads() <= threads + 2
            assert process.num_fds() <= descriptors + 5
            assert process.memory_info().rss < memory + 8 * 2**20
            running.process.terminate()
            assert running.process.wait(10) == 0


def test_an_alert_outlasts_missing_series_until_they_expire(tmp_path):
    gauges = Gauges({'load{instance="a"}': 10, 'load{instance="b"}': 10})
    with web_service(body=gauges) as service:
        config = scraping(service, {"by": ["instance"]}, expire_after="4s")
        with daemon(tmp_path, config) as running:
            running.wait_state("ok", instance="a")
            gauges.levels['load{instance="a"}'] = 500
            running.wait_state("firing", instance="a")
            gauges.levels = {}
            running.wait_state("no_data", instance="b")
            assert running.value("alert_firing", instance="a") == 1
            assert running.value("series_value", instance="b") is None
            assert running.value("anomaly_score", instance="b") is None
            gauges.levels = {'load{instance="b"}': 10, 'load{instance="c"}': 10}
            running.wait_state("ok", instance="b")
            running.wait("alert_firing", None, instance="a")
            assert running.value("tracked_series") == 2
    assert 'app{instance="a"}: resolved, data lost' in running.log


def test_unreadable_log_lines_are_exported(tmp_path):
    log = tmp_path / "access.log"
    log.touch()
    config = {"interval": "50ms", "sources": {"web": {"type": "access_log", "path": "access.log"}}}
    with daemon(tmp_path, config) as running:
        running.wait("source_up")
        log.write_text('::1 - - [02/Jan/2027:14:00:00 +0000] "GET / HTTP/1.1" 200 5 "-" "curl"\n' * 9 + "?\n")
        running.wait("source_set_aside_total", 1, source="web", reason="unreadable_lines")


def test_secrets_reach_no_log_metric_status_state_or_recording(tmp_path):
    (tmp_path / "token").write_text("hunter2-token\n")

    def echo(request):
        return json.dumps({"status": "error", "error": f"{request.path} {request.headers.get('x-key')}"})

    with web_service(body=echo, status=400) as service:
        places = (service.address, f"127.0.0.1:{free_port()}")
        kinds = {"http": {}, "scrape": {}, "prometheus": {"queries": {"up": "up"}}}
        secrets = {"headers": {"X-Key": "hunter2-header"}, "header_files": {"X-Token": "token"}}
        sources = {
            f"{kind}{n}": {
                "type": kind,
                "url": f"http://me:hunter2-user@{at}/?k=hunter2-query",
                **secrets,
                **more,
            }
            for kind, more in kinds.items()
            for n, at in enumerate(places)
        }
        with daemon(
            tmp_path, {"interval": "100ms", "sources": sources}, "--record", tmp_path / "r.csv"
        ) as running:
            running.wait_log("backfill of prometheus0 failed")
            running.wait_ticks(3)
            running.reload(running.config.read_text().replace("http://", "htp://"))
            shown = [get(f"{running.url}/metrics"), running.ask("status"), running.ask("status", "--json")]
    assert service.requests[0].headers["x-token"] == "hunter2-token"
    shown += [
        running.log,
        (tmp_path / "r.csv").read_text(),
        str((running.state_dir / "state.bin").read_bytes()),
    ]
    assert not [text for text in shown if "hunter2" in text]
