"""Sums up the lines that were written since the last sample."""

import asyncio
import contextlib
import logging
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from queue import SimpleQueue

import numpy as np

from monitord.core.arrays import Floats
from monitord.core.units import quantity
from monitord.series import Reading
from monitord.sources.access_log.follower import Batch, Follower
from monitord.sources.access_log.formats import Format
from monitord.sources.access_log.readability import Readability
from monitord.sources.access_log.settings import AccessLogSettings
from monitord.sources.base import Context, PartialSample, SourceError
from monitord.sources.rates import Stopwatch
from monitord.sources.readings import Readings
from monitord.sources.set_aside import SetAside

log = logging.getLogger(__name__)

MAX_BYTES_PER_SAMPLE = 2**30


class _Reader:
    """Runs the follower in a daemon thread, so that a dead mount holds up neither the loop nor the exit."""

    def __init__(self, follower: Follower) -> None:
        self._requests: SimpleQueue[Future[Batch] | None] = SimpleQueue()
        self._pending: Future[Batch] | None = None
        threading.Thread(target=self._serve, args=(follower,), name="access_log", daemon=True).start()

    def _serve(self, follower: Follower) -> None:
        with contextlib.closing(follower):
            while request := self._requests.get():
                try:
                    request.set_result(follower.read())
                except Exception as error:
                    request.set_exception(error)

    async def read(self) -> Batch:
        """If the wait is cancelled, the next call takes up the same read, and no line is lost."""
        if self._pending is None:
            self._pending = Future()
            self._pending.set_running_or_notify_cancel()  # from here on it cannot be cancelled
            self._requests.put(self._pending)
        with contextlib.suppress(Exception):
            await asyncio.wrap_future(self._pending)
        done, self._pending = self._pending, None
        return done.result()

    def close(self) -> None:
        self._requests.put(None)


@dataclass
class _Tally:
    requests: int = 0
    errors: int = 0
    client_errors: int = 0
    size_bytes: float = 0.0
    latencies_s: list[Floats] = field(default_factory=lambda: [np.empty(0)])


class AccessLog:
    def __init__(self, settings: AccessLogSettings, context: Context) -> None:
        self.counters = SetAside(context.name, "unreadable_lines")
        self._settings, self._context = settings, context
        self._format = Format(settings)
        self._reader = _Reader(Follower(settings.path))
        self.close: Callable[[], None] = self._reader.close
        self._stopwatch = Stopwatch(context.interval_s)
        self._readings = Readings(context.name)
        self._tally = _Tally()
        self._readability = Readability()
        self._advice = self._format.advice
        self._has_sizes = self._has_latency = self._behind = False

    async def sample(self, now: float) -> Reading:
        last = await self._catch_up()
        elapsed_s, tally, self._tally = self._stopwatch.lap(), self._tally, _Tally()
        path, unreadable_share = self._settings.path, self._readability.end_sample()
        # These hold through idle intervals too: zero throughput would be a guess.
        if last.fault:
            raise SourceError(last.fault)
        if self._readability.is_unreadable:
            raise SourceError(f"the lines of {path} are unreadable; {self._advice}")
        reading = self._summarise(tally, elapsed_s)
        if unreadable_share:
            share = quantity(unreadable_share, "ratio")
            raise PartialSample(
                f"{share} of the recent lines of {path} are unreadable; {self._advice}", reading
            )
        return reading

    def _summarise(self, tally: _Tally, elapsed_s: float) -> Reading:
        values = {
            "requests_per_second": tally.requests / elapsed_s,
            "error_ratio": tally.errors / (tally.requests or math.nan),
            "client_error_ratio": tally.client_errors / (tally.requests or math.nan),
        }
        if self._has_sizes:
            values["bytes_per_second"] = tally.size_bytes / elapsed_s
        if self._has_latency:
            metrics, latencies_s = self._settings.latency_metrics(), np.concatenate(tally.latencies_s)
            quantiles = np.quantile(latencies_s if len(latencies_s) else [math.nan], list(metrics.values()))
            values |= zip(metrics, quantiles.tolist(), strict=True)
        return self._readings.of(values)

    async def _catch_up(self) -> Batch:
        """Reads to the end of the log, or for half the timeout. The rest counts toward the next sample."""
        deadline, left = time.monotonic() + self._context.timeout_s / 2, MAX_BYTES_PER_SAMPLE
        while True:
            batch = await self._reader.read()
            self._count(batch.lines)
            left -= len(batch.lines)
            if batch.is_last or left <= 0 or time.monotonic() > deadline:
                break
        if not batch.is_last and not self._behind:
            log.warning("%s: the log grows faster than it is read, so its figures lag", self._context.name)
        self._behind = not batch.is_last
        return batch

    def _count(self, lines: bytes) -> None:
        statuses, sizes, latencies_s = self._format.parse(lines)
        is_first = not self._readability.has_requests
        self._count_others(lines, len(statuses))
        if not len(statuses):
            return
        # Status 101 is logged when a WebSocket closes, with its whole life as the request time.
        latencies_s = latencies_s[~np.isnan(latencies_s) & (statuses != 101)]
        if is_first and not len(latencies_s):
            advice = self._format.suggestion(lines) or "whole numbers need latency_unit"
            log.info("%s: no request time in the log so far; %s", self._context.name, advice)
        self._has_sizes |= not np.isnan(sizes).all()
        self._has_latency |= len(latencies_s) > 0
        tally = self._tally
        tally.requests += len(statuses)
        tally.errors += int(np.count_nonzero(statuses >= 500))
        tally.client_errors += int(np.count_nonzero(statuses // 100 == 4))
        tally.size_bytes += float(np.nansum(sizes))
        tally.latencies_s.append(latencies_s)

    def _count_others(self, lines: bytes, requests: int) -> None:
        unreadable = notices = 0
        if (others := lines.count(b"\n") - requests) > 0:
            notices = self._format.count_notices(lines)
            blank = sum(not line.strip() for line in lines.split(b"\n")[:-1])
            unreadable = max(others - notices - blank, 0)
        if unreadable > requests:
            self._advice = self._format.suggestion(lines) or self._format.advice
        self.counters.count("unreadable_lines", unreadable)
        self._readability.count(requests, unreadable, notices)
