"""`--shard I/N`."""

import contextlib

import numpy as np

from monitord.config import load
from monitord.daemon.daemon import Options
from monitord.series import Reading, Shard
from tests.running import Gauges, daemon, scraping
from tests.servers import wait_for, web_service

KEYS = [f'{metric}{{instance="web-{n}"}}' for metric in ("load", "queue") for n in range(12)]


def test_three_shards_give_exactly_the_verdicts_of_one_engine(tmp_path):
    (tmp_path / "m.yaml").write_text("monitors: {fleet: {by: [instance]}, whole: {}}")
    config, values = load(tmp_path / "m.yaml"), np.random.default_rng(0).lognormal(0, 0.2, (700, len(KEYS)))
    values[500:520, ::5] += 30

    def verdicts(shard):
        steps = Options(shard=shard).engine(config).step(np.arange(700) * 300.0, {"s": Reading(KEYS, values)})
        return [
            (v.monitor, key, v.rows.start, v.score[:, at].tobytes(), v.state[:, at].tolist())
            for v in steps
            for at, key in enumerate(v.group_keys)
            if key is not None
        ]

    whole, parts = verdicts(Shard()), [verdicts(Shard(number, 3)) for number in range(3)]
    assert all(parts)
    assert any(3 in states for *_, states in whole)
    assert sorted(row for part in parts for row in part) == sorted(whole)


def test_three_processes_share_the_groups_and_their_alerts(tmp_path):
    gauges = Gauges(dict.fromkeys(KEYS, 10))

    def instances(name):
        samples = [sample for running in shards for sample in running.samples()]
        return sorted(s.labels["instance"] for s in samples if s.name == f"monitord_{name}" and s.value)

    with web_service(body=gauges) as service, contextlib.ExitStack() as stack:
        config = scraping(service, {"by": ["instance"]})
        shards = [
            stack.enter_context(daemon(tmp_path / str(n), config, "--shard", f"{n}/3")) for n in range(3)
        ]
        wait_for(lambda: instances("monitor_ready") == sorted(f"web-{n}" for n in range(12)))
        gauges.levels |= dict.fromkeys(KEYS[:5], 500)
        wait_for(lambda: instances("alert_firing") == [f"web-{n}" for n in range(5)])
