"""A container's CPU and memory, from cgroup v2 or v1. In a container, /proc shows the whole machine's."""

import os
from pathlib import Path
from typing import NamedTuple

from monitord.sources.host.kernel import lines, number, read

_MARKER_FILES = (".dockerenv", "run/.containerenv", "run/systemd/container", "run/secrets/kubernetes.io")
_MARKER_VARIABLES = ("container", "KUBERNETES_SERVICE_HOST", "ECS_CONTAINER_METADATA_URI_V4")


def in_container(root: Path) -> bool:
    # os.path.exists, unlike Path.exists, takes "permission denied" for a no.
    marked = any(os.path.exists(root / name) for name in _MARKER_FILES)  # noqa: PTH110
    return marked or any(name in os.environ for name in _MARKER_VARIABLES)


class CgroupV2(NamedTuple):
    path: Path

    def cpu_counters(self) -> dict[str, float]:
        stat = read(self.path / "cpu.stat")
        return {"used_s": number(stat, b"usage_usec ") / 1e6} | _throttling(stat)

    def cpu_quota(self) -> float:
        """In CPUs; NaN without one."""
        limit = read(self.path / "cpu.max")
        return number(limit) / number(limit, b" ")

    def memory_bytes(self) -> tuple[float, float]:
        """The working set, which leaves out cache that is ready to be dropped, and the limit or NaN."""
        cache = number(read(self.path / "memory.stat"), b"inactive_file ")
        return number(read(self.path / "memory.current")) - cache, number(read(self.path / "memory.max"))


class CgroupV1(NamedTuple):
    cpu: Path
    cpuacct: Path
    memory: Path

    def cpu_counters(self) -> dict[str, float]:
        used_s = number(read(self.cpuacct / "cpuacct.usage")) / 1e9
        return {"used_s": used_s} | _throttling(read(self.cpu / "cpu.stat"))

    def cpu_quota(self) -> float:
        """In CPUs; negative without one."""
        return number(read(self.cpu / "cpu.cfs_quota_us")) / number(read(self.cpu / "cpu.cfs_period_us"))

    def memory_bytes(self) -> tuple[float, float]:
        stat = read(self.memory / "memory.stat")
        used = number(read(self.memory / "memory.usage_in_bytes")) - number(stat, b"total_inactive_file ")
        return used, number(stat, b"hierarchical_memory_limit ")


def _throttling(stat: bytes) -> dict[str, float]:
    return {"periods": number(stat, b"nr_periods "), "throttled": number(stat, b"nr_throttled ")}


def find_cgroup(root: Path) -> CgroupV2 | CgroupV1 | None:
    """The whole container's cgroup. It is never looked up by our own process, which may be one service in it.

    A runtime mounts the container's cgroup at the top. Where the machine's whole tree is mounted instead,
    the container's is the one that holds its first process.
    """
    top = root / "sys/fs/cgroup"
    first: dict[str, str] = {}
    for line in lines(root / "proc/1/cgroup"):
        _, controllers, path = line.split(":", 2)
        first |= dict.fromkeys(controllers.split(","), path.removesuffix("init.scope").strip("/"))

    if read(top / "cgroup.controllers"):
        # The machine's root cgroup has no memory.current.
        paths = (top, top / first.get("", ""))
        return next((CgroupV2(path) for path in paths if read(path / "memory.current")), None)

    def directory(controller: str, needed: str) -> Path | None:
        path = top / controller
        if read(path / "cgroup.sane_behavior"):  # only the machine's root cgroup has it
            if not first.get(controller):
                return None
            path /= first[controller]
        return path if read(path / needed) else None

    cpuacct, memory = directory("cpuacct", "cpuacct.usage"), directory("memory", "memory.usage_in_bytes")
    if cpuacct and memory:
        return CgroupV1(directory("cpu", "cpu.shares") or cpuacct, cpuacct, memory)
    return None
