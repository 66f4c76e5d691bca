"""Measuring a running process from outside."""

import gzip
import re
import urllib.request
from pathlib import Path

import psutil

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
_SAMPLE = re.compile(rb"\n((?:monitord|process)_\w+)(?:\{.*\})? (\S+)")


def cpu_s(process: psutil.Process) -> float:
    """Of its live threads, by the scheduler's own count; `cpu_times` comes in steps of 10 ms."""
    counts = Path(f"/proc/{process.pid}/task").glob("*/schedstat")
    return sum(int(file.read_text().split()[0]) for file in counts) / 1e9 or sum(process.cpu_times()[:2])


def peak_resident_bytes(process: psutil.Process) -> int:
    return 1024 * int(Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()[0])


def scrape(url: str) -> bytes:
    """As Prometheus asks for it."""
    request = urllib.request.Request(f"{url}/metrics", headers={"Accept-Encoding": "gzip"})
    with _DIRECT.open(request, timeout=600) as reply:
        return gzip.decompress(reply.read())


def own_metrics(url: str) -> dict[str, float]:
    """The daemon's metrics of itself, by name; of several with one name, the last."""
    text = scrape(url)
    own = _SAMPLE.findall(text, text.index(b"# HELP monitord_tracked_series"))
    return {name.decode(): float(value) for name, value in own}
