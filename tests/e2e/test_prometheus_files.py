"""The files in config/prometheus and config/grafana, against a real Prometheus and the real daemon."""

import contextlib
import json
import re
import subprocess
from pathlib import Path

import yaml

from tests.running import Gauges, daemon, scraping
from tests.servers import get, program, prometheus, wait_for, web_service

CONFIG = Path(__file__).parents[2] / "config"
RULES = CONFIG / "prometheus" / "rules.yaml"
DASHBOARD = json.loads((CONFIG / "grafana" / "dashboard.json").read_text())
PANELS = [panel for panel in DASHBOARD["panels"] if panel["type"] != "row"]


@contextlib.contextmanager
def scraper(running):
    """With the shipped config, at a quicker pace."""
    config = yaml.safe_load((CONFIG / "prometheus" / "scrape.yaml").read_text())
    config |= {"global": {"evaluation_interval": "500ms"}, "rule_files": [str(RULES)]}
    targets = [{"targets": [running.url.removeprefix("http://")]}]
    config["scrape_configs"][0] |= {"scrape_interval": "1s", "static_configs": targets}
    with prometheus(config) as server:
        yield server


def alerts(server, name):
    found = json.loads(get(f"{server.url}/api/v1/alerts"))["data"]["alerts"]
    return [alert for alert in found if alert["labels"]["alertname"] == name]


