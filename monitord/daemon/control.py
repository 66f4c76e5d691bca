"""Commands for a running daemon: a line of JSON each way, over a Unix socket that only its user may open."""

import asyncio
import contextlib
import logging
import os
import socket
import time
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np

from monitord.core.errors import UserError
from monitord.core.keys import make_key
from monitord.core.settings import Duration
from monitord.daemon.live import Live
from monitord.daemon.status import status
from monitord.engine.maintenance import in_maintenance
from monitord.engine.selector import selects
from monitord.state.directory import SOCKET_NAME, socket_address

log = logging.getLogger(__name__)

_TIMEOUT_S = 30.0


class Request(msgspec.Struct, frozen=True):
    command: Literal["status", "accept", "reset", "mute", "label"]
    monitor: str | None = None
    labels: dict[str, list[str]] = {}  # a `Selector`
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
    conversations: set[asyncio.Task[None]] = set()

    def connected(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        conversations.add(task := asyncio.create_task(_converse(live, reader, writer)))
        task.add_done_callback(conversations.discard)

    server = await asyncio.start_unix_server(connected, sock=listener)
    try:
        yield
    finally:
        server.close()
        for task in conversations:  # None may save an engine that a crash has left half changed.
            task.cancel()
        with contextlib.suppress(OSError):
            (directory / SOCKET_NAME).unlink()


async def _converse(live: Live, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.closing(writer), contextlib.suppress(OSError):
        try:
            line = await asyncio.wait_for(reader.readline(), _TIMEOUT_S)
            reply = {"result": await _answer(live, msgspec.json.decode(line, type=Request))}
        except (UserError, msgspec.DecodeError, ValueError) as error:
            reply = {"error": str(error)}
        writer.write(msgspec.json.encode(reply) + b"\n")
        await asyncio.wait_for(writer.drain(), _TIMEOUT_S)


async def _answer(live: Live, request: Request) -> Any:
    """A change is answered once it is on disk, or else `unsaved` says why it is not."""
    await live.settled.wait()
    if request.command == "status":
        told = status(live.view(), request.monitor, request.labels, request.limit)
        return told | {"reload_error": live.reload_error}
    result = carry_out(live, request)
    return result | {"unsaved": await live.keeper.save_now(lambda: live.engine)}


def carry_out(live: Live, request: Request) -> dict[str, Any]:
    engine, name, now, ended = live.engine, request.monitor or "", time.time(), []
    if request.command == "label":
        result = engine.label(request.incident, request.label)._asdict()
        log.info("by command: incident %d is %s", request.incident, request.label)
    else:
        until = now + request.for_s if request.for_s else 0.0
        if request.command == "mute":
            ended = engine.mute(name, until, request.labels, now)
        else:
            ended = (engine.accept if request.command == "accept" else engine.reset)(name, request.labels)
        firing = [i.id for i in engine.incidents() if i.monitor == name and i.ended_at is None]
        result = {"resolved": [t.incident.id for t in ended if t.incident], "firing": firing, "until": until}
        length = f" for {Duration(request.for_s or 0)}" if request.command == "mute" else ""
        groups = make_key(name, {label: "|".join(values) for label, values in request.labels.items()})
        log.info("by command: %s %s%s", request.command, groups, length)
    live.changed(ended)
    if request.command == "mute":
        result |= _other_mutes(live, request, now, result["until"])
    return result


def _other_mutes(live: Live, request: Request, now: float, until: float) -> dict[str, Any]:
    """What keeps the command's groups muted beyond what it asked for."""
    view = live.view().monitors[request.monitor or ""]
    longer = np.flatnonzero(view.muted_until > max(now, until)).tolist()
    ends = view.muted_until[[at for at in longer if selects(request.labels, view.roll.group_keys[at])]]
    window = in_maintenance(view.settings.maintenance, view.settings.zone(), np.array([now]))
    return {
        "longer_groups": ends.size,
        "longest_until": float(ends.max(initial=until)),
        "in_maintenance": bool(window[0]),
    }
