"""Prometheus's query API: one request, and whether its reply can be trusted."""

import contextlib
import logging
import re
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import NamedTuple

import aiohttp
import msgspec

from monitord.sources.base import SourceError
from monitord.sources.client import Client, RequestFailed
from monitord.sources.prometheus.settings import PrometheusSettings

log = logging.getLogger(__name__)

_LONGEST_REFUSAL_BYTES = 64 * 2**10
_LONGEST_ENVELOPE_BYTES = 2**20  # This is for the fields beside the result, which are decoded at once.
_LONGEST_RETRY_AFTER_S = 3600.0
_REMARK = re.compile(r"PromQL (info|warning)|\d+ more (info|warning) annotations omitted$")


class Refused(SourceError):
    """The query cannot be had for these times, or for so many at once. Waiting is unlikely to help."""


class Busy(RequestFailed):
    """The server is there, and may answer later."""


class Throttled(Busy):
    """The server asks for fewer requests, so this says nothing of the query or its times."""

    def __init__(self, message: str, retry_after_s: float) -> None:
        super().__init__(message)
        self.retry_after_s = retry_after_s


class Data(NamedTuple):
    result_type: str
    result: memoryview  # It is JSON, which as Python objects could take thirty times the room.


class _Data(msgspec.Struct, rename="camel"):
    result_type: msgspec.Raw
    result: msgspec.Raw = msgspec.Raw(b"null")


class _Reply(msgspec.Struct, rename="camel"):
    status: msgspec.Raw
    data: _Data | None = None
    warnings: msgspec.Raw = msgspec.Raw(b"null")
    is_partial: bool = False


class _Refusal(msgspec.Struct):
    """Prometheus gives its reason in `error`, Kubernetes in `message` and Google in `error.message`."""

    error: "str | _Refusal" = ""
    message: str = ""

    def reason(self) -> str:
        return (self.error if isinstance(self.error, str) else self.error.message) or self.message


_decode = msgspec.json.Decoder(_Reply).decode
_decode_envelope = msgspec.json.Decoder(tuple[str, str, list[str] | None]).decode


def _retry_after_s(header: str) -> float:
    """The header holds seconds or a date.

    >>> [_retry_after_s(header) for header in ("7", "Thu, 01 Jan 2015 00:00:00 GMT", "soon", "9" * 400)]
    [7.0, 0.0, 0.0, 3600.0]
    """
    wait_s = 0.0
    with contextlib.suppress(ValueError, OverflowError):
        wait_s = mktime_tz(date) - time.time() if (date := parsedate_tz(header)) else float(header)
    return min(wait_s, _LONGEST_RETRY_AFTER_S) if wait_s > 0 else 0.0


class Api:
    def __init__(self, settings: PrometheusSettings, source: str, client: Client) -> None:
        self._settings, self._source, self._client = settings, source, client
        self._warned: set[str] = set()

    async def ask(
        self, route: str, form: Mapping[str, str], timeout_s: float, limit_bytes: int | None = None
    ) -> Data:
        settings, body = self._settings, bytearray()
        form = {**settings.parameters(route), **form, "timeout": f"{timeout_s:.3f}"}
        path, headers = f"{settings.api_path()}/{route}", settings.tenant_headers()
        async with self._client.request("POST", timeout_s, path=path, headers=headers, body=form) as response:
            if response.status != 200:
                raise await self._failure(response)
            async for chunk in self._client.chunks(response, limit_bytes):
                body += chunk
        data, warnings = self._unpack(body)
        for warning in warnings:
            # Any warning but a remark on the query itself tells of data that was left out.
            if not _REMARK.match(warning):
                raise SourceError(f"the result may be partial: {self._client.quote(warning)}")
            if form["query"] not in self._warned:
                self._warned.add(form["query"])
                log.warning("%s: %s", self._source, self._client.quote(warning))
        return data

    def _unpack(self, body: bytearray) -> tuple[Data, list[str]]:
        with contextlib.suppress(ValueError, RecursionError):
            reply = _decode(body)
            if reply.is_partial:
                raise SourceError("the result is partial")
            if data := reply.data:
                envelope = reply.status, data.result_type, reply.warnings
                if sum(map(len, envelope)) <= _LONGEST_ENVELOPE_BYTES:
                    status, result_type, warnings = _decode_envelope(msgspec.json.encode(envelope))
                    if status == "success":
                        return Data(result_type, memoryview(data.result)), warnings or []
        reason = self._reason(body[:_LONGEST_REFUSAL_BYTES], "not a reply of Prometheus's query API")
        raise RequestFailed(f"status 200: {reason}")

    async def _failure(self, response: aiohttp.ClientResponse) -> SourceError:
        body, status = bytearray(), response.status
        while chunk := await response.content.read(_LONGEST_REFUSAL_BYTES - len(body)):
            body += chunk
        reason = self._reason(body, body.decode(errors="replace"))
        message = f"status {status}: {reason}" if reason else f"status {status}"
        retry_after_s = _retry_after_s(response.headers.get("Retry-After", ""))
        if status == 429 or retry_after_s:
            return Throttled(message, retry_after_s)
        if status in (400, 413, 422):
            return Refused(message)
        return Busy(message) if status >= 499 else RequestFailed(message)

    def _reason(self, body: bytearray, otherwise: str) -> str:
        reason = ""
        with contextlib.suppress(ValueError, RecursionError):
            reason = msgspec.json.decode(body, type=_Refusal).reason()
        return " ".join(self._client.quote(reason or otherwise).split())
