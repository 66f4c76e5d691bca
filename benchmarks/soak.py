"""Bad days: series churn on a simulated clock, then the real daemon under every kind of abuse at once.

Run: python -m benchmarks.soak [--ticks 1000000] [--minutes 20]. A crash, a missed tick or growth fails.
"""

import argparse
import contextlib
import itertools
import resource
import socket
import statistics
import sys
import tempfile
import time
from collections import deque
from pathlib import Path

import numpy as np
import psutil

from benchmarks.daemon_process import own_metrics
from monitord.core.settings import Duration
from monitord.engine.engine import Engine
from monitord.engine.settings import EngineSettings, MonitorSettings
from monitord.outputs.exposition import Exposition
from monitord.series import Reading
from tests.running import Gauges, daemon
from tests.servers import process, program, web_service

IDLE_CONNECTIONS = 500
SLACK = {"MiB": 4, "threads": 1, "descriptors": 10}


def usage(of: psutil.Process) -> dict[str, float]:
    return {"MiB": of.memory_info().rss / 2**20, "threads": of.num_threads(), "descriptors": of.num_fds()}


def flat(history: list[dict[str, float]]) -> bool:
    """The last quarter against the second, by medians. The first is for caches to fill."""
    quarter, held = len(history) // 4, True
    for name, slack in SLACK.items():
        parts = history[quarter : 2 * quarter], history[-quarter:]
        early, late = (statistics.median(moment[name] for moment in part) for part in parts)
        print(f"  {name:12} {early:7.1f} -> {late:7.1f}")
        held &= late <= early + slack
    return held


def churn(ticks: int) -> bool:
    """Of 20 pods, one is replaced every 50 ticks, and now and then one has a fault."""
    settings = EngineSettings(monitors={"pods": MonitorSettings(by=("pod",))}, expire_after=Duration(600))
    engine, exposition, rng = Engine(settings, live=True), Exposition(), np.random.default_rng(0)
    history, most = [], 0
    for tick in range(ticks):
        if tick % 50 == 0:
            keys = [
                f'app.{metric}{{pod="p{tick // 50 + n}"}}' for n in range(20) for metric in ("load", "queue")
            ]
        values = rng.normal(100, 2, len(keys))
        values[10] += 500 * (tick % 200 < 10)
        engine.tick(1.8e9 + 5.0 * tick, {"app": Reading(keys, values)})
        if tick % 30 == 0:
            exposition.render(view := engine.view())
            most = max(most, view.tracked_series)
        if tick % max(ticks // 100, 1) == 0:
            history.append(usage(psutil.Process()))
    alerts = view.monitors["pods"].alerts_total
    print(f"{ticks:,} ticks: {2 * (20 + ticks // 50):,} series, at most {most} at once, {alerts:,} alerts")
    return flat(history) and most < 60


def abuse(seconds: int) -> bool:
    """A file size limit stands in for the full disk, since it needs no root and makes the same calls fail."""
    gauges = Gauges({f'load{{instance="{n}"}}': 100 for n in range(200)})
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        steady, flapping = (stack.enter_context(web_service(body=gauges)) for _ in range(2))
        silent = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        endless = stack.enter_context(
            web_service(body=lambda _: (time.sleep(0.01) or b"#\n" for _ in itertools.count()))
        )
        urls = {"steady": steady.url, "flapping": flapping.url, "endless": endless.url}
        urls["silent"] = f"http://127.0.0.1:{silent.getsockname()[1]}"
        sources = {name: {"type": "scrape", "url": url} for name, url in urls.items()}
        sources |= {"host": {"type": "host"}, "probe": {"type": "http", "url": flapping.url}}
        config = {"interval": "1s", "snapshot_interval": "3s", "max_record_bytes": 2**18, "sources": sources}
        running = stack.enter_context(daemon(folder, config, "--record", folder / "samples.csv"))
        load = [
            program("wrk"),
            "-t1",
            "-c8",
            f"-d{seconds}s",
            "-HAccept-Encoding: gzip",
            f"{running.url}/metrics",
        ]
        wrk = stack.enter_context(process(load, folder / "wrk.log"))
        target, address = (
            psutil.Process(running.process.pid),
            ("127.0.0.1", int(running.url.rpartition(":")[2])),
        )
        unlimited = target.rlimit(resource.RLIMIT_FSIZE)
        idle = deque(socket.create_connection(address) for _ in range(IDLE_CONNECTIONS))
        history, failures, latest_s = [], 0, 0.0
        for second in range(seconds):
            time.sleep(1 - time.monotonic() % 1)
            for _ in range(10):  # or the idle timeout would close them all
                idle.popleft().close()
                idle.append(socket.create_connection(address))
            flapping.status, flapping.delay_s = [(200, 0), (500, 0), (200, 0), (200, 3)][second // 4 % 4]
            target.rlimit(resource.RLIMIT_FSIZE, (2**16, unlimited[1]) if second % 30 >= 20 else unlimited)
            if second % 30 in (3, 9, 15):
                running.reload("broken: [" if second % 30 == 9 else config | {"max_series": 10_000 + second})
            metrics = own_metrics(running.url)
            failures += not metrics["monitord_snapshot_last_successful"]
            latest_s = max(latest_s, metrics["monitord_tick_delay_seconds"])
            history.append(usage(target))
        wrk.wait()
        served = next(line for line in (folder / "wrk.log").read_text().splitlines() if "requests in" in line)
        for connection in idle:
            connection.close()
    ticks, missed = metrics["monitord_ticks_total"], metrics["monitord_ticks_missed_total"]
    print(f"{ticks:.0f} ticks, {missed:.0f} missed, the latest by {latest_s * 1e3:.0f} ms")
    print(
        f"  wrk: {served.strip()}; snapshots failing for {failures} s; exit code {running.process.returncode}"
    )
    return flat(history) and not missed and failures > 0 and running.process.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ticks", type=int, default=1_000_000, help="of churn; 0 skips it")
    parser.add_argument("--minutes", type=int, default=20, help="of the real daemon; 0 skips it")
    options = parser.parse_args()
    held = [not options.ticks or churn(options.ticks), not options.minutes or abuse(60 * options.minutes)]
    print("held" if all(held) else "FAILED")
    return int(not all(held))


if __name__ == "__main__":
    sys.exit(main())
