"""The shipped unit, under a real systemd in namespaces of its own."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.servers import process, program, wait_for

ROOT = Path(__file__).parents[2]
UNIT = ROOT / "systemd" / "monitord.service"

# A user's manager runs on a machine that did not boot with systemd, once it finds these.
BOOT = """
set -e
mount -t tmpfs none /run
mount -t tmpfs none /sys/fs/cgroup
mkdir -p /run/systemd/system /run/systemd/inaccessible/dir /run/user /run/state /run/test
touch /run/systemd/inaccessible/reg
chmod 0 /run/systemd/inaccessible/*
mount --bind "$1" /run/test
for group in . init.scope app.slice app.slice/monitord.service; do
    mkdir -p /sys/fs/cgroup/systemd/$group
    ln -s /dev/null /sys/fs/cgroup/systemd/$group/cgroup.procs
done
export XDG_RUNTIME_DIR=/run/user XDG_CONFIG_HOME=/run/state XDG_STATE_HOME=/run/state
export SYSTEMD_UNIT_PATH=/run/test
# Not by exec: as process 1 it would take itself for the system's manager.
"$2" --user --unit=test.target --log-target=console &
wait
"""
NAMESPACES = ["-m", "-n", "-p", "-f", "-i", "-u", "--mount-proc", "--kill-child"]


def local_unit():
    """Only where things are is changed, and the user, whom the test must not create."""
    text = UNIT.read_text().replace("/opt/monitord/bin/monitord", f"{sys.executable} -m monitord")
    text = text.replace("/etc/monitord/", "/run/test/").replace("User=monitord\n", "")
    # A checkout under /tmp would be hidden by the private one.
    shown = "".join(f'BindReadOnlyPaths="{path}"\n' for path in (ROOT, sys.prefix))
    return text.replace("PrivateTmp=yes\n", f"PrivateTmp=yes\n{shown}")


def test_the_unit_is_valid_and_hardened(tmp_path):
    analyze = program("systemd-analyze")
    (tmp_path / UNIT.name).write_text(local_unit())
    verified = subprocess.run([analyze, "verify", tmp_path / UNIT.name], capture_output=True, text=True)
    assert UNIT.name not in verified.stdout + verified.stderr
    rated = subprocess.run([analyze, "security", "--offline=true", UNIT], capture_output=True, text=True)
    assert float(re.search(r"Overall exposure level.*: ([\d.]+)", rated.stdout)[1]) <= 2.0


def test_the_unit_starts_reloads_is_restarted_by_its_watchdog_and_stops(tmp_path):
    systemd, unshare, nsenter = program("/lib/systemd/systemd"), program("unshare"), program("nsenter")
    if os.geteuid() or subprocess.run([unshare, *NAMESPACES, "true"], capture_output=True).returncode:
        pytest.skip("needs root and namespaces")
    units = tmp_path / "units"
    units.mkdir()
    (units / "monitord.yaml").write_text((ROOT / "config" / "monitord.yaml").read_text())
    (units / "test.target").write_text("[Unit]\nDefaultDependencies=no\n")
    extra = "[Unit]\nDefaultDependencies=no\n[Service]\nWatchdogSec=3s\nRestartSec=0\nTimeoutAbortSec=100ms\n"
    (units / UNIT.name).write_text(f"{local_unit()}{extra}StandardOutput=append:/run/test/log\n")

    def inside(*words):
        argv = [nsenter, "-t", str(shell.pid), "-m", "-n", "-p", *map(str, words)]
        return subprocess.run(
            argv, capture_output=True, text=True, env=os.environ | {"XDG_RUNTIME_DIR": "/run/user"}
        )

    def systemctl(*words):
        return inside("systemctl", "--user", *words, UNIT.name)

    def shown(name):
        return systemctl("show", "--value", "-p", name).stdout.strip()

    argv = [unshare, *NAMESPACES, "sh", "-c", BOOT, "boot", units, systemd]
    with process(argv, tmp_path / "systemd.log") as outer:
        try:
            [shell] = wait_for(psutil.Process(outer.pid).children)
            wait_for(lambda: shown("LoadState") == "loaded", 20)
            [manager] = shell.children()
            assert systemctl("start").returncode == 0, (tmp_path / "systemd.log").read_text()
            assert shown("StatusText") == "Serving http://127.0.0.1:29617"
            status = [sys.executable, "-m", "monitord", "status", "--state-dir", "/run/state/monitord"]
            wait_for(lambda: "host.memory_used_ratio" in inside(*status).stdout)

            [main] = manager.children()
            confinement = Path(f"/proc/{main.pid}/status").read_text()
            assert re.search(r"CapEff:\s+0+\n.*NoNewPrivs:\s+1\nSeccomp:\s+2", confinement, re.DOTALL)
            assert systemctl("reload").returncode == 0
            wait_for(lambda: "reloaded" in (units / "log").read_text())

            assert shown("NRestarts") == "0"
            main.send_signal(signal.SIGSTOP)
            wait_for(lambda: (shown("NRestarts"), shown("ActiveState")) == ("1", "active"))
            assert systemctl("stop").returncode == 0
            assert (shown("Result"), shown("ActiveState")) == ("success", "inactive")
            assert inside("test", "-s", "/run/state/monitord/state.bin").returncode == 0
        finally:
            outer.kill()  # unshare does not pass SIGTERM on
