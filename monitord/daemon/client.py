"""The commands' end of the control socket. It imports nothing heavy."""

import json
import os
import socket
from pathlib import Path
from typing import Any

from monitord.core.errors import UserError
from monitord.state.directory import SYSTEM_DIRECTORY, default_directory, socket_address

_TIMEOUT_S = 60.0


def ask(directory: Path | None, **request: Any) -> Any:
    """Without a directory: the user's own daemon, else the system's."""
    directories = [directory] if directory else [default_directory(), SYSTEM_DIRECTORY]
    for place in directories:
        try:
            reply = _exchange(place, json.dumps(request).encode())
        except (FileNotFoundError, NotADirectoryError, ConnectionRefusedError):
            continue
        except PermissionError:
            raise UserError(f"only the daemon's user or root may use {place}; try sudo") from None
        except OSError as error:
            doubt = "" if request["command"] == "status" else "; the command may or may not have taken effect"
            raise UserError(
                f"the daemon in {place} did not answer: {error.strerror or error}{doubt}"
            ) from None
        if "error" in reply:
            raise UserError(reply["error"])
        return reply["result"]
    places = " or ".join(map(os.fspath, directories))
    raise UserError(f"no daemon is running in {places}; name its --state-dir or its --config")


def _exchange(directory: Path, request: bytes) -> Any:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(_TIMEOUT_S)
        with socket_address(directory) as address:
            connection.connect(address)
        connection.sendall(request + b"\n")
        with connection.makefile("rb") as stream:
            line = stream.readline()
    if not line.endswith(b"\n"):
        raise OSError("it closed the connection")
    return json.loads(line)
