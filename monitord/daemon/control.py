"""Commands for a running daemon: a line of JSON each way, over a Unix socket that only its user may open."""

import asyncio
import contextlib
import logging
import os
import socket
import time
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path
from typing import Any, Literal

import msgspec

from monitord.core.errors import UserError
from monitord.core.keys import make_key
from monitord.core.settings import Duration
from monitord.daemon.live import Live
from monitord.daemon.status import status
from monitord.state.directory import SOCKET_NAME, socket_address

log = logging.getLogger(__name__)

_TIMEOUT_S = 30.0


class Request(msgspec.Struct, frozen=True):
    command: Literal["status", "accept", "reset", "mute", "label"]
    monitor: str | None = None
    labels: dict[str, str] = {}
    limit: int = 10
    for_s: float = 0.0
    incident: int = 0
    label: Literal["real", "noise"] = "real"


def bind(directory: Path) -> socket.socket | None:
    """Call it with the directory locked and before any thread starts, since it sets the process's umask."""
    listener, umask = socket.socket(socket.AF_UNIX), os.umask(0o177)
    try:
        (directory / SOCKET_NAME).unlink(missing_ok=True)
        with socket_address(directory) as address:
            listener.bind(address)
    except OSError as error:
        log.error("cannot make %s: %s; commands will not work", directory / SOCKET_NAME, error.strerror)
        listener.close()
        return None
    finally:
        os.umask(umask)
    return listener


@contextlib.asynccontextmanager
async def serving(live: Live, listener: socket.socket, directory: Path) -> AsyncIterator[None]:
    server = await asyncio.start_unix_server(partial(_converse, live), sock=listener)
    try:
        yield
    finally:
        server.close()
        with contextlib.suppress(OSError):
            (directory / SOCKET_NAME).unlink()


async def _converse(live: Live, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.closing(writer), contextlib.suppress(OSError):
        async with asyncio.timeout(_TIMEOUT_S):
            try:
                request = msgspec.json.decode(await reader.readline(), type=Request)
                await live.settled.wait()
                reply = {"result": carry_out(live, request)}
            except (UserError, msgspec.DecodeError, ValueError) as error:
                reply = {"error": str(error)}
            writer.write(msgspec.json.encode(reply) + b"\n")
            await writer.drain()


def carry_out(live: Live, request: Request) -> Any:
    if request.command == "status":
        told = status(live.view(), request.monitor, request.labels, request.limit)
        return told | {"reload_error": live.reload_error}
    engine, name, ended = live.engine, request.monitor or "", []
    if request.command == "label":
        result = engine.label(request.incident, request.label)._asdict()
        log.info("by command: incident %d is %s", request.incident, request.label)
    else:
        until = time.time() + request.for_s if request.for_s else 0.0
        if request.command == "mute":
            ended = engine.mute(name, until, request.labels)
        else:
            ended = (engine.accept if request.command == "accept" else engine.reset)(name, request.labels)
        firing = [i.id for i in engine.incidents() if i.monitor == name and i.ended_at is None]
        result = {"resolved": [t.incident.id for t in ended if t.incident], "firing": firing, "until": until}
        length = f" for {Duration(request.for_s or 0)}" if request.command == "mute" else ""
        log.info("by command: %s %s%s", request.command, make_key(name, request.labels), length)
    live.keeper.save_soon()
    live.changed(ended)
    return result
