"""Runs a source's queries side by side, and joins their results."""

import asyncio
from collections.abc import AsyncIterator

import numpy as np

from monitord.core.arrays import Floats
from monitord.series import Reading
from monitord.sources.base import Context, PartialSample, SourceError
from monitord.sources.client import Client, ReplyTooLarge
from monitord.sources.history import Retrieval
from monitord.sources.prometheus.api import Api, Refused
from monitord.sources.prometheus.history import CHUNK_SAMPLES, Ask, read
from monitord.sources.prometheus.results import Joined, Results
from monitord.sources.prometheus.settings import PrometheusSettings
from monitord.sources.set_aside import SetAside

CHUNK_BYTES = 64 * 2**20
HISTORY_TIMEOUT_S = 60.0
_DOWNSAMPLED = {"max_source_resolution": "5m"}


def _summary(failures: dict[str, str]) -> str:
    """Queries that failed alike, as when the server is down, are named together."""
    names: dict[str, list[str]] = {}
    for name, failure in failures.items():
        names.setdefault(failure, []).append(name)
    return "; ".join(f"query {', '.join(alike)}: {reason}" for reason, alike in names.items())


class Prometheus:
    def __init__(self, settings: PrometheusSettings, context: Context, client: Client) -> None:
        self.counters = SetAside(context.name, "oversized_series")
        self._context, self._max_series = context, settings.max_series
        self._thanos = settings.flavour == "thanos"
        self._api = Api(settings, context.name, client)
        self._queries = settings.queries_for(context.shard)
        self._results = self._new_results()
        self._joined = Joined()

    def _new_results(self) -> dict[str, Results]:
        source = self._context.name
        return {name: Results(f"{source}.{name}", self._max_series, self.counters) for name in self._queries}

    async def sample(self, now: float) -> Reading:
        failures: dict[str, str] = {}

        async def run(name: str, results: Results) -> Reading:
            form = {"query": self._queries[name], "time": f"{now:.3f}"}
            try:
                return await results.instant(await self._api.ask("query", form, self._context.timeout_s))
            except SourceError as failure:
                failures[name] = str(failure)  # The exception's frames would hold the whole reply.
                return Reading(results.keys, np.full(len(results.keys), np.nan))

        reading = self._joined.of(await asyncio.gather(*(run(*query) for query in self._results.items())))
        if not failures:
            return reading
        message = _summary(dict(sorted(failures.items())))
        raise PartialSample(message, reading) if len(failures) < len(self._queries) else SourceError(message)

    def history(
        self, start: float, end: float, step_s: float, retrieval: Retrieval
    ) -> AsyncIterator[tuple[Floats, Reading]]:
        asks = {name: self._asker(name, results, step_s) for name, results in self._new_results().items()}
        return read(asks, start, end, step_s, retrieval)

    def _asker(self, name: str, results: Results, step_s: float) -> Ask:
        """Thanos may keep its oldest data only downsampled. Where that is allowed it is preferred, although
        a rate over a few minutes finds nothing in it. So it is asked for only before the raw data begins.
        """
        raw_since = np.inf if self._thanos else -np.inf

        async def ask(times: Floats) -> Reading:
            nonlocal raw_since
            raw = await self._range(name, results, times, step_s, {})
            if times[0] < raw_since:
                raw_since = times[~np.isnan(raw.values).all(axis=1)].min(initial=raw_since)
            if not len(before := times[times < raw_since]):
                return raw
            return await self._range(name, results, before, step_s, _DOWNSAMPLED)

        return ask

    async def _range(
        self, name: str, results: Results, times: Floats, step_s: float, extra: dict[str, str]
    ) -> Reading:
        # Servers count in milliseconds. Both ends are inclusive, so the next chunk starts a step later.
        first_s, step_s = round(float(times[0]), 3), max(round(step_s, 3), 0.001)
        form = {
            "query": self._queries[name],
            "start": f"{first_s:.3f}",
            "end": f"{first_s + (len(times) - 1) * step_s:.3f}",
            "step": f"{step_s:.3f}",
        }
        timeout_s, limit = (
            max(self._context.timeout_s, HISTORY_TIMEOUT_S),
            CHUNK_BYTES if len(times) > 1 else None,
        )
        try:
            data = await self._api.ask("query_range", form | extra, timeout_s, limit)
        except ReplyTooLarge as error:
            raise Refused(str(error)) from None
        return await results.over_time(data, first_s, step_s, len(times), 2 * CHUNK_SAMPLES)
