"""CPU and memory of the real daemon for a fleet, against what prometheus-client needs only to parse it.

A tick is all of: fetch over loopback, parse, score, learn, and serve one gzipped scrape of /metrics.
Run: python -m benchmarks.fleet [SERIES ...] [--per-group 10]. It exits 1 if a target is missed.
"""

import argparse
import itertools
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.daemon_process import cpu_s, own_metrics, peak_resident_bytes
from monitord.config import load
from monitord.daemon.daemon import Options
from monitord.series import Reading
from monitord.state.format import Saved, encode, write
from tests.running import Daemon, daemon
from tests.servers import wait_for, web_service

TARGET_SHARE = 0.25
TARGET_BYTES_PER_SERIES = 3 * 2**10
TICKS = 32  # two whole blocks, since learning happens once in each


def fleet_keys(series: int, per_group: int) -> list[str]:
    groups = range(series // per_group)
    return [f'load_{m}{{instance="web-{n}:9100",job="node"}}' for m in range(per_group) for n in groups]


def page(keys: list[str], seed: int) -> bytes:
    values = np.random.default_rng(seed).normal(100, 2, len(keys)).round(3).tolist()
    lines = []
    for name, pairs in itertools.groupby(zip(keys, values, strict=True), lambda p: p[0].partition("{")[0]):
        lines += [f"# TYPE {name} gauge\n", *(f"{key} {value}\n" for key, value in pairs)]
    return "".join(lines).encode()


def prepare(directory: Path, url: str, keys: list[str], interval_s: float, **top: object) -> None:
    """Write a config with the default model, and a state that is past its warm-up.

    A seasonal table takes its whole memory when its series joins, so it need not be filled to be measured.
    """
    place, limit = Daemon(directory), {"max_series": len(keys) + 1}
    source = {"type": "scrape", "url": url, **limit}
    config = {"interval": f"{round(interval_s * 1000)}ms", "sources": {"app": source}, **limit, **top}
    place.write(config | {"monitors": {"fleet": {"by": ["instance"]}}})
    engine, rng = Options().engine(load(place.config)), np.random.default_rng(0)
    named, start = [f"app.{key}" for key in keys], time.time() - 128 * interval_s
    for row in range(128):
        engine.tick(start + row * interval_s, {"app": Reading(named, rng.normal(100, 2, len(keys)))})
    place.state_dir.mkdir()
    write(place.state_dir / "state.bin", encode(Saved(engine.snapshot(), [])))


def measure(series: int, per_group: int) -> tuple[float, float, int, int]:
    """CPU seconds of a tick, those of the peer, the most resident bytes between ticks, and the most ever."""
    keys, interval_s = fleet_keys(series, per_group), max(0.25, series / 100_000)
    pages = itertools.cycle([page(keys, seed) for seed in range(7)])
    with tempfile.TemporaryDirectory() as folder, web_service(body=lambda _: next(pages)) as service:
        prepare(Path(folder), service.url, keys, interval_s)
        with daemon(Path(folder)) as running:
            process = psutil.Process(running.process.pid)

            def scraped_tick() -> dict[str, float]:
                """The scrape comes late in the interval, when the tick's work is done."""
                asked = len(service.requests)
                wait_for(lambda: len(service.requests) > asked, 600)
                time.sleep(interval_s * 0.6)
                return own_metrics(running.url)

            wait_for(lambda: scraped_tick().get("monitord_source_up"), 600)
            first = [scraped_tick() for _ in range(3)][-1]
            started, fetched = cpu_s(process), len(service.requests)
            resident = 0
            while (last := scraped_tick())["monitord_ticks_total"] < first["monitord_ticks_total"] + TICKS:
                assert last["monitord_source_series"] == last["monitord_tracked_series"] == len(keys)
                resident = max(resident, process.memory_info().rss)
            tick_s = (cpu_s(process) - started) / (len(service.requests) - fetched)
            peak = peak_resident_bytes(process)
    text, started = next(pages).decode(), time.process_time()
    assert sum(len(family.samples) for family in text_string_to_metric_families(text)) == len(keys)
    return tick_s, time.process_time() - started, resident, peak


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("series", nargs="*", type=int, default=[10_000, 100_000, 1_000_000])
    parser.add_argument("--per-group", type=int, default=10, help="series of each instance")
    options, met = parser.parse_args(), True
    print("   series   tick ms  µs/series   peer ms  share  resident MiB  KiB/series  peak MiB")
    for series in options.series:
        tick_s, peer_s, resident, peak = measure(series, options.per_group)
        print(
            f"{series:9,} {tick_s * 1e3:9.1f} {tick_s / series * 1e6:10.2f} {peer_s * 1e3:9.0f} "
            f"{tick_s / peer_s:6.2f} {resident / 2**20:13.0f} {resident / series / 2**10:11.2f} "
            f"{peak / 2**20:9.0f}",
            flush=True,
        )
        if series >= 100_000:
            met &= tick_s <= TARGET_SHARE * peer_s and resident <= TARGET_BYTES_PER_SERIES * series
    print(f"targets from 100,000 series: share {TARGET_SHARE}, 3 KiB a series: {'met' if met else 'MISSED'}")
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
