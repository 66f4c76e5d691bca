"""The state directory: where it is, who owns it, and how to reach its socket."""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path

from monitord.core.errors import UserError

SOCKET_NAME = "control.sock"
SYSTEM_DIRECTORY = Path("/var/lib/monitord")  # the shipped unit's

_LONGEST_SOCKET_PATH = 100  # bytes; the kernel allows 104 or 108


def default_directory() -> Path:
    """systemd's, else the user's."""
    if given := os.environ.get("STATE_DIRECTORY"):
        return Path(given.partition(":")[0])
    home = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")  # noqa: PTH111
    return Path(home, "monitord")


@contextlib.contextmanager
def locked(directory: Path) -> Iterator[None]:
    """The lock is on the directory itself, so it needs no free space and ends with the process."""
    if "$" in str(directory) or str(directory).startswith("~"):
        raise UserError(f"the state directory {directory} names a variable or a home that is not set")
    try:
        directory.mkdir(0o700, parents=True, exist_ok=True)
        descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        raise UserError(
            f"cannot use {directory}: {error.strerror}; choose another with --state-dir"
        ) from None
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            message = f"another monitord is using {directory}; stop it, or give this one its own --state-dir"
            raise UserError(message) from None
        except OSError as error:
            raise UserError(f"cannot lock {directory}: {error.strerror}; use a local disk") from None
        yield
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def socket_address(directory: Path) -> Iterator[str]:
    """A name short enough to bind or connect to. It may change the working directory: use no threads."""
    path = directory / SOCKET_NAME
    if len(os.fsencode(path)) <= _LONGEST_SOCKET_PATH:
        yield str(path)
    else:
        with contextlib.chdir(directory):
            yield SOCKET_NAME
