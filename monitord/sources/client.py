"""The HTTP client of every source: credentials, TLS, redirects, a size limit, and errors without secrets."""

import asyncio
import base64
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from functools import cache, partial
from typing import Any, Self

import aiohttp
from aiohttp.http import HttpProcessingError
from multidict import CIMultiDict
from yarl import URL

from monitord import __version__
from monitord.core.units import quantity
from monitord.sources.base import SourceError
from monitord.sources.endpoint import CONTROL_CHARACTER, Endpoint
from monitord.sources.failures import describe
from monitord.sources.lines import MAX_LINE_BYTES
from monitord.sources.secret import read_secret
from monitord.sources.tls import client_context

MAX_REDIRECTS = 10
MAX_HEADERS = 512
MAX_HEADER_BYTES = 128 * 2**10
_CHUNK_BYTES = MAX_LINE_BYTES  # the most that a LineBuffer takes
_LONGEST_PATH_WORD = 11  # a longer part of a URL's path may be a token


class RequestFailed(SourceError):
    """The fault lies with the server or the way to it, not with our own files."""


class NoReplyInTime(RequestFailed):
    """The reply was not whole when the timeout came."""


class ReplyTooLarge(RequestFailed):
    """The reply is longer than `max_reply_bytes`."""


def _trusted(home: URL, url: URL) -> bool:
    """Credentials stay with the configured scheme, host and port, or go up from port 80 to TLS on 443."""
    ends = (home.scheme, home.port), (url.scheme, url.port)
    return url.host == home.host and (ends[0] == ends[1] or ends == (("http", 80), ("https", 443)))


def _reason(error: Exception) -> str:
    """aiohttp tells its limits apart only in its message, which is not shown because it quotes the reply."""
    message = error.message if isinstance(error, aiohttp.ClientResponseError) else ""
    if message.startswith(f"Got more than {MAX_HEADER_BYTES} bytes"):
        return f"a header is longer than {quantity(MAX_HEADER_BYTES, 'bytes')}"
    if message.startswith("Too many headers"):
        return f"more than {MAX_HEADERS} headers"
    return describe(error)


def _add_cookies(headers: CIMultiDict[str], jar: aiohttp.CookieJar, url: URL) -> None:
    """They join those of a configured Cookie header, and replace any of the same name."""
    # The filter changes a value's quoting, but a server expects it back as it was set.
    as_set = {(cookie.key, cookie.value): cookie.coded_value for cookie in jar}
    if cookies := jar.filter_cookies(url):
        pairs = [pair.strip() for pair in headers.get("Cookie", "").split(";")]
        pairs = [pair for pair in pairs if pair and pair.partition("=")[0] not in cookies]
        pairs += [f"{name}={as_set[name, cookie.value]}" for name, cookie in cookies.items()]
        headers["Cookie"] = "; ".join(pairs)


