import asyncio
import logging
import math
import os
import sys
import threading

import numpy as np
import psutil
import pytest

from monitord.sources.base import Context, SourceError
from monitord.sources.host import cgroup, filesystems
from monitord.sources.host.settings import TRAITS, HostSettings
from monitord.sources.host.source import Host
from tests.servers import wait_for
from tests.sources.sampling import as_dict, opened

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the fixture trees are Linux's")

nan = math.nan
GIB = 2**30


class Machine:
    """A /proc and a /sys of four CPUs and 16 GiB, sampled every ten seconds."""

    def __init__(self, root, clock):
        self.root, self.clock, self.host = root, clock, None
        memory = {"MemTotal": 16, "MemFree": 2, "MemAvailable": 12, "SwapTotal": 4, "SwapFree": 3}
        memory |= dict.fromkeys(["Buffers", "Cached", "Shmem", "Active", "Inactive"], 0)
        self.write({"proc/meminfo": "".join(f"{name}: {gib * 2**20} kB\n" for name, gib in memory.items())})
        self.write({"proc/vmstat": "pswpin 0\npswpout 0\n", "proc/1/cgroup": "0::/init.scope\n"})
        self.write({"sys/block/sda/device": "", "sys/block/sdb/device": "", "sys/block/sr0/device": ""})
        self.write({"sys/class/net/wlp1s0/device": ""})
        self.cpu()
        self.disks()
        self.interfaces()

    def write(self, files, under=""):
        for name, text in files.items():
            (self.root / under / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / under / name).write_text(str(text))

    def cpu(self, user=0, idle=0, iowait=0, steal=0, guest=0):
        seconds = [user, 0, 0, idle, iowait, 0, 0, steal, guest, 0]
        self.write({"proc/stat": f"cpu  {' '.join(str(s * 100) for s in seconds)}\n"})

    def disks(self, **requests):
        """Each request reads 4 KiB in 5 ms."""
        rows = [f"8 0 {name} {n} 0 {n * 8} {n * 5} 0 0 0 0 0 {n * 5} 0\n" for name, n in requests.items()]
        self.write({"proc/diskstats": "".join(rows)})

    def interfaces(self, **received):
        rows = [f"{name}: {size}{' 0' * 15}\n" for name, size in received.items()]
        self.write({"proc/net/dev": "header\nheader\n" + "".join(rows)})

    def sample(self, **keys):
        self.host = self.host or Host(HostSettings(**keys), Context("host", 10, 10), self.root)
        self.clock.advance(10)
        return {key[5:]: value for key, value in as_dict(asyncio.run(self.host.sample(0))).items()}


@pytest.fixture
def machine(tmp_path, clock, monkeypatch):
    machine = Machine(tmp_path, clock)
    monkeypatch.setattr(psutil, "PROCFS_PATH", str(tmp_path / "proc"))
    monkeypatch.setattr(os, "cpu_count", lambda: 4)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 2, 3})
    monkeypatch.setattr(cgroup, "_MARKER_VARIABLES", ())
    return machine


def test_this_machine_gives_only_declared_series_within_their_ranges(clock):
    with opened(HostSettings(), clock) as host:
        wait_for(lambda: host.values()["cpu_ratio"] >= 0)
        values = wait_for(lambda: any("filesystem_used" in key for key in host.values()) and host.values())
    assert {key.partition("{")[0] for key in values} <= set(TRAITS)
    assert 0 < values["memory_used_ratio"] < 1
    assert not any(value < 0 or ("_ratio" in key and value > 1) for key, value in values.items())


def test_figures_are_worked_out_from_the_kernels_counters(machine):
    def state(n):
        machine.cpu(user=20 * n, guest=10 * n, idle=14 * n, iowait=4 * n, steal=2 * n)
        machine.disks(sda=100 * n)
        machine.interfaces(eth0=5000 * n)
        machine.write({"proc/pressure/io": f"some avg10=9.00 total={n}000000\nfull avg10=0.00 total=7\n"})
        machine.write({"proc/net/snmp": f"Ip: A\nIp: 1\nTcp: MaxConn RetransSegs\nTcp: -1 {30 * n}\n"})
        return machine.sample()

    first, second = state(1), state(2)
    expected = {
        "cpu_ratio": 0.5,
        "cpu_iowait_ratio": 0.1,
        "cpu_steal_ratio": 0.05,
        "pressure_io_ratio": 0.1,
        "tcp_retransmits_per_second": 3,
        'disk_latency_seconds{device="sda"}': 0.005,
        'disk_read_bytes_per_second{device="sda"}': 40960,
        'disk_busy_ratio{device="sda"}': 0.05,
        'network_receive_bytes_per_second{device="eth0"}': 500,
    }
    assert {key: second[key] for key in expected} == pytest.approx(expected)
    assert all(math.isnan(first[key]) for key in expected)
    assert (first["memory_used_ratio"], first["swap_used_ratio"]) == (0.25, 0.25)
    assert math.isnan(machine.sample()['disk_latency_seconds{device="sda"}'])


