"""systemd's notification protocol and watchdog; see sd_notify(3)."""

import asyncio
import logging
import os
import re
import socket
import time
from collections.abc import Callable

log = logging.getLogger(__name__)


def notify(*assignments: str) -> None:
    if not (address := os.environ.get("NOTIFY_SOCKET")):
        return
    try:
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            sender.setblocking(False)
            sender.sendto("\n".join(assignments).encode(), re.sub("^@", "\0", address))
    except OSError as error:
        log.warning("cannot tell systemd %s: %s", assignments[0], error.strerror)


def notify_reloading() -> None:
    notify("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")


async def feed_watchdog(healthy: Callable[[], bool]) -> None:
    """It runs on the ticks' own loop, and also goes quiet if that loop runs but no longer ticks."""
    limit_us, ours = os.environ.get("WATCHDOG_USEC", ""), str(os.getpid())
    if not (limit_us.isdecimal() and int(limit_us)) or os.environ.get("WATCHDOG_PID", ours) != ours:
        return
    while True:
        if healthy():
            notify("WATCHDOG=1")
        await asyncio.sleep(int(limit_us) / 3e6)
