import json
import signal
import time

import pytest

from tests.running import Gauges, daemon, scraping
from tests.servers import alertmanager, get, wait_for, web_service


def notifications(hook):
    return [alert for request in list(hook.requests) for alert in json.loads(request.body)["alerts"]]


@pytest.mark.parametrize("ending", ["terminate", "kill", "kill before any snapshot of it"])
def test_an_incident_that_spans_a_restart_and_a_reload_is_one_page_and_one_resolution(tmp_path, ending):
    gauges = Gauges({"latency_seconds": 0.05})
    with web_service(body=gauges) as app, web_service() as hook, alertmanager(hook.url) as manager:
        config = scraping(app, alertmanagers=[{"url": manager.url}], external_labels={"instance": "here"})
        with daemon(tmp_path, config) as first:
            first.wait_state("ok")
            first.wait_ticks(40)
            calm = wait_for((first.state_dir / "state.bin").read_bytes)
            gauges.levels["latency_seconds"] = 0.5
            wait_for(lambda: json.loads(get(f"{manager.url}/api/v2/alerts")))
            if ending != "terminate":
                first.process.kill()
        if ending == "kill before any snapshot of it":
            (first.state_dir / "state.bin").write_bytes(calm)
        with daemon(tmp_path) as second:
            second.wait_state("firing")
            second.reload(config | {"max_series": 1000})
            second.wait_ticks(50)  # longer than Alertmanager's group_interval
            assert [alert["status"] for alert in wait_for(lambda: notifications(hook))] == ["firing"]
            gauges.levels["latency_seconds"] = 0.05
            wait_for(lambda: len(notifications(hook)) > 1)
            assert "latency" in get(notifications(hook)[1]["generatorURL"])
        with daemon(tmp_path) as third:
            third.wait_ticks(50)
        fired, resolved = notifications(hook)
    assert resolved["status"] == "resolved" and resolved["fingerprint"] == fired["fingerprint"]
    assert resolved["startsAt"] == fired["startsAt"]
    assert " ms, expected " in fired["annotations"]["summary"]
    assert resolved["annotations"]["resolution"].startswith("Recovered")


def test_ticks_go_on_while_an_alertmanager_hangs_and_the_page_tells_of_one_that_fails(tmp_path):
    gauges = Gauges({"latency_seconds": 0.05})
    with web_service(body=gauges) as app, web_service(delay_s=600) as hung, web_service(status=401) as locked:
        replicas = [{"url": hung.url, "timeout": "10m"}, {"url": locked.url.replace("//", "//me:s3cret@")}]
        with daemon(tmp_path, scraping(app, alertmanagers=replicas)) as running:
            running.wait_state("ok")
            gauges.levels["latency_seconds"] = 0.5
            running.wait_state("firing")
            running.wait_ticks(20)
            assert len(hung.requests) == 1
            running.wait("alertmanager_up", 0, alertmanager=locked.url)
            page = get(running.url)
            assert f"Alerts cannot be pushed to {locked.url}" in page
            assert "s3cret" not in page + running.log + get(f"{running.url}/metrics")
        assert running.process.returncode == 0


def test_replicas_that_disagree_raise_one_page_and_one_resolution(tmp_path):
    gauges = {name: Gauges({"latency_seconds": 0.05}) for name in "ab"}
    with (
        web_service(body=gauges["a"]) as app_a,
        web_service(body=gauges["b"]) as app_b,
        web_service() as hook,
        alertmanager(hook.url) as manager,
    ):
        shared = {"alertmanagers": [{"url": manager.url}], "external_labels": {"instance": "shop"}}
        with (
            daemon(tmp_path / "a", scraping(app_a, **shared)) as a,
            daemon(tmp_path / "b", scraping(app_b, **shared)) as b,
        ):
            for name, running in (("b", b), ("a", a)):
                running.wait_state("ok")
                running.wait_ticks(40)
                gauges[name].levels["latency_seconds"] = 0.5
                running.wait_state("firing")
            wait_for(lambda: notifications(hook))
            gauges["a"].levels["latency_seconds"] = 0.05
            a.wait_state("ok")
            a.wait_ticks(50)  # This is longer than Alertmanager's group_interval.
            assert [alert["status"] for alert in notifications(hook)] == ["firing"]
            gauges["b"].levels["latency_seconds"] = 0.05
            wait_for(lambda: len(notifications(hook)) > 1)
    assert [alert["status"] for alert in notifications(hook)] == ["firing", "resolved"]
    assert notifications(hook)[1]["annotations"]["resolution"].startswith("Recovered")


@pytest.mark.parametrize("stop", ["restart", "pause"])
def test_an_incident_that_ended_during_a_long_stop_does_not_page_again(tmp_path, stop):
    gauges = Gauges({"latency_seconds": 0.05})

    def recover_meanwhile():
        gauges.levels["latency_seconds"] = 0.05
        wait_for(lambda: len(notifications(hook)) == 2)
        time.sleep(0.5)

    def pages_after(running):
        running.wait_ticks(50)
        return [alert["status"] for alert in notifications(hook)]

    with web_service(body=gauges) as app, web_service() as hook, alertmanager(hook.url) as manager:
        pushes = {"alertmanagers": [{"url": manager.url, "interval": "500ms"}]}
        with daemon(tmp_path, scraping(app, {"keep_firing_for": "20m"}, **pushes)) as first:
            first.wait_state("ok")
            first.wait_ticks(40)
            gauges.levels["latency_seconds"] = 0.5
            wait_for(lambda: notifications(hook))
            if stop == "pause":
                gauges.levels["latency_seconds"] = 0.05
                wait_for(lambda: first.value("anomaly_score") < 1)
                first.process.send_signal(signal.SIGSTOP)
                try:
                    recover_meanwhile()
                finally:
                    first.process.send_signal(signal.SIGCONT)
                assert pages_after(first) == ["firing", "resolved"]
        if stop == "restart":
            recover_meanwhile()
            with daemon(tmp_path) as second:
                assert pages_after(second) == ["firing", "resolved"]
