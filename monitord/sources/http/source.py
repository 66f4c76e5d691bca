"""One request a sample, on a new connection, timed to the last byte."""

import time

from monitord.series import Reading
from monitord.sources.base import Context
from monitord.sources.client import Client, RequestFailed
from monitord.sources.http.settings import HttpSettings
from monitord.sources.probe import Outcomes

# A smaller body arrives within a few round trips, so its speed would only restate the latency.
MIN_TRANSFER_BYTES = 2**20


class HttpProbe:
    def __init__(self, settings: HttpSettings, context: Context, client: Client) -> None:
        self._settings, self._client = settings, client
        self._timeout_s = context.timeout_s
        self._outcomes = Outcomes(context.name, settings.origin())
        self.failures = self._outcomes.failures

    async def sample(self, now: float) -> Reading:
        try:
            return self._outcomes.succeeded(**await self._measure())
        except RequestFailed as failure:
            return self._outcomes.failed(str(failure))

    async def _measure(self) -> dict[str, float]:
        settings = self._settings
        body = None if settings.body is None else settings.body.encode()
        wanted = settings.expect_text.encode()
        size, found, tail = 0, not wanted, b""
        started = time.perf_counter()
        async with self._client.request(settings.method, self._timeout_s, body=body) as reply:
            if reply.status not in settings.expected_statuses():
                raise RequestFailed(f"status {reply.status}")
            answered = time.perf_counter()
            async for chunk in self._client.chunks(reply):
                size += len(chunk)
                if not found:
                    tail = tail[-len(wanted) :] + chunk
                    found = wanted in tail
            ended = time.perf_counter()
        if not found:
            raise RequestFailed("the reply lacks the expected text")
        values = {"latency_seconds": ended - started}
        if size >= MIN_TRANSFER_BYTES:
            values["transfer_bytes_per_second"] = size / (ended - answered)
        return values
