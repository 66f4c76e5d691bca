"""Prometheus's query API: one request, and whether its reply can be trusted."""

import logging
from collections.abc import Mapping

import msgspec

from monitord.sources.base import SourceError
from monitord.sources.client import Client, RequestFailed
from monitord.sources.prometheus.settings import PrometheusSettings

log = logging.getLogger(__name__)

# Thanos's and VictoriaMetrics's ways to forbid partial results. A server ignores what it does not know, so
# both are always sent: a wrong flavour then does no harm.
_WHOLE_RESULTS = {"partial_response": "false", "deny_partial_response": "1"}


class BadQuery(SourceError):
    """Asking again will not help."""


class TooHeavy(SourceError):
    """The server gave up on the query, perhaps for its size."""


class Data(msgspec.Struct, rename="camel"):
    result_type: str
    result: list[msgspec.Raw] | None = None


class _Reply(msgspec.Struct, rename="camel"):
    status: str
    data: Data | None = None
    error: str = ""
    warnings: list[str] | None = None
    is_partial: bool = False


_decode = msgspec.json.Decoder(_Reply).decode


class Api:
    def __init__(self, settings: PrometheusSettings, source: str, client: Client) -> None:
        self._source, self._client = source, client
        self._path, self._headers = settings.api_path(), settings.tenant_headers()
        self._warned: set[str] = set()

    async def ask(
        self, route: str, form: Mapping[str, str], timeout_s: float, limit_bytes: int | None = None
    ) -> Data:
        form = {**form, **_WHOLE_RESULTS, "timeout": f"{timeout_s:.3f}"}
        body = bytearray()
        async with self._client.request(
            "POST", timeout_s, path=f"{self._path}/{route}", headers=self._headers, body=form
        ) as response:
            async for chunk in self._client.chunks(response, limit_bytes):
                body += chunk
        try:
            reply = _decode(body)
        except (ValueError, RecursionError):  # a proxy's error page, or a login form
            failure = TooHeavy if response.status == 504 else RequestFailed
            raise failure(f"status {response.status}, and not a reply of Prometheus's query API") from None
        if response.status != 200 or reply.status != "success" or reply.data is None:
            kinds = {400: BadQuery, 422: TooHeavy, 503: TooHeavy}
            message = f"status {response.status}: {self._client.quote(reply.error)}"
            raise kinds.get(response.status, RequestFailed)(message)
        if reply.is_partial:
            raise SourceError("the result is partial")
        for warning in reply.warnings or ():
            # Remarks on the query itself start so. Any other warning tells of data that was left out.
            if not warning.startswith(("PromQL info", "PromQL warning")):
                raise SourceError(f"the result may be partial: {self._client.quote(warning)}")
            if form["query"] not in self._warned:
                self._warned.add(form["query"])
                log.warning("%s: %s", self._source, self._client.quote(warning))
        return reply.data
