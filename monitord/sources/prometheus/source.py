"""Runs a source's queries side by side, and joins their results."""

import asyncio
import math
from collections.abc import AsyncIterator, Sequence
from itertools import chain

import numpy as np

from monitord.core.arrays import Floats
from monitord.series import Reading
from monitord.sources.base import Context, PartialSample, SourceError
from monitord.sources.client import Client, NoReplyInTime, ReplyTooLarge
from monitord.sources.prometheus.api import Api, BadQuery, TooHeavy
from monitord.sources.prometheus.results import Results
from monitord.sources.prometheus.settings import PrometheusSettings
from monitord.sources.set_aside import SetAside

MAX_ROWS = 11_000  # Prometheus refuses a range of more steps
CHUNK_SAMPLES = 500_000
CHUNK_BYTES = 64 * 2**20
HISTORY_TIMEOUT_S = 60.0
_FIRST_ROWS = 4  # until the number of series is known
_GROWTH = 8


class _Joined:
    """Several readings as one, whose list of keys stays the same while each of theirs does."""

    def __init__(self) -> None:
        self._parts: list[list[str]] = []
        self._keys: list[str] = []

    def of(self, readings: Sequence[Reading]) -> Reading:
        parts = [reading.keys for reading in readings]
        if parts != self._parts:  # quick for a part that is the very same list
            self._parts, self._keys = parts, list(chain.from_iterable(parts))
        return Reading(self._keys, np.concatenate([reading.values for reading in readings], axis=-1))


def _summary(failures: dict[str, SourceError]) -> str:
    """Queries that failed alike, as when the server is down, are named together."""
    names: dict[str, list[str]] = {}
    for name, failure in failures.items():
        names.setdefault(str(failure), []).append(name)
    return "; ".join(f"query {', '.join(alike)}: {reason}" for reason, alike in names.items())


class Prometheus:
    def __init__(self, settings: PrometheusSettings, context: Context, client: Client) -> None:
        self.counters = SetAside(context.name, "oversized_series")
        self._context, self._max_series = context, settings.max_series
        self._api = Api(settings, context.name, client)
        self._queries = settings.queries_for(context.shard)
        self._results = self._new_results()
        self._joined = _Joined()

    def _new_results(self) -> dict[str, Results]:
        source = self._context.name
        return {name: Results(f"{source}.{name}", self._max_series, self.counters) for name in self._queries}

    async def sample(self, now: float) -> Reading:
        failures: dict[str, SourceError] = {}

        async def run(name: str, results: Results) -> Reading:
            form = {"query": self._queries[name], "time": f"{now:.3f}"}
            try:
                return await results.instant(await self._api.ask("query", form, self._context.timeout_s))
            except SourceError as failure:
                failures[name] = failure
                return Reading(results.keys, np.full(len(results.keys), np.nan))

        reading = self._joined.of(await asyncio.gather(*(run(*query) for query in self._results.items())))
        if not failures:
            return reading
        message = _summary(dict(sorted(failures.items())))
        raise PartialSample(message, reading) if len(failures) < len(self._queries) else SourceError(message)

    async def history(self, start: float, end: float, step_s: float) -> AsyncIterator[tuple[Floats, Reading]]:
        """A chunk holds about CHUNK_SAMPLES values, or one row. Stretches without any series are passed over.

        A query that the server rejects is left out, and reported once the others have been read to the end.
        """
        total = math.floor((end - start) / step_s + 1e-6) + 1
        queries, joined = self._new_results(), _Joined()
        rejected: dict[str, SourceError] = {}
        done, rows, most_rows = 0, _FIRST_ROWS, MAX_ROWS
        while done < total and queries:
            times = start + step_s * np.arange(done, min(done + rows, total), dtype=float)
            readings = []
            try:
                for name, results in queries.items():
                    readings.append(await self._range(name, results, times, step_s))
            except (BadQuery, TooHeavy, ReplyTooLarge, NoReplyInTime) as failure:
                if len(times) > 1 and not isinstance(failure, BadQuery):
                    rows = most_rows = max(1, len(times) // 4)
                else:
                    rejected[name] = failure
                    del queries[name]
                    most_rows = MAX_ROWS
                continue
            except SourceError as failure:
                raise SourceError(_summary({name: failure})) from None
            reading = joined.of(readings)
            if reading.keys:
                yield times, reading
            done += len(times)
            most_rows = min(MAX_ROWS, most_rows + most_rows // 8 + 1)  # what was too heavy may have passed
            rows = max(1, min(rows * _GROWTH, most_rows, CHUNK_SAMPLES // max(1, len(reading.keys))))
        if rejected:
            raise SourceError(_summary(rejected))

    async def _range(self, name: str, results: Results, times: Floats, step_s: float) -> Reading:
        # Servers count in milliseconds. Both ends are inclusive, so the next chunk starts a step later.
        first_s, step_s = round(float(times[0]), 3), max(round(step_s, 3), 0.001)
        form = {
            "query": self._queries[name],
            "start": f"{first_s:.3f}",
            "end": f"{first_s + (len(times) - 1) * step_s:.3f}",
            "step": f"{step_s:.3f}",
            "nocache": "1",  # or VictoriaMetrics moves the times to suit its cache
        }
        timeout_s = max(self._context.timeout_s, HISTORY_TIMEOUT_S)
        data = await self._api.ask("query_range", form, timeout_s, CHUNK_BYTES if len(times) > 1 else None)
        return await results.over_time(data, first_s, step_s, len(times), 2 * CHUNK_SAMPLES)