def test_steal_that_runs_backward_or_leaps_gives_no_spike(machine):
    samples = []
    for tick, steal in enumerate([5000, 4000, 5000, 10**9, 0]):
        machine.cpu(user=4 * tick, idle=36 * tick, steal=steal, iowait=9 - tick)
        samples.append(machine.sample())
    assert [(s["cpu_ratio"], s["cpu_steal_ratio"], s["cpu_iowait_ratio"]) for s in samples[1:]] == [
        (0.1, 0, 0)
    ] * 4


def test_idle_time_that_falls_with_an_unplugged_cpu_is_not_full_load(machine):
    machine.cpu(user=10, idle=900)
    machine.sample()
    machine.cpu(user=11, idle=700)
    assert math.isnan(machine.sample()["cpu_ratio"])


def test_devices_that_wrap_come_and_go_give_no_spike(machine):
    disk, interface = (
        'disk_read_bytes_per_second{device="sdb"}',
        'network_receive_bytes_per_second{device="eth1"}',
    )
    seen = []
    for tick, total in enumerate([None, 2**32 - 20, 2**32 - 10, 0, 10, None, 10**9]):
        machine.disks(sda=tick, **({} if total is None else {"sdb": total}))
        machine.interfaces(**({} if total is None else {"eth1": total}))
        values = machine.sample()
        seen.append((values.get(disk, "absent"), values.get(interface, "absent")))
        assert not tick or values[disk.replace("sdb", "sda")] == 409.6
    absent, unknown, steady = ("absent", "absent"), (nan, nan), (4096, 1)
    np.testing.assert_equal(seen, [absent, unknown, steady, unknown, steady, absent, unknown])


def test_a_suspend_gives_no_false_rate(machine):
    machine.interfaces(eth0=0)
    machine.sample()
    machine.clock.wall_s += 3600
    machine.interfaces(eth0=10**9)
    assert math.isnan(machine.sample()['network_receive_bytes_per_second{device="eth0"}'])


@pytest.mark.parametrize(
    ("keys", "devices"),
    [
        ({}, {"sda", "eth0", "wlp1s0"}),
        ({"disks": ("md*",), "interfaces": ("lo", "veth*")}, {"md0", "lo", "veth1"}),
    ],
)
def test_only_real_devices_are_read_unless_globs_say_otherwise(machine, keys, devices):
    machine.disks(sda=1, sda1=1, md0=1, loop0=1, sr0=1)
    machine.interfaces(lo=1, eth0=1, wlp1s0=1, veth1=1, docker0=1)
    assert {key.split('"')[1] for key in machine.sample(**keys) if "device=" in key} == devices


def test_a_hidden_proc_is_a_clear_error(machine):
    (machine.root / "proc/stat").unlink()
    with pytest.raises(SourceError, match=r"cannot read .*proc/stat"):
        machine.sample()


def v2(tick, limited=True):
    return {
        "cpu.stat": f"usage_usec {4_000_000 * tick}\nnr_periods {100 * tick}\nnr_throttled {30 * tick}\n",
        "cpu.max": "50000 100000\n" if limited else "max 100000\n",
        "cpu.pressure": f"some avg10=0.00 total={2_000_000 * tick}\n",
        "memory.current": 2 * GIB,
        "memory.stat": f"anon 1\ninactive_file {GIB}\nactive_file 5\n",
        "memory.max": 2 * GIB if limited else "max\n",
    }


def v1(tick, limited=True):
    limit = 2 * GIB if limited else 2**63 - 4096
    return {
        "cpuacct/cpuacct.usage": 4 * 10**9 * tick,
        "cpu/cpu.shares": 1024,
        "cpu/cpu.stat": f"nr_periods {100 * tick}\nnr_throttled {30 * tick}\n",
        "cpu/cpu.cfs_quota_us": 50000 if limited else -1,
        "cpu/cpu.cfs_period_us": 100000,
        "memory/memory.usage_in_bytes": 2 * GIB,
        "memory/memory.stat": f"hierarchical_memory_limit {limit}\ntotal_inactive_file {GIB}\n",
    }


