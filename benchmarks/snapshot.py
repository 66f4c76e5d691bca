"""How much snapshots delay the real daemon's ticks at 1 s, and how long a start, a reload and `status` take.

Run: python -m benchmarks.snapshot [SERIES]. It exits 1 if a tick is delayed by more than the target.
"""

import itertools
import json
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.daemon_process import own_metrics
from benchmarks.fleet import fleet_keys, page, prepare
from tests.running import daemon
from tests.servers import web_service

TARGET_DELAY_S = 0.1
TICKS = 20


def watch(url: str) -> list[dict[str, float]]:
    """The metrics after each tick. They are asked for in the middle of the interval, to delay none."""
    seen = [own_metrics(url)]
    while len(seen) < TICKS + 5:
        time.sleep((seen[-1]["monitord_last_tick_timestamp_seconds"] + 0.6 - time.time()) % 1)
        seen.append(own_metrics(url))
    return seen[5:]


def timed(action: Callable[[], object]) -> float:
    started = time.monotonic()
    action()
    return time.monotonic() - started


def main(series: int) -> int:
    keys = fleet_keys(series, 10)
    pages = itertools.cycle([page(keys, seed) for seed in range(3)])
    with tempfile.TemporaryDirectory() as folder, web_service(body=lambda _: next(pages)) as service:
        prepare(Path(folder), service.url, keys, 1, snapshot_interval="1h")
        started = time.monotonic()
        with daemon(Path(folder)) as running:
            start_s = time.monotonic() - started
            runs = {"without snapshots": watch(running.url)}
            config = json.loads(running.config.read_text()) | {"snapshot_interval": "2s"}
            reload_s = timed(lambda: running.reload(config))
            runs["with snapshots"] = seen = watch(running.url)
            config["monitors"]["fleet"]["for"] = "1m"
            rebuild_s, status_s = timed(lambda: running.reload(config)), timed(running.status)
    for name, ticks in runs.items():
        delay_s, took_s = (
            max(t[f"monitord_tick_{what}_seconds"] for t in ticks) for what in ("delay", "duration")
        )
        print(f"{name:18} latest start {delay_s * 1e3:5.1f} ms, longest tick {took_s * 1e3:4.0f} ms")
    written = len({tick["monitord_snapshot_last_success_timestamp_seconds"] for tick in seen} - {0})
    missed = seen[-1]["monitord_ticks_missed_total"] - seen[0]["monitord_ticks_missed_total"]
    size, write_s = seen[-1]["monitord_snapshot_size_bytes"], seen[-1]["monitord_snapshot_duration_seconds"]
    print(
        f"{written} snapshots of {size / 2**20:.0f} MiB, last in {write_s:.2f} s; {missed:.0f} ticks missed"
    )
    print(f"start {start_s:.2f} s, status {status_s:.2f} s")
    print(f"reload {reload_s:.2f} s, or {rebuild_s:.2f} s when a monitor has changed")
    met = written > 1 and not missed and delay_s <= TARGET_DELAY_S
    print(f"target {TARGET_DELAY_S * 1e3:.0f} ms: {'met' if met else 'MISSED'}")
    return int(not met)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 100_000))