class Client:
    """A probe asks for `fresh` connections, so that it sees what a new visitor would."""

    def __init__(self, endpoint: Endpoint, *, fresh: bool = False) -> None:
        self._endpoint = endpoint
        self._secrets: list[str] = []
        self._tls = cache(partial(client_context, endpoint.tls))
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(force_close=fresh, use_dns_cache=not fresh),
            headers={"User-Agent": f"monitord/{__version__}", "Accept-Encoding": "gzip"},
            cookie_jar=aiohttp.DummyCookieJar(),
            read_bufsize=_CHUNK_BYTES,
            max_line_size=MAX_HEADER_BYTES,
            max_field_size=MAX_HEADER_BYTES,
            max_headers=MAX_HEADERS,
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    def _private_headers(self, url: URL) -> dict[str, str]:
        endpoint = self._endpoint
        headers = endpoint.headers | {name: read_secret(at) for name, at in endpoint.header_files.items()}
        user, password = url.user or "", url.password or ""
        if endpoint.basic_auth:
            user, password = endpoint.basic_auth.username, read_secret(endpoint.basic_auth.password_file)
        if user or password:
            headers["Authorization"] = f"Basic {base64.b64encode(f'{user}:{password}'.encode()).decode()}"
        if endpoint.bearer_token_file:
            headers["Authorization"] = f"Bearer {read_secret(endpoint.bearer_token_file)}"
        words = [word for value in headers.values() for word in value.split()]
        words += [part for part in url.parts if len(part) > _LONGEST_PATH_WORD]
        self._secrets = [password or user, url.raw_query_string, *url.query.values(), *words]
        return headers

    def quote(self, text: str) -> str:
        """A server's words, fit for a log: one short line, without any credential that it echoes."""
        for secret in sorted(self._secrets, key=len, reverse=True):
            if len(secret) > 3:
                text = text.replace(secret, "<secret>")
        return CONTROL_CHARACTER.sub(" ", text[:300]).strip()

    @asynccontextmanager
    async def request(
        self,
        method: str,
        timeout_s: float,
        *,
        path: str = "",
        query: Sequence[tuple[str, str]] = (),
        headers: Mapping[str, str] | None = None,
        body: bytes | Mapping[str, str] | None = None,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """`path` and `query` add to the URL's own. The timeout covers redirects and all the caller does."""
        try:
            async with (
                asyncio.timeout(timeout_s),
                await self._follow(method, path, query, headers, body) as reply,
            ):
                yield reply
        except TimeoutError:
            raise NoReplyInTime(f"no complete reply within {quantity(timeout_s, 'seconds')}") from None
        except (aiohttp.ClientError, HttpProcessingError, OSError, ValueError) as error:
            raise RequestFailed(_reason(error)) from None

    async def _follow(
        self,
        method: str,
        path: str,
        query: Sequence[tuple[str, str]],
        public: Mapping[str, str] | None,
        body: bytes | Mapping[str, str] | None,
    ) -> aiohttp.ClientResponse:
        """aiohttp would follow redirects too, but it takes every header except Authorization along."""
        try:
            home = URL(self._endpoint.url)
        except ValueError:
            raise SourceError("the url is not valid") from None
        private = self._private_headers(home)
        url = home.with_path(home.path.rstrip("/") + path, keep_query=True) if path else home
        url, at_home = url.extend_query(query), True
        # Cookies last for this one chain of redirects. `unsafe` admits those of a host named by its address.
        jar = aiohttp.CookieJar(unsafe=True)
        for _ in range(MAX_REDIRECTS + 1):
            headers = CIMultiDict(public or {})
            at_home = at_home and _trusted(home, url)
            if at_home:
                headers.update(private)
            elif body is not None:
                raise RequestFailed("redirected to another host, which is not sent the request's body")
            _add_cookies(headers, jar, url)
            options: dict[str, Any] = {}
            if url.scheme == "https":
                options["ssl"] = self._tls(at_home=at_home)
                options["server_hostname"] = self._endpoint.tls.server_name if at_home else None
            reply = await self._session.request(
                method, url.with_user(None), headers=headers, data=body, allow_redirects=False, **options
            )
            redirected = reply.status in (301, 302, 303, 307, 308) and "Location" in reply.headers
            if not (redirected and self._endpoint.follow_redirects):
                return reply
            reply.close()
            jar.update_cookies_from_headers(reply.headers.getall("Set-Cookie", []), url)
            try:
                url = url.join(URL(reply.headers["Location"]))
                if url.scheme not in ("http", "https") or not url.host:
                    raise ValueError
            except ValueError:
                raise RequestFailed("redirected to something that is not an HTTP URL") from None
            if reply.status == 303 and method != "HEAD":
                method, body = "GET", None
        raise RequestFailed(f"more than {MAX_REDIRECTS} redirects")

    async def chunks(self, reply: aiohttp.ClientResponse, limit: int | None = None) -> AsyncIterator[bytes]:
        """The decompressed body, in pieces small enough that other tasks get their turn in between."""
        left = limit = min(self._endpoint.max_reply_bytes, limit or self._endpoint.max_reply_bytes)
        async for chunk in reply.content.iter_chunked(_CHUNK_BYTES):
            if (left := left - len(chunk)) < 0:
                raise ReplyTooLarge(f"the reply is larger than max_reply_bytes ({quantity(limit, 'bytes')})")
            yield chunk
            await asyncio.sleep(0)
