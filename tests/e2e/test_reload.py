"""SIGHUP."""

import json

import psutil
import pytest

from tests.running import Gauges, daemon, scraping
from tests.servers import wait_for, web_service


def test_a_broken_file_changes_nothing_and_a_new_threshold_keeps_what_was_learned(tmp_path):
    gauges = Gauges({"load": 10})
    with web_service(body=gauges) as service, daemon(tmp_path, scraping(service)) as running:
        running.wait_state("ok")
        for broken in (
            "",
            "# sources:\n#   app: {}\n",
            "---\n",
            "monitors: {app: {fro: 1s}}",
            scraping(service, web={"bearer_token_file": "absent"}),
        ):
            running.reload(broken)
            assert running.value("config_last_reload_successful") == 0
        assert "monitord.yaml:1: monitors.app: unknown key 'fro'; did you mean 'for'?" in running.log
        assert "The last reload failed" in running.ask("status")

        gauges.levels["load"] = 500
        running.wait_state("firing")
        running.reload(scraping(service, {"severity": "critical"}, interval="40ms"))
        assert running.value("config_last_reload_successful") == 1
        assert running.value("monitor_info", severity="critical") == running.value("alert_firing") == 1
        running.wait("interval_seconds", 0.04)
        assert running.value("series_expected") == pytest.approx(10, rel=0.05)

        running.reload(scraping(service, {"threshold_scale": 1e6}))
        assert running.value("monitor_ready") == 1
        running.wait_state("ok")
        assert running.value("alerts_total") == 1


def test_a_file_of_comments_reloads_where_it_changes_nothing(tmp_path):
    with daemon(tmp_path, "# Nothing is set yet.\n") as running:
        running.reload()
        assert running.value("config_last_reload_successful") == 1


def test_a_reload_with_a_mistake_during_an_incident_is_undone_by_the_next(tmp_path):
    gauges = Gauges({'load{pod="a"}': 10})
    with web_service(body=gauges) as service:
        config = scraping(service, {"by": ["pod"]})
        with daemon(tmp_path, config) as running:
            running.wait_state("ok")
            gauges.levels['load{pod="a"}'] = 500
            running.wait_state("firing")
            running.reload(scraping(service, {"by": ["pod"], "series": ["app.laod"]}))
            running.wait_ticks(40)
            assert "resolved, removed" in running.log
            running.reload(config)
            running.wait_state("firing")
            assert running.value("series_expected") == pytest.approx(10, rel=0.05)
            wait_for(lambda: not list(running.state_dir.glob("dormant-*")))


def test_a_swapped_symlink_is_followed_and_unchanged_sources_keep_running(tmp_path):
    with web_service(body="x 1\n") as kept, web_service(body="x 1\n") as added:
        config = scraping(kept, series={"app.x": {"max": 0}})
        config["sources"]["app"]["interval"] = "1h"
        config["monitors"]["app"]["for"] = "0"
        (tmp_path / "one.yaml").write_text(json.dumps(config))
        config["sources"]["more"] = {"type": "scrape", "url": added.url}
        config["monitors"] = {"more": {"series": ["more.*"]}}
        (tmp_path / "two.yaml").write_text(json.dumps(config))
        (tmp_path / "monitord.yaml").symlink_to("one.yaml")
        with daemon(tmp_path) as running:
            running.wait_state("firing", monitor="app")
            (tmp_path / "next").symlink_to("two.yaml")
            (tmp_path / "next").replace(running.config)
            running.reload()
            wait_for(lambda: len(added.requests) > 3)
            assert running.value("alert_firing", monitor="app") is None
            running.wait_state("learning", monitor="more")
    assert len(kept.requests) == 1
    assert "app: resolved, removed" in running.log


def test_old_engines_are_freed(tmp_path):
    body = "".join(f'x{{n="{n}"}} 1\n' for n in range(10_000))
    with web_service(body=body) as service, daemon(tmp_path, scraping(service, interval="1s")) as running:
        running.wait("tracked_series", 10_000)
        process = psutil.Process(running.process.pid)
        before = process.memory_info().rss
        for number in range(8):
            running.reload(scraping(service, {"severity": f"s{number}"}, interval="1s"))
        assert process.memory_info().rss < before + 70 * 2**20  # each engine takes over 20 MiB
