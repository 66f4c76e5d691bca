"""CPU, memory and pressure, joined with the devices' and filesystems' figures."""

import logging
import math
import os
import time
from pathlib import Path

import psutil

from monitord.series import Reading
from monitord.sources.base import Context, SourceError
from monitord.sources.host.cgroup import CgroupV1, CgroupV2, find_cgroup, in_container
from monitord.sources.host.devices import Disks, Interfaces
from monitord.sources.host.filesystems import Filesystems
from monitord.sources.host.kernel import number, read
from monitord.sources.host.settings import HostSettings
from monitord.sources.rates import NamedCounters, Stopwatch
from monitord.sources.readings import Readings

log = logging.getLogger(__name__)


class _Machine:
    def __init__(self) -> None:
        self._counters = NamedCounters()

    def values(self, elapsed_s: float) -> dict[str, float]:
        cpus = os.cpu_count() or 1
        times = psutil.cpu_times()._asdict()
        # Guest time is already part of user and nice time.
        rise = self._counters.increases({mode: s for mode, s in times.items() if "guest" not in mode})
        # Steal and iowait are known to run backward, and steal to leap ahead by more time than has passed.
        spent = {mode: s if s <= 2 * cpus * elapsed_s + 0.1 else 0.0 for mode, s in rise.items()}
        total = math.nan if math.isnan(rise["idle"] + elapsed_s) else sum(spent.values()) or math.nan
        waits = {f"cpu_{mode}_ratio": spent[mode] / total for mode in ("iowait", "steal") if mode in spent}
        busy = sum(s for mode, s in spent.items() if mode not in ("idle", "iowait", "steal"))
        memory = psutil.virtual_memory()
        return {
            "cpu_ratio": busy / total,
            **waits,
            "load_per_cpu": os.getloadavg()[0] / cpus,
            "memory_used_ratio": 1 - memory.available / memory.total,
        }


class _Swap:
    """psutil takes long to read this, so a machine without swap is asked again only once a minute."""

    def __init__(self) -> None:
        self._counters = NamedCounters()
        self._next_look = -math.inf

    def values(self, elapsed_s: float) -> dict[str, float]:
        if time.monotonic() < self._next_look:
            return {}
        swap = psutil.swap_memory()
        rise = self._counters.increases({"moved": swap.sin + swap.sout} if swap.total else {})
        if not swap.total:
            self._next_look = time.monotonic() + 60
            return {}
        return {"swap_used_ratio": swap.used / swap.total, "swap_bytes_per_second": rise["moved"] / elapsed_s}


class _Container:
    """Use as a share of the container's limits, or of the machine where it has none."""

    def __init__(self, cgroup: CgroupV2 | CgroupV1) -> None:
        self._cgroup = cgroup
        self._counters = NamedCounters()
        self._machine_bytes = psutil.virtual_memory().total

    def values(self, elapsed_s: float) -> dict[str, float]:
        rise = self._counters.increases(self._cgroup.cpu_counters())
        quota, cpus = self._cgroup.cpu_quota(), len(os.sched_getaffinity(0))
        used, limit = self._cgroup.memory_bytes()
        values = {
            "cpu_ratio": min(rise["used_s"] / elapsed_s / (quota if 0 < quota < cpus else cpus), 1.0),
            "memory_used_ratio": max(used, 0.0)
            / (limit if 0 < limit < self._machine_bytes else self._machine_bytes),
        }
        if quota > 0:
            values["cpu_throttled_ratio"] = rise["throttled"] / (rise["periods"] or 1)
        return values


class _Stalls:
    """Pressure stalls and TCP retransmits, which only Linux has."""

    def __init__(self, root: Path, cgroup: CgroupV2 | CgroupV1 | None) -> None:
        self._snmp = root / "proc/net/snmp"
        self._counters = NamedCounters()
        self._pressure = {}
        for resource in ("cpu", "memory", "io"):
            own = isinstance(cgroup, CgroupV2) and cgroup.path / f"{resource}.pressure"
            if read(path := own or root / "proc/pressure" / resource):
                self._pressure[f"pressure_{resource}_ratio"] = path

    def values(self, elapsed_s: float) -> dict[str, float]:
        totals = {metric: number(read(path), b"total=") / 1e6 for metric, path in self._pressure.items()}
        tcp = [line.split() for line in read(self._snmp).splitlines() if line.startswith(b"Tcp:")]
        if len(tcp) == 2 and b"RetransSegs" in tcp[0]:
            totals["tcp_retransmits_per_second"] = number(tcp[1][tcp[0].index(b"RetransSegs")])
        return {metric: rise / elapsed_s for metric, rise in self._counters.increases(totals).items()}


class Host:
    """`root` is where /proc and /sys are found, apart from the files that psutil reads."""

    def __init__(self, settings: HostSettings, context: Context, root: Path = Path("/")) -> None:
        contained = settings.scope == "container" or (settings.scope == "auto" and in_container(root))
        cgroup = find_cgroup(root) if contained else None
        self._lacks_cgroup = settings.scope == "container" and not cgroup
        if cgroup:
            log.info("%s: CPU and memory are this container's; disks are the machine's", context.name)
        elif contained:
            log.info("%s: no container cgroup found, so CPU and memory are the whole machine's", context.name)
        self._parts: list[_Machine | _Swap | _Container | _Stalls | Disks | Interfaces] = []
        self._parts += [_Container(cgroup)] if cgroup else [_Machine(), _Swap()]
        self._parts += [
            _Stalls(root, cgroup),
            Disks(root, settings.disks),
            Interfaces(root, settings.interfaces),
        ]
        self._filesystems = Filesystems(context.name, root, settings.mountpoints)
        self._stopwatch = Stopwatch(context.interval_s)
        self._readings = Readings(context.name)

    async def sample(self, now: float) -> Reading:
        if self._lacks_cgroup:
            raise SourceError("scope is container, but /sys/fs/cgroup holds no container's cgroup")
        elapsed_s = self._stopwatch.lap()
        values: dict[str, float] = {}
        try:
            for part in self._parts:
                values |= part.values(elapsed_s)
        except OSError as error:
            self._stopwatch.forget()  # some counters were read and some were not
            raise SourceError(f"cannot read {error.filename}: {error.strerror}") from None
        return self._readings.of(values | self._filesystems.values())
