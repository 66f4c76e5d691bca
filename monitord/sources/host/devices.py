"""Disks and network interfaces, each read alone: a total would jump when one comes or goes."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

import psutil

from monitord.core.keys import make_key
from monitord.sources.rates import NamedCounters

_REMOVABLE = re.compile(r"(sr|fd)\d+")
_ETHERNET = re.compile(r"(eth|en|venet)\d+")


class _Chosen:
    """The devices to watch, each with its labels as they stand in a key. A name is judged once."""

    def __init__(self, globs: Sequence[str] | None, is_real: Callable[[str], bool]) -> None:
        self._wanted = is_real if globs is None else lambda name: any(fnmatchcase(name, g) for g in globs)
        self._labels: dict[str, str] = {}

    def among(self, names: Iterable[str]) -> dict[str, str]:
        known = self._labels
        self._labels = {name: known[name] if name in known else self._judge(name) for name in names}
        return {name: labels for name, labels in self._labels.items() if labels}

    def _judge(self, name: str) -> str:
        return make_key("", {"device": name}) if self._wanted(name) else ""


class Disks:
    def __init__(self, root: Path, globs: Sequence[str] | None) -> None:
        block = root / "sys/block"

        def is_real(name: str) -> bool:
            """Partitions, LVM, RAID and loop devices repeat their disks' traffic, and have no hardware."""
            hardware = (block / name.replace("/", "!") / "device").exists() or not block.exists()
            return hardware and not _REMOVABLE.fullmatch(name)

        self._chosen = _Chosen(globs, is_real)
        self._counters = NamedCounters()

    def values(self, elapsed_s: float) -> dict[str, float]:
        try:
            disks = psutil.disk_io_counters(perdisk=True, nowrap=False)
        except (OSError, NotImplementedError):  # sandboxes such as gVisor have no disk statistics
            disks = {}
        chosen = self._chosen.among(disks)
        totals: dict[str, float] = {}
        for name in chosen:
            disk = disks[name]
            totals[f"{name} read"], totals[f"{name} write"] = disk.read_bytes, disk.write_bytes
            totals[f"{name} requests"] = disk.read_count + disk.write_count
            totals[f"{name} waited"] = (disk.read_time + disk.write_time) / 1000
            totals[f"{name} busy"] = getattr(disk, "busy_time", math.nan) / 1000
        rise = self._counters.increases(totals)
        values = {}
        for name, labels in chosen.items():
            requests = rise[f"{name} requests"] or math.nan
            values[f"disk_latency_seconds{labels}"] = rise[f"{name} waited"] / requests
            values[f"disk_read_bytes_per_second{labels}"] = rise[f"{name} read"] / elapsed_s
            values[f"disk_write_bytes_per_second{labels}"] = rise[f"{name} write"] / elapsed_s
            values[f"disk_busy_ratio{labels}"] = min(rise[f"{name} busy"] / elapsed_s, 1.0)
        return values


class Interfaces:
    def __init__(self, root: Path, globs: Sequence[str] | None) -> None:
        def is_real(name: str) -> bool:
            """A container's eth0 has no hardware either, but it is all that the container has."""
            return bool(_ETHERNET.fullmatch(name)) or (root / "sys/class/net" / name / "device").exists()

        self._chosen = _Chosen(globs, is_real)
        self._counters = NamedCounters()

    def values(self, elapsed_s: float) -> dict[str, float]:
        interfaces = psutil.net_io_counters(pernic=True, nowrap=False)
        totals: dict[str, float] = {}
        for name, labels in self._chosen.among(interfaces).items():
            interface = interfaces[name]
            totals[f"network_receive_bytes_per_second{labels}"] = interface.bytes_recv
            totals[f"network_transmit_bytes_per_second{labels}"] = interface.bytes_sent
            totals[f"network_errors_per_second{labels}"] = interface.errin + interface.errout
            totals[f"network_drops_per_second{labels}"] = interface.dropin + interface.dropout
        return {key: rise / elapsed_s for key, rise in self._counters.increases(totals).items()}
