"""Alertmanager's v2 API: posting alerts, and listing those that stand."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Annotated

import aiohttp
import msgspec

from monitord.sources.client import Client, RequestFailed

_PATH = "/api/v2/alerts"
_LONGEST_LIST_BYTES = 64 * 2**20
_PLAIN_VALUE = re.compile(r"[\w.:/-]+", re.ASCII)  # Every version reads these alike in a matcher.

_Instant = Annotated[datetime, msgspec.Meta(tz=True)]


class Refused(RequestFailed):
    """The server turned these alerts down, or some of them. It may still take others."""


class Message(msgspec.Struct, rename={"starts_at": "startsAt", "ends_at": "endsAt", "url": "generatorURL"}):
    """An alert as Alertmanager takes and lists it."""

    labels: dict[str, str]
    annotations: dict[str, str]
    starts_at: _Instant
    ends_at: _Instant
    url: str = ""


_decode = msgspec.json.Decoder(list[Message]).decode


class Api:
    def __init__(self, client: Client, timeout_s: float) -> None:
        self._client, self._timeout_s = client, timeout_s

    async def post(self, messages: Sequence[Message]) -> None:
        """Only a success is a delivery: Go's TLS server, for one, answers plain HTTP with a 400."""
        body, headers = msgspec.json.encode(messages), {"Content-Type": "application/json"}
        async with self._client.request(
            "POST", self._timeout_s, path=_PATH, headers=headers, body=body
        ) as reply:
            await self._check(reply)
            if reply.method != "POST" or reply.content_type == "text/html":
                raise RequestFailed("the reply is a web page, such as a login form, and not Alertmanager's")

    async def standing(self, labels: Mapping[str, str]) -> list[Message]:
        """At least the unresolved alerts that have these labels, silenced and inhibited ones included."""
        query = [("filter", f'{name}="{v}"') for name, v in labels.items() if _PLAIN_VALUE.fullmatch(v)]
        async with self._client.request("GET", self._timeout_s, path=_PATH, query=query) as reply:
            await self._check(reply)
            body = b"".join([chunk async for chunk in self._client.chunks(reply, _LONGEST_LIST_BYTES)])
        try:
            return _decode(body)
        except (ValueError, RecursionError):
            raise RequestFailed("the reply is not a list of alerts") from None

    async def _check(self, reply: aiohttp.ClientResponse) -> None:
        if not 200 <= reply.status < 300:
            words = self._client.quote((await reply.content.read(4096)).decode(errors="replace"))
            failure = Refused if reply.status in (400, 413, 422) else RequestFailed
            raise failure(f"status {reply.status}: {words}" if words else f"status {reply.status}")
