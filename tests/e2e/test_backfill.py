"""Learning from Prometheus's history, with the default model."""

import re
import time
from itertools import pairwise

import numpy as np
import pytest

from tests.gateway import gateway, refusal
from tests.running import daemon
from tests.servers import free_port, prometheus, wait_for

DAY_S = 86400


def seasonal_history(now):
    """Three weeks in which the present hour is the quietest. The last minutes run on into the future."""
    times = np.arange(now - 21 * DAY_S, now + 600, 120)
    usual = 550 - 450 * np.cos(2 * np.pi * (times - now) / DAY_S)
    noisy = usual + np.random.default_rng(0).normal(0, 5, (2, len(times)))
    noisy[0, (times > now - 3 * DAY_S) & (times < now - 3 * DAY_S + 1800)] += 5000  # an old incident
    noisy[1, times > now - 240] = 700  # as at another hour
    return {f'requests{{instance="{name}"}}': (times, row) for name, row in zip("ab", noisy, strict=True)}


def test_three_weeks_are_learned_once_prometheus_is_up_and_never_again(tmp_path):
    port = free_port()
    fleet = {"type": "prometheus", "url": f"http://127.0.0.1:{port}", "queries": {"requests": "requests"}}
    config = {"sources": {"fleet": fleet}, "monitors": {"fleet": {"by": ["instance"]}}}
    history = seasonal_history(time.time())
    with daemon(tmp_path, config, "--interval", "1s") as running:
        running.wait_log("backfill of fleet failed")
        assert running.value("backfill_progress_ratio") == 0
        with prometheus(history=history, port=port):
            running.wait("backfill_progress_ratio", 1)
            running.wait("monitor_ready", instance="a")
            assert running.value("backfill_failures_total") >= 1
            running.wait_state("firing", instance="b")
            assert running.value("monitor_state", instance="a", state="ok") == 1
            assert running.value("series_expected", instance="a") == pytest.approx(100, abs=30)
            assert [incident["group"] for incident in running.status()["incidents"]] == ['{instance="b"}']
    assert running.log.count("(firing)") == 1

    with daemon(tmp_path, None, "--interval", "1s") as running:
        assert running.value("backfill_progress_ratio") == running.value("monitor_ready", instance="a") == 1
        assert "backfill" not in running.log
        fleet["queries"]["requests"] = "2 * requests"
        running.reload(config)
        wait_for(lambda: "backfill: learning" in running.log)


def steady_history(now, changed_s=0):
    """Two days of `load` and `other` around 100. For the last `changed_s` and from then on, load is 500."""
    times = np.r_[np.arange(now - 2 * DAY_S, now - 600, 60), np.arange(now - 600, now + 600)]
    load, other = np.random.default_rng(0).normal(100, 2, (2, len(times)))
    load[times > now - changed_s] += 400 * bool(changed_s)
    return {'load{instance="a"}': (times, load), 'other{instance="a"}': (times, other)}


def watching(server, **queries):
    """Without history, a series would be learning for longer than any test."""
    fleet = {"type": "prometheus", "url": server.url, "queries": queries, "backfill": "2d"}
    monitor = {"by": ["instance"], "for": "1s", "warmup_samples": 500, "export_series": "all"}
    return {"interval": "500ms", "sources": {"fleet": fleet}, "monitors": {"fleet": monitor}}


def judged(running):
    return sorted(s.labels["series"] for s in running.samples() if s.name == "monitord_series_expected")


@pytest.fixture(scope="module")
def steady():
    with prometheus(history=steady_history(time.time())) as server:
        yield server


def test_an_overloaded_query_goes_on_from_where_it_failed_and_is_not_done_before(steady, tmp_path):
    overloaded, midway = [True], time.time() - DAY_S

    def fault(asked):
        return overloaded and asked.query == "other" and asked.end > midway and refusal(503, "overloaded")

    with (
        gateway(steady, fault) as flaky,
        daemon(tmp_path, watching(flaky, load="load", other="other")) as running,
    ):
        running.wait_log("overloaded")
        time.sleep(3)
        assert running.value("backfill_progress_ratio") < 0.6
        overloaded.clear()
        running.wait("backfill_progress_ratio", 1)
        wait_for(lambda: len(judged(running)) == 2)
    for query in ("load", "other"):
        served = [asked for asked in flaky.ranges if asked.query == query and asked.status == 200]
        assert all(0 < after.start - before.end <= 2 * 86 for before, after in pairwise(served))


def test_a_refused_query_holds_up_no_other_and_is_learned_once_it_is_answered(steady, tmp_path):
    refused, at = [True], time.time() - DAY_S

    def fault(asked):
        if refused and asked.query == "other":
            return refusal(400, "no such tenant yet")
        return asked.query == "load" and asked.start <= at + 300 and asked.end >= at and refusal(422, "twins")

    with (
        gateway(steady, fault) as flaky,
        daemon(tmp_path, watching(flaky, load="load", other="other")) as running,
    ):
        wait_for(lambda: len(judged(running)) == 1)
        assert 0.5 <= running.value("backfill_progress_ratio") < 1
        assert re.search(r"query load: skipped [34] steps between .*: status 422: twins", running.log)
        assert "query other: status 400: no such tenant yet" in running.log
        flaky.ranges.clear()
        refused.clear()
        running.wait("backfill_progress_ratio", 1)
        wait_for(lambda: len(judged(running)) == 2)
    assert {asked.query for asked in flaky.ranges} == {"other"}


@pytest.mark.parametrize("change", ["another query", "the same query in other words", "by"])
def test_a_backfill_that_repeats_keeps_an_accept(tmp_path, change):
    with prometheus(history=steady_history(time.time(), changed_s=1800)) as server, gateway(server) as seen:
        config = watching(seen, load="load")
        with daemon(tmp_path, config) as running:
            running.wait_state("firing")
            running.ask("accept", "fleet")
            running.wait_state("ok")
            seen.ranges.clear()
            if change == "by":
                config["monitors"]["fleet"]["by"] = []
            else:
                more = {"other": "other"} if change == "another query" else {"load": "load + 0"}
                config["sources"]["fleet"]["queries"] |= more
            running.reload(config)
            wait_for(lambda: running.log.count("is done") == 2)
            running.wait_ticks(8)
            assert running.value("monitor_state", state="ok") == 1
            assert len(judged(running)) == len(config["sources"]["fleet"]["queries"])
    assert running.log.count("(firing)") == 1
    assert len({asked.query for asked in seen.ranges}) == 1


def test_a_backfill_that_repeats_does_not_bring_back_what_was_reset(tmp_path):
    with prometheus(history=steady_history(time.time(), changed_s=1800)) as server:
        config = watching(server, load="load")
        with daemon(tmp_path, config) as running:
            running.wait_state("firing")
            running.ask("reset", "fleet")
            running.reload(watching(server, load="load + 0"))
            wait_for(lambda: running.log.count("is done") == 2)
            running.wait_ticks(8)
            assert running.value("monitor_state", state="learning") == 1
    assert running.log.count("(firing)") == 1
