"""Accepts connections, and bounds their number and their idle time."""

import asyncio
import contextlib
import socket
import ssl
import time
from collections.abc import Callable

from monitord.core.errors import UserError

_BACKLOG = 1024
_HANDSHAKE_S = 10.0
_PAUSE_S = 0.1  # after a failed accept, as when descriptors have run out


def listen(host: str, port: int) -> socket.socket:
    try:
        if not host and socket.has_dualstack_ipv6():
            return socket.create_server(
                ("", port), family=socket.AF_INET6, dualstack_ipv6=True, backlog=_BACKLOG
            )
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except (OSError, UnicodeError, TypeError) as error:
        reason = (getattr(error, "strerror", None) or "not a host name").partition(" (while")[0].lower()
        raise UserError(f"cannot listen on {host}:{port}: {reason}; choose another with --listen") from None


class Connections:
    """At the limit the longest idle connection makes way, so idle clients cannot lock a scraper out.

    It keeps the sockets itself, since asyncio's server shows none that is stuck in a TLS handshake.
    """

    def __init__(self, protocol: Callable[[], asyncio.Protocol]) -> None:
        self._protocol = protocol
        self._open: dict[int, tuple[socket.socket, float]] = {}  # by descriptor, longest idle first
        self.limit, self.idle_s = 1, 1.0
        self.tls: ssl.SSLContext | None = None

    def __len__(self) -> int:
        self._open = {number: entry for number, entry in self._open.items() if entry[0].fileno() >= 0}
        return len(self._open)

    def touch(self, transport: asyncio.BaseTransport | None) -> None:
        """Note that a connection has made a request, or has read some of a reply."""
        connection = transport and transport.get_extra_info("socket")
        if connection and (entry := self._open.pop(connection.fileno(), None)):
            self._open[connection.fileno()] = entry[0], time.monotonic()

    async def serve(self, listener: socket.socket) -> None:
        listener.setblocking(False)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._sweep())
            while True:
                try:
                    connection, _ = await asyncio.get_running_loop().sock_accept(listener)
                except OSError:
                    self._drop_longest_idle()
                    await asyncio.sleep(_PAUSE_S)
                    continue
                while len(self._open) >= self.limit and len(self) >= self.limit:
                    self._drop_longest_idle()
                self._open.pop(connection.fileno(), None)
                self._open[connection.fileno()] = connection, time.monotonic()
                tasks.create_task(self._start(connection))
                await asyncio.sleep(0)  # accepting does not yield while clients are queued

    def drop_all(self) -> None:
        while self._open:
            self._drop_longest_idle()

    async def _start(self, connection: socket.socket) -> None:
        try:
            await asyncio.get_running_loop().connect_accepted_socket(
                self._protocol,
                connection,
                ssl=self.tls,
                ssl_handshake_timeout=_HANDSHAKE_S if self.tls else None,
            )
        except OSError:
            return  # a failed handshake; its transport closes the socket

    async def _sweep(self) -> None:
        while True:
            await asyncio.sleep(min(self.idle_s / 2, 10))
            while self._open and next(iter(self._open.values()))[1] < time.monotonic() - self.idle_s:
                self._drop_longest_idle()

    def _drop_longest_idle(self) -> None:
        """The transport owns the socket, and closes it once it sees the end."""
        if self._open:
            connection, _ = self._open.pop(next(iter(self._open)))
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
