import json
import re
import time

import numpy as np
import pytest

from tests.gateway import gateway, refusal
from tests.offline.samples import monitord, read_scores, service
from tests.servers import free_port, get, prometheus

ROWS = 1400
FAULTS = ((500, 530), (1200, 1230))


@pytest.fixture(scope="module")
def past():
    """Nearly a day, ending ten minutes ago. The series of `late` begin halfway."""
    times = (time.time() // 60 - 10 - ROWS) * 60 + 60 * np.arange(ROWS)
    history = {
        'latency{instance="a"}': (times, service(ROWS, FAULTS)["latency"]),
        'latency{instance="b"}': (times, service(ROWS, (), seed=1)["latency"]),
        'requests{instance="a"}': (times[700:], service(ROWS)["requests"][700:]),
    }
    with prometheus(history=history) as server:
        yield server, times


def config(folder, url, query="latency"):
    text = f"""
        interval: 1m
        sources:
          host: {{type: host}}
          fleet: {{type: prometheus, url: "{url}", queries: {{latency: "{query}"}}}}
          late: {{type: prometheus, url: "{url}", queries: {{requests: requests}}}}
        monitors:
          fleet: {{series: ["fleet.*", "late.*"], by: [instance]}}
          host: {{series: ["host.*"]}}
    """
    (folder / "c.yaml").write_text(text)
    return folder / "c.yaml"


@pytest.fixture
def words(past, tmp_path):
    server, times = past
    (tmp_path / "known.csv").write_text(
        "start,end\n" + "".join(f"{times[a]},{times[b - 1]}\n" for a, b in FAULTS)
    )
    return (
        "--config",
        config(tmp_path, server.url),
        "--from",
        "2d",
        "--labels",
        tmp_path / "known.csv",
        "--json",
    )


def test_replay_finds_the_faults_in_prometheus(past, words, tmp_path):
    ran = monitord("replay", *words, "--output", tmp_path / "out.csv")
    result, rows = json.loads(ran.out), read_scores(tmp_path / "out.csv")
    assert [alert["group"] for alert in result["alerts"]] == ['{instance="a"}'] * 2
    assert result["measures"]["incident_f1"] == 1
    assert [float(row["timestamp"]) for row in rows[:ROWS]] == past[1].tolist()
    assert rows[1210]["causes"].startswith('fleet.latency{instance="a"}')
    assert "'host' keeps no history" in ran.err


def test_tune_and_compare_take_the_same_input(words):
    assert json.loads(monitord("tune", *words).out)["later"]["caught"] == 1
    assert json.loads(monitord("compare", *words, "--detector", "zscore").out)[0]["caught"] == 2


def test_a_saved_reply_replays_too(past, tmp_path):
    server, times = past
    url = f"{server.url}/api/v1/query_range?query=latency&start={times[0]}&end={times[-1]}&step=60"
    (tmp_path / "reply.json").write_text(get(url))
    result = json.loads(monitord("replay", tmp_path / "reply.json", "--json").out)
    assert result["rows"] == ROWS
    assert [alert["causes"][0]["series"] for alert in result["alerts"]] == ['latency{instance="a"}'] * 2


def test_a_bad_query_or_no_data_writes_nothing(past, tmp_path):
    for query, span, message in (
        ("rate(", "2d", "source fleet: query latency"),
        ("latency", "2m", "no series"),
    ):
        path = config(tmp_path, past[0].url, query)
        ran = monitord("replay", "--config", path, "--from", span, "--output", tmp_path / "out.csv")
        assert ran.code == 2 and message in ran.err and not (tmp_path / "out.csv").exists()


def test_replay_outlasts_throttling_a_length_limit_and_refused_steps(past, tmp_path):
    server, times = past

    def fault(asked):
        if len(flaky.ranges) in (0, 5):
            return refusal(429, "slow down", Retry_After="2")
        if asked.end - asked.start > 6 * 3600:
            return refusal(400, "err-mimir-max-total-query-length")
        if asked.query == "latency" and asked.start <= times[902] and asked.end >= times[900]:
            return refusal(422, "found duplicate series")
        return None

    with gateway(server, fault) as flaky:
        ran = monitord("replay", "--config", config(tmp_path, flaky.url), "--from", "2d", "--json")
    assert [alert["group"] for alert in json.loads(ran.out)["alerts"]] == ['{instance="a"}'] * 2
    assert re.search(r"query latency: skipped 3 steps between .* status 422: found duplicate series", ran.err)
    assert all(flaky.ranges[at + 1].at - flaky.ranges[at].at >= 2 for at in (0, 5))


def test_a_server_that_is_down_is_named(tmp_path):
    ran = monitord("replay", "--config", config(tmp_path, f"http://127.0.0.1:{free_port()}"), "--from", "1h")
    assert ran.code == 2 and "source fleet" in ran.err