def promtool(*words, **options):
    done = subprocess.run([program("promtool"), *words], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


def test_promtool_accepts_the_config_and_the_rules_pass_their_cases():
    promtool("check", "config", "scrape.yaml", cwd=RULES.parent)
    promtool("test", "rules", "rules.test.yaml", cwd=RULES.parent)


def test_every_alert_has_a_case_and_a_runbook_entry():
    names = set(re.findall(r"- alert: (\w+)", RULES.read_text()))
    assert names == set(re.findall(r"alertname: (\w+)", RULES.with_name("rules.test.yaml").read_text()))
    assert names == set(
        re.findall(r"### (Monitord\w+)", (CONFIG.parent / "docs" / "alerting.md").read_text())
    )


def test_a_slow_service_fires_the_shipped_rule_which_resolves_on_recovery(tmp_path):
    with web_service() as api:
        config = {
            "interval": "1s",
            "sources": {"api": {"type": "http", "url": api.url}},
            "monitors": {"api": {"warmup_samples": 16, "for": "2s", "keep_firing_for": "1s"}},
            "series": {"api.latency_seconds": {"min_change": 0.25}},  # above the hiccups of a busy machine
        }
        with daemon(tmp_path, config) as running, scraper(running) as server:
            wait_for(lambda: server.query('monitord_monitor_state{state="ok"}'))
            assert not alerts(server, "MonitordAnomaly")
            api.delay_s = 0.5
            (alert,) = wait_for(lambda: alerts(server, "MonitordAnomaly"))
            assert alert["state"] == "firing"
            assert re.match(r"api: latency [\d.]+ m?s, expected ", alert["annotations"]["summary"])
            assert "api.latency_seconds" in get(alert["annotations"]["page"])
            promtool("check", "metrics", input=get(f"{running.url}/metrics"))
            api.delay_s = 0
            wait_for(lambda: not alerts(server, "MonitordAnomaly"))
            assert (
                json.loads(get(f"{alert['annotations']['page']}&format=json"))["incident"]["reason"]
                == "recovered"
            )


def test_both_routes_raise_the_same_alert_and_a_dead_daemon_is_not_a_recovery(tmp_path):
    gauges = Gauges({'load{instance="web-1",state="a"}': 1, 'load{instance="web-2",state="a"}': 1})
    monitor = {"by": ["instance", "state"], "severity": "page", "labels": {"team": "shop"}}
    with web_service(body=gauges) as app, web_service() as manager:
        config = scraping(app, monitor, alertmanagers=[{"url": manager.url}])
        with daemon(tmp_path, config) as running, scraper(running) as server:
            running.wait_state("ok", instance="web-2")
            gauges.levels['load{instance="web-2",state="a"}'] = 10
            (raised,) = wait_for(lambda: alerts(server, "MonitordAnomaly"))
            (pushed,) = wait_for(
                lambda: json.loads(
                    b"".join([r.body for r in manager.requests if r.method == "POST"][-1:]) or "[]"
                )
            )
            assert raised["labels"] == pushed["labels"]
            assert (
                raised["labels"].items() >= {"instance": "web-2", "team": "shop", "severity": "page"}.items()
            )
            assert raised["annotations"]["page"] == pushed["annotations"]["page"]

            running.process.kill()
            wait_for(lambda: alerts(server, "MonitordDown"))  # its two minutes are among promtool's cases
            wait_for(lambda: server.query("count_over_time((up == 0)[1m:1s]) > 3"))
            assert not server.query("monitord_alert_firing")
            assert [alert["activeAt"] for alert in alerts(server, "MonitordAnomaly")] == [raised["activeAt"]]


def test_the_dashboard_can_be_provisioned():
    assert DASHBOARD["id"] is None and 0 < len(DASHBOARD["uid"]) <= 40 and "__inputs" not in DASHBOARD
    assert len({panel["id"] for panel in DASHBOARD["panels"]}) == len(DASHBOARD["panels"])
    places = [panel["gridPos"] for panel in DASHBOARD["panels"]]
    cells = [(p["x"] + x, p["y"] + y) for p in places for x in range(p["w"]) for y in range(p["h"])]
    assert len(set(cells)) == len(cells) and max(cells)[0] < 24
    for panel in PANELS:
        assert panel["title"] and panel["description"] and panel["fieldConfig"]["defaults"]["unit"]
        assert {part["datasource"]["uid"] for part in (panel, *panel["targets"])} == {"${datasource}"}
    provider = yaml.safe_load((CONFIG / "grafana" / "provider.yaml").read_text())
    assert provider["apiVersion"] == 1 and provider["providers"][0]["options"]["path"]


def test_every_query_of_the_dashboard_finds_data(tmp_path):
    gauges = Gauges({'load{instance="web-1",job="node"}': 1, 'load{instance="web-2",job="node"}': 1})
    with (
        web_service(body=gauges) as app,
        daemon(tmp_path, scraping(app, {"by": ["instance", "job"]})) as running,
        scraper(running) as server,
    ):
        running.wait_state("ok", instance="web-2")
        gauges.levels['load{instance="web-2",job="node"}'] = 10
        wait_for(lambda: alerts(server, "MonitordAnomaly"))
        chosen = {"__rate_interval": "1m", "__range": "6h"}

        def results(query):
            query = re.sub(r"\$(\w+)", lambda name: chosen[name[1]], query)
            return wait_for(lambda: server.query(query), 20, query)

        for variable in DASHBOARD["templating"]["list"][1:]:
            if listed := re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]):
                values = [result["metric"][listed[2]] for result in results(listed[1])]
            else:
                found = results(variable["query"].removeprefix("query_result"))
                values = [
                    re.search(variable["regex"][1:-1], f'series="{r["metric"]["series"]}"')[1] for r in found
                ]
            chosen[variable["name"]] = variable.get("allValue", values[0])
        assert (chosen["monitor"], chosen["series"]) == ("app", "app.load")

        narrowed = {"daemon": running.url.removeprefix("http://"), "job": "node", "instance": "web-2"}
        for choice in ({}, narrowed):
            chosen |= choice
            shown = {p["title"]: [results(target["expr"]) for target in p["targets"]] for p in PANELS}
            assert shown["Firing"][0][0]["value"][1] == "1"
            assert shown["As expected"][0][0]["value"][1] == ("0" if choice else "1")
            assert results(DASHBOARD["annotations"]["list"][0]["expr"])[0]["metric"]["monitord_causes"]
