"""Reads a reply piece by piece as it arrives, and sets it against the one before."""

import asyncio
import logging
from typing import NamedTuple

import aiohttp
import numpy as np

from monitord.core.arrays import Floats, Ints
from monitord.core.units import quantity
from monitord.series import Reading
from monitord.sources.base import Context, SourceError
from monitord.sources.client import Client
from monitord.sources.lines import MAX_LINE_BYTES, LineBuffer
from monitord.sources.rates import Stopwatch, increase
from monitord.sources.roster import Hashes, HashIndex, LineRoster
from monitord.sources.scrape.layout import Layout
from monitord.sources.scrape.meaning import LINE_DTYPES, Meanings
from monitord.sources.scrape.settings import ScrapeSettings
from monitord.sources.scrape.text import split_samples
from monitord.sources.set_aside import SetAside

log = logging.getLogger(__name__)

_ACCEPT = "text/plain;version=0.0.4,*/*;q=0.1"


class _Snapshot(NamedTuple):
    """One reply, with one place for each of the roster's rows."""

    identities: Hashes
    values: Floats
    stamps_ms: Floats | None

    def aligned(self, identities: Hashes) -> "_Snapshot":
        if identities is self.identities:
            return self
        places = HashIndex(self.identities).find(identities)  # -1, for a new line, picks the NaN
        stamps_ms = None if self.stamps_ms is None else np.append(self.stamps_ms, np.nan)[places]
        return _Snapshot(identities, np.append(self.values, np.nan)[places], stamps_ms)


def _by_row(parts: list[Floats], rows: Ints, size: int) -> Floats:
    values = np.empty(size)
    values[rows[::-1]] = np.concatenate(parts)[::-1]  # backward, so that the first of any repeats wins
    return values


class Scrape:
    def __init__(self, settings: ScrapeSettings, context: Context, client: Client) -> None:
        self.counters = SetAside(context.name, "oversized_series", "duplicate_series")
        self._settings, self._context, self._client = settings, context, client
        # An exporter that probes something else gives up in time to report that it hangs.
        self._headers = {"Accept": _ACCEPT, "X-Prometheus-Scrape-Timeout-Seconds": f"{context.timeout_s:g}"}
        self._stopwatch = Stopwatch(context.interval_s)
        self._forget()

    def _forget(self) -> None:
        self._meanings = Meanings(self._settings, self._context.name, self.counters)
        self._roster = LineRoster(self._meanings.describe, LINE_DTYPES, self._settings.max_series)
        self._layout, self._version = Layout(self._roster.columns, ()), self._roster.version
        self._last: _Snapshot | None = None

    async def sample(self, now: float) -> Reading:
        async with self._client.request("GET", self._context.timeout_s, headers=self._headers) as reply:
            if reply.status != 200:
                raise SourceError(f"status {reply.status}")
            if reply.content_type in ("text/html", "application/json", "application/vnd.google.protobuf"):
                raise SourceError(f"the reply is {reply.content_type}, not metrics; is the url's path right?")
            # Should this reply break off, the next has nothing of the stopwatch's age to be set against.
            elapsed_s, last, self._last = self._stopwatch.lap(), self._last, None
            values, stamps = await self._read(reply)
        if self._meanings.retyped():
            keys = self._layout.keys
            self._forget()
            return Reading(keys, np.full(len(keys), np.nan))
        rows = self._roster.finish()
        await self._arrange()
        size = len(self._layout.identities)
        self.counters.count("duplicate_series", len(rows) - size + self._layout.repeats)
        stamps_ms = _by_row(stamps, rows, size) if stamps else None
        self._last = _Snapshot(self._layout.identities, _by_row(values, rows, size), stamps_ms)
        return Reading(self._layout.keys, self._derive(last, self._last, elapsed_s))

    async def _read(self, reply: aiohttp.ClientResponse) -> tuple[list[Floats], list[Floats]]:
        """The lines' values, and their timestamps if any has one. The heads go to the roster."""
        self._roster.begin()
        types = self._meanings.types = {}
        openmetrics = reply.content_type == "application/openmetrics-text"
        values: list[Floats] = [np.empty(0)]
        stamps: dict[int, Floats] = {}

        def take(block: bytes) -> None:
            samples = split_samples(block, types, openmetrics=openmetrics)
            self._roster.add(samples.heads)
            if samples.stamps_ms is not None:
                stamps[len(values)] = samples.stamps_ms
            values.append(samples.values)

        buffer = LineBuffer()
        async for chunk in self._client.chunks(reply):
            take(buffer.feed(chunk))
            if buffer.too_long:
                raise SourceError(f"a line is longer than {quantity(MAX_LINE_BYTES, 'bytes')}")
            if len(types) > self._settings.max_series:
                raise SourceError(f"the reply has more than max_series ({self._settings.max_series:,}) types")
        if unfinished := buffer.flush():
            if reply.content_length is None and "Transfer-Encoding" not in reply.headers:
                raise SourceError("the reply ends in the middle of a line")  # 12 may be the start of 1234
            take(unfinished)
        return values, [stamps.get(part, values[part] * np.nan) for part in range(len(values)) if stamps]

    async def _arrange(self) -> None:
        if self._version == self._roster.version:
            return
        await asyncio.sleep(0)
        layout = Layout(self._roster.columns, self._settings.quantiles)
        if layout.keys == self._layout.keys:  # only lines that are filtered out have changed
            layout.keys = self._layout.keys
        if not layout.keys and len(layout.identities) and (self._layout.keys or not self._version):
            log.warning("%s: none of the target's metrics passes the filters", self._context.name)
        self._layout, self._version = layout, self._roster.version
        await asyncio.sleep(0)

    def _derive(self, last: _Snapshot | None, current: _Snapshot, elapsed_s: float) -> Floats:
        if last is None:
            return self._layout.values(current.values, current.values * np.nan, elapsed_s)
        last = last.aligned(current.identities)
        increases = increase(last.values, current.values)
        if last.stamps_ms is None or current.stamps_ms is None:
            return self._layout.values(current.values, increases, elapsed_s)
        # A target that caches, as cAdvisor does, repeats a sample and its timestamp: not a rate of 0.
        spans_s = increase(last.stamps_ms, current.stamps_ms) / 1000
        spans_s[spans_s == 0] = np.nan
        return self._layout.values(
            current.values, increases, np.where(np.isnan(current.stamps_ms), elapsed_s, spans_s)
        )
