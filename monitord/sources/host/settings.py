"""The keys and series of the `host` source."""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Literal

from monitord.series import Traits
from monitord.sources.base import Context, Source, SourceSettings
from monitord.sources.conventions import FULL

_MIB = 2.0**20


def _rising(unit: str, min_change: float, limit: float | None = None) -> Traits:
    return Traits(unit=unit, direction="up", min_change=min_change, max=limit)


# An idle machine barely varies, so any chore would be many deviations out. Each smallest change is set above
# what chores cause and below what saturation does. No fall is harmful here: a machine may go idle.
TRAITS = {
    "cpu_ratio": _rising("ratio", 0.35),
    "cpu_iowait_ratio": _rising("ratio", 0.2),
    "cpu_steal_ratio": _rising("ratio", 0.15),
    "cpu_throttled_ratio": _rising("ratio", 0.25),
    "load_per_cpu": _rising("", 1.0),
    "memory_used_ratio": _rising("ratio", 0.15, limit=FULL),
    "swap_used_ratio": _rising("ratio", 0.25),  # Healthy machines fill their swap, so it has no limit.
    "swap_bytes_per_second": _rising("bytes/s", 5 * _MIB),
    "pressure_cpu_ratio": _rising("ratio", 0.35),
    "pressure_memory_ratio": _rising("ratio", 0.1),
    "pressure_io_ratio": _rising("ratio", 0.25),
    "filesystem_used_ratio": _rising("ratio", 0.1, limit=FULL),
    "filesystem_inodes_used_ratio": _rising("ratio", 0.1, limit=FULL),
    "filesystems_unresponsive": _rising("", 0.0, limit=0),
    "disk_latency_seconds": _rising("seconds", 0.05),
    "disk_read_bytes_per_second": _rising("bytes/s", 50 * _MIB),
    "disk_write_bytes_per_second": _rising("bytes/s", 50 * _MIB),
    "disk_busy_ratio": _rising("ratio", 0.4),
    "network_receive_bytes_per_second": _rising("bytes/s", 25 * _MIB),
    "network_transmit_bytes_per_second": _rising("bytes/s", 25 * _MIB),
    "network_errors_per_second": _rising("1/s", 5),
    "network_drops_per_second": _rising("1/s", 50),
    "tcp_retransmits_per_second": _rising("1/s", 50),
}


class HostSettings(SourceSettings, tag="host", frozen=True, kw_only=True):
    scope: Literal["auto", "machine", "container"] = "auto"  # whose CPU and memory
    disks: tuple[str, ...] | None = None  # globs; unless set, the real ones
    interfaces: tuple[str, ...] | None = None
    mountpoints: tuple[str, ...] | None = None

    def open(self, context: Context) -> AbstractAsyncContextManager[Source]:
        from monitord.sources.host.source import Host

        return nullcontext(Host(self, context))

    def metrics(self) -> Sequence[str]:
        return list(TRAITS)

    def traits(self, metric: str) -> Traits:
        return TRAITS.get(metric, Traits())