@pytest.mark.parametrize("limited", [True, False])
@pytest.mark.parametrize("whole_tree", [False, True], ids=["own namespace", "whole tree"])
@pytest.mark.parametrize("version", [v1, v2])
def test_a_container_reads_its_own_cgroup_and_says_so(machine, caplog, version, whole_tree, limited):
    caplog.set_level(logging.INFO)
    inside = "pods/web/" if whole_tree else ""
    first = "0::/pods/web\n" if version is v2 else "4:memory:/pods/web\n2:cpu,cpuacct:/pods/web\n"
    machine.write({".dockerenv": "", "proc/1/cgroup": first})
    if version is v2:
        machine.write({"sys/fs/cgroup/cgroup.controllers": "cpu memory"})
    elif whole_tree:
        machine.write({f"sys/fs/cgroup/{c}/cgroup.sane_behavior": 0 for c in ("cpu", "cpuacct", "memory")})
    for tick in (1, 2):
        for name, text in version(tick, limited).items():
            controller, _, file = name.rpartition("/")
            machine.write({f"{inside}{file}": text}, under=f"sys/fs/cgroup/{controller}")
        values = machine.sample()
    figures = values["cpu_ratio"], values["memory_used_ratio"], values.get("cpu_throttled_ratio")
    assert figures == ((0.8, 0.5, 0.3) if limited else (0.1, 1 / 16, None))
    assert values.get("pressure_cpu_ratio") == (0.2 if version is v2 else None)
    assert "load_per_cpu" not in values and "this container's" in caplog.text


@pytest.mark.parametrize(
    ("under", "marker", "keys"),
    [("system.slice/monitord.service", "a", {}), ("", "a", {}), ("", ".dockerenv", {"scope": "machine"})],
    ids=["service", "service with a private cgroup tree", "asked for"],
)
def test_the_machine_is_read_and_not_the_daemons_own_cgroup(machine, under, marker, keys):
    machine.write(
        {marker: "", "proc/self/cgroup": f"0::/{under}\n", "sys/fs/cgroup/cgroup.controllers": "cpu"}
    )
    machine.write(v2(1), under=f"sys/fs/cgroup/{under}")
    assert machine.sample(**keys)["memory_used_ratio"] == 0.25


def test_a_container_without_a_cgroup_says_whose_figures_it_shows(machine, caplog):
    caplog.set_level(logging.INFO)
    machine.write({".dockerenv": ""})
    assert machine.sample()["memory_used_ratio"] == 0.25 and "whole machine's" in caplog.text
    machine.host = None
    with pytest.raises(SourceError, match="no container's cgroup"):
        machine.sample(scope="container")


MOUNTS = r"""20 1 8:1 / / ro,relatime shared:1 - ext4 /dev/sda1 rw
21 20 8:1 /var/lib/monitord /var/lib/monitord rw - ext4 /dev/sda1 rw
22 20 0:5 / /run rw - tmpfs tmpfs rw
23 20 7:0 / /opt/image ro - squashfs /dev/loop0 ro
24 20 0:40 / /mnt/my\040share rw - nfs4 files:/export rw,hard
25 20 8:17 / /var/lib/docker/volumes/a rw - xfs /dev/sdb1 rw
26 20 8:33 / /srv rw - xfs /dev/sdc1 rw
"""


def test_each_filesystem_that_can_fill_up_is_listed_once(machine):
    machine.write({"proc/self/mountinfo": MOUNTS})
    assert filesystems.mountpoints(machine.root, None) == ["/", "/mnt/my share", "/srv"]
    assert filesystems.mountpoints(machine.root, ["/r*"]) == ["/run"]


def test_a_dead_mount_takes_one_thread_is_reported_and_recovers(machine, monkeypatch):
    revived = threading.Event()

    def statvfs(path):
        if "share" in path:
            revived.wait()
        return os.statvfs_result((4096, 4096, 100, 60, 10, 10, 9, 9, 0, 255))

    monkeypatch.setattr(os, "statvfs", statvfs)
    monkeypatch.setattr(filesystems, "REFRESH_S", 0.01)
    monkeypatch.setattr(filesystems, "UNRESPONSIVE_AFTER_S", 0.05)
    machine.write({"proc/self/mountinfo": MOUNTS})
    try:
        for _ in range(3):
            machine.host = None  # as on a reload
            wait_for(lambda: machine.sample()["filesystems_unresponsive"] == 1)
            wait_for(lambda: machine.sample().get('filesystem_used_ratio{mountpoint="/srv"}') == 0.8)
        wait_for(lambda: sum(thread.name == "statvfs" for thread in threading.enumerate()) == 1)
    finally:
        revived.set()
    wait_for(lambda: machine.sample().get('filesystem_used_ratio{mountpoint="/mnt/my share"}') == 0.8)
    wait_for(lambda: machine.sample()["filesystems_unresponsive"] == 0)
