"""`run --record`, then `replay`."""

import csv
import math

import pytest

from tests.running import Gauges, command, daemon, scraping
from tests.servers import web_service


def test_a_replay_of_the_recording_gives_the_live_verdicts(tmp_path):
    gauges, live = Gauges({"latency_seconds": 0.1, "load": 5}), {}

    def follow(state):
        while True:
            now = {s.name.removeprefix("monitord_"): s for s in running.samples()}
            score = now["anomaly_score"].value if "anomaly_score" in now else math.nan
            live[now["last_tick_timestamp_seconds"].value] = score, now["alert_firing"].value
            if now["monitor_state"].labels["state"] == state:
                return
            assert now["ticks_total"].value < 1000

    with web_service(body=gauges) as service, web_service(body=Gauges({"queue": 3})) as slower:
        config = scraping(service, {"series": ["*"]})
        config["sources"]["slower"] = {"type": "scrape", "url": slower.url, "interval": "100ms"}
        with daemon(tmp_path, config, "--record", tmp_path / "r.csv") as running:
            running.wait_ticks(1)
            follow("ok")
            gauges.levels |= {"latency_seconds": 3, 'late{a="1,2"}': 7}
            follow("firing")
            gauges.levels["latency_seconds"] = 0.001  # an improvement, which only the series' traits can tell
            follow("ok")
    done = command("replay", tmp_path / "r.csv", "--config", running.config, "--output", tmp_path / "out.csv")
    assert done.returncode == 0, done.stderr
    with (tmp_path / "r.csv").open() as recorded, (tmp_path / "out.csv").open() as replayed:
        pairs = list(zip(csv.DictReader(recorded), csv.DictReader(replayed), strict=True))
    assert 'app.late{a="1,2"}' in pairs[0][0]
    rows = {float(sample["timestamp"]): verdict for sample, verdict in pairs}
    assert len(live) > 10
    for time, (score, firing) in live.items():
        assert float(rows[time]["firing"]) == firing
        assert float(rows[time]["score"] or "nan") == pytest.approx(score, rel=1e-4, nan_ok=True)
