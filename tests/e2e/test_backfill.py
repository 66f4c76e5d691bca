"""Learning from Prometheus's history, with the default model."""

import time

import numpy as np
import pytest

from tests.running import daemon
from tests.servers import free_port, prometheus, wait_for

DAY_S = 86400


def seasonal_history(now):
    """Two weeks in which the present hour is the quietest. The last minutes run on into the future."""
    times = np.arange(now - 14 * DAY_S, now + 600, 120)
    usual = 550 - 450 * np.cos(2 * np.pi * (times - now) / DAY_S)
    noisy = usual + np.random.default_rng(0).normal(0, 5, (2, len(times)))
    noisy[0, (times > now - 3 * DAY_S) & (times < now - 3 * DAY_S + 1800)] += 5000  # an old incident
    noisy[1, times > now - 240] = 700  # as at another hour
    return {f'requests{{instance="{name}"}}': (times, row) for name, row in zip("ab", noisy, strict=True)}


def test_two_weeks_are_learned_once_prometheus_is_up_and_never_again(tmp_path):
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
