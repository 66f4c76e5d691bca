"""The daemon on the host source at 1 s, against node_exporter's defaults, each scraped every second.

Run: python -m benchmarks.host [SECONDS]. It exits 1 if a target is missed.
"""

import sys
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.daemon_process import cpu_s, scrape
from tests.running import daemon
from tests.servers import node_exporter

TARGET_SHARE = 0.5
TARGET_RESIDENT_BYTES = 60 * 2**20


def main(seconds: int) -> int:
    with tempfile.TemporaryDirectory() as folder, node_exporter(None) as peer:
        with daemon(Path(folder), "interval: 10ms") as running:  # so that it is measured past its warm-up
            running.wait("monitor_ready")
        with daemon(Path(folder), "interval: 1s") as running:
            servers = {"monitord": running, "node_exporter": peer}
            processes = {name: psutil.Process(server.process.pid) for name, server in servers.items()}
            for second in range(-3, seconds):
                if second == 0:
                    started = {name: cpu_s(process) for name, process in processes.items()}
                time.sleep(1 - time.monotonic() % 1)
                for server in servers.values():
                    scrape(server.url)
            used_s = {name: (cpu_s(process) - started[name]) / seconds for name, process in processes.items()}
            resident = {name: process.memory_info().rss for name, process in processes.items()}
    for name in servers:
        print(
            f"{name:14} {used_s[name] * 1e3:5.2f} ms CPU a second, {resident[name] / 2**20:5.1f} MiB resident"
        )
    share = used_s["monitord"] / used_s["node_exporter"]
    met = share <= TARGET_SHARE and resident["monitord"] <= TARGET_RESIDENT_BYTES
    print(f"share {share:.2f}; targets {TARGET_SHARE} and 60 MiB: {'met' if met else 'MISSED'}")
    return int(not met)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 64))
