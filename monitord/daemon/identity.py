"""The name by which replicas of monitord know each other in Alertmanager."""

import contextlib
import re
import secrets
import socket
from pathlib import Path

FILE_NAME = "replica-id"


def replica_name(directory: Path) -> str:
    """The host's name, and a random number that the state directory keeps through restarts.

    Neither is enough alone: pods in two clusters have the same name, and a directory may be copied. If the
    number cannot be kept, the next process passes for another replica, which only delays a resolution.
    """
    path, number = directory / FILE_NAME, ""
    with contextlib.suppress(OSError):
        number = path.read_text(errors="replace").strip()
    if not re.fullmatch(r"[0-9a-f]{8}", number):
        number = secrets.token_hex(4)
        with contextlib.suppress(OSError):
            path.write_text(f"{number}\n")
    return f"{'-'.join(socket.gethostname().split())}/{number}"
