"""The read-only HTTP server: `/metrics` and the health checks, behind optional TLS and a bearer token."""

import asyncio
import contextlib
import hmac
import logging
import re
import socket
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from typing import NamedTuple, Protocol

from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler

from monitord.config.model import WebSettings
from monitord.core.errors import UserError
from monitord.outputs.connections import Connections
from monitord.outputs.families import Sample
from monitord.outputs.text_format import CONTENT_TYPE
from monitord.sources.base import SourceError
from monitord.sources.failures import describe
from monitord.sources.secret import read_secret

log = logging.getLogger(__name__)
# aiohttp reports a malformed request with a traceback that quotes its headers.
log.addFilter(lambda r: not (r.exc_info and isinstance(r.exc_info[1], HttpProcessingError | ConnectionError)))

_OPEN_PATHS = ("/-/healthy", "/-/ready")
_CHUNK_BYTES = 256 * 2**10
_GZIP = re.compile(r"\bgzip\b(?!\s*;\s*q=0(?:\.0*)?\s*(?:,|$))", re.IGNORECASE)


Metrics = Callable[[bool], Awaitable[bytes]]
"""The body of `/metrics`, gzipped or not."""


class Health(Protocol):
    def healthy(self) -> bool: ...

    def ready(self) -> bool: ...


class Access(NamedTuple):
    """The web settings with their files read, so that a reload can fail before it has changed anything."""

    settings: WebSettings
    tls: ssl.SSLContext | None
    token: bytes | None

    @classmethod
    def read(cls, settings: WebSettings) -> "Access":
        tls = token = None
        if files := settings.tls:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            try:
                tls.load_cert_chain(files.cert_file, files.key_file, password="")
            except OSError as error:
                names = f"{files.cert_file} and {files.key_file}"
                raise UserError(f"web.tls: cannot load {names}: {describe(error)}") from None
        if settings.bearer_token_file:
            try:
                token = read_secret(settings.bearer_token_file).encode()
            except SourceError as error:
                raise UserError(f"web.bearer_token_file: {error}") from None
        return cls(settings, tls, token)


class Server:
    """Add any further routes to `app` before `serving`; the token covers them."""

    def __init__(self, metrics: Metrics, health: Health, access: Access) -> None:
        self._body, self._health = metrics, health
        self.app = web.Application(middlewares=[self._guard])
        self.app.router.add_get("/metrics", self._metrics)
        self.app.router.add_get("/-/healthy", self._healthy)
        self.app.router.add_get("/-/ready", self._ready)
        self._runner = web.AppRunner(self.app, access_log=None, logger=log, shutdown_timeout=1)
        self._connections = Connections(lambda: self._runner.server())  # type: ignore[misc]
        self.configure(access)

    def configure(self, access: Access) -> None:
        self._token, connections = access.token, self._connections
        connections.tls, connections.limit = access.tls, access.settings.max_connections
        connections.idle_s = access.settings.idle_timeout

    def samples(self) -> Iterator[Sample]:
        yield Sample("monitord_http_connections", len(self._connections))

    @contextlib.asynccontextmanager
    async def serving(self, listener: socket.socket) -> AsyncIterator[None]:
        await self._runner.setup()
        accepting = asyncio.create_task(self._connections.serve(listener))
        try:
            yield
        finally:
            accepting.cancel()
            await asyncio.wait([accepting])
            self._connections.drop_all()
            await self._runner.cleanup()

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if self._token and request.path not in _OPEN_PATHS:
            scheme, _, token = request.headers.get("Authorization", "").partition(" ")
            given = token.strip().encode(errors="surrogateescape")
            if not (hmac.compare_digest(given, self._token) and scheme.lower() == "bearer"):
                challenge = {"WWW-Authenticate": "Bearer"}
                return web.Response(status=401, text="A bearer token is required.\n", headers=challenge)
        self._connections.touch(request.transport)
        await asyncio.sleep(0)  # or requests pipelined on one connection would keep the tick waiting
        return await handler(request)

    async def _metrics(self, request: web.Request) -> web.StreamResponse:
        gzip = bool(_GZIP.search(request.headers.get("Accept-Encoding", "")))
        headers = {"Content-Type": CONTENT_TYPE, "Vary": "Accept-Encoding"}
        headers |= {"Content-Encoding": "gzip"} if gzip else {}
        body = await self._body(gzip)
        if len(body) <= _CHUNK_BYTES or request.method == "HEAD":
            return web.Response(body=body, headers=headers)
        # In pieces, so that a reader who stalls has only one of them buffered.
        reply = web.StreamResponse(headers=headers | {"Content-Length": str(len(body))})
        with contextlib.suppress(ConnectionError):
            await reply.prepare(request)
            for start in range(0, len(body), _CHUNK_BYTES):
                await reply.write(body[start : start + _CHUNK_BYTES])
                await asyncio.sleep(0)
                self._connections.touch(request.transport)
        return reply

    async def _healthy(self, _: web.Request) -> web.Response:
        if self._health.healthy():
            return web.Response(text="monitord is healthy.\n")
        return web.Response(status=503, text="monitord has stopped ticking.\n")

    async def _ready(self, _: web.Request) -> web.Response:
        if self._health.ready():
            return web.Response(text="monitord is ready.\n")
        return web.Response(status=503, text="monitord has not finished its first tick.\n")
