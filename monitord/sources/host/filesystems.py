"""How full the filesystems are. `statvfs` on a dead mount never returns, so spare threads call it."""

import logging
import math
import os
import re
import sys
import threading
import time
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from monitord.core.keys import make_key
from monitord.sources.host.kernel import lines

log = logging.getLogger(__name__)

REFRESH_S = 5.0
UNRESPONSIVE_AFTER_S = 10.0

_WITHOUT_DEVICE = re.compile(r"nfs4?|cifs|smb3|ceph|zfs|lustre|virtiofs|fuse\.(glusterfs|sshfs)")
_NOT_OURS = re.compile(r"/(proc|sys|dev|etc|snap|run/credentials|var/lib/(docker|containers|kubelet))/")
_OCTAL = re.compile(r"\\([0-7]{3})")

# When each outstanding call began, by mount. It belongs to the process, as the threads do, so that a reload
# sends no second thread after a dead mount.
_calls: dict[str, float] = {}


def mountpoints(root: Path, globs: Sequence[str] | None) -> list[str]:
    """Without globs: each filesystem that can fill up, once, under its shortest path."""
    paths: dict[str, str] = {}
    for line in lines(root / "proc/self/mountinfo"):
        mount, _, filesystem = line.partition(" - ")
        _, _, device_number, _, escaped, *_ = mount.split(" ")
        kind, device, options, *_ = filesystem.split(" ")
        path = _OCTAL.sub(lambda digits: chr(int(digits[1], 8)), escaped)
        if globs is not None:
            if any(fnmatchcase(path, glob) for glob in globs):
                paths[path] = path
            continue
        stored = device.startswith("/dev/") or path == "/" or _WITHOUT_DEVICE.fullmatch(kind)
        # The filesystem's own options, not the mount's: ProtectSystem=strict makes every mount read-only.
        if stored and options.startswith("rw") and not _NOT_OURS.match(path):
            paths[device_number] = min(paths.get(device_number, path), path, key=len)
    return sorted(set(paths.values())) or (["/"] if globs is None and sys.platform != "linux" else [])


def _usage(path: str) -> dict[str, float]:
    try:
        stat = os.statvfs(path)
    except OSError:
        return {}
    labels = {"mountpoint": os.fsencode(path).decode(errors="replace")}
    values = {}
    # As df has it: blocks reserved for root count as neither used nor free.
    if room := (used := stat.f_blocks - stat.f_bfree) + stat.f_bavail:
        values[make_key("filesystem_used_ratio", labels)] = used / room
    if stat.f_files >= stat.f_ffree and stat.f_files:
        values[make_key("filesystem_inodes_used_ratio", labels)] = 1 - stat.f_ffree / stat.f_files
    return values


class Filesystems:
    """One thread visits the mounts in turn. If one holds it up, the next round goes without that mount."""

    def __init__(self, source: str, root: Path, globs: Sequence[str] | None) -> None:
        self._source, self._root, self._globs = source, root, globs
        self._usage: dict[str, dict[str, float]] = {}
        self._unresponsive: set[str] = set()
        self._round_began = -math.inf
        self.values()

    def values(self) -> dict[str, float]:
        """The latest figures. It never waits."""
        now = time.monotonic()
        unresponsive = {path for path in self._usage if now - _calls.get(path, now) > UNRESPONSIVE_AFTER_S}
        for path in unresponsive - self._unresponsive:
            log.warning("%s: the filesystem at %r does not answer", self._source, path)
        self._unresponsive = unresponsive
        values = {"filesystems_unresponsive": float(len(unresponsive))}
        for path, usage in self._usage.items():
            values |= dict.fromkeys(usage, math.nan) if path in unresponsive else usage
        if now - self._round_began >= REFRESH_S:
            self._round_began = now
            self._usage = {path: self._usage.get(path, {}) for path in mountpoints(self._root, self._globs)}
            threading.Thread(target=self._visit, args=(self._usage,), name="statvfs", daemon=True).start()
        return values

    def _visit(self, usage: dict[str, dict[str, float]]) -> None:
        for path in usage:
            began = time.monotonic()
            if _calls.setdefault(path, began) is not began:
                continue
            try:
                figures = _usage(path)
            finally:
                del _calls[path]
            # A slow answer still counts, though a later round has taken over the other mounts.
            latest = self._usage
            if path in latest:
                latest[path] = figures
            if latest is not usage:
                return
