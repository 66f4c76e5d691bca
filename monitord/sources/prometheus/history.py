"""Reads a source's past query by query, each going on from where it failed."""

import contextlib
import math
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping

import numpy as np

from monitord.core.arrays import Floats
from monitord.series import Reading
from monitord.sources.base import SourceError
from monitord.sources.history import FIRST_WAIT_S, LONGEST_WAIT_S, Retrieval
from monitord.sources.prometheus.api import Refused, Throttled
from monitord.sources.prometheus.results import Joined

MAX_ROWS = 11_000  # Prometheus refuses a range of more steps.
CHUNK_SAMPLES = 500_000
_FIRST_ROWS = 4  # A range starts so short, until the number of series is known.
_GROWTH = 8
_PROBE_ATTEMPTS = 3
_SHORT_GAP_ROWS = 64
_LONG_GAP_RETRIES = 3  # A store that is away for a moment refuses all that it holds.

Ask = Callable[[Floats], Awaitable[Reading]]
"""One query at some evenly spaced times. The answer has a row for each of them, or for the first few."""


class _Unanswered(SourceError):
    """The server answers the query for no time at all. `refused` is whether it says that the query is bad."""

    def __init__(self, error: SourceError) -> None:
        super().__init__(str(error))
        self.refused = isinstance(error, Refused)


class _Cursor:
    """One query's way through the times."""

    def __init__(self, name: str, ask: Ask, times: Floats, retrieval: Retrieval) -> None:
        self.name, self._ask, self._times, self._retrieval = name, ask, times, retrieval
        self.held = Reading([], np.empty((0, 0)))  # These rows were fetched, and not yet taken.
        self._fetched = 0
        self._rows, self._most_rows = _FIRST_ROWS, MAX_ROWS

    def take(self, rows: int) -> Reading:
        keys, values = self.held
        self.held = Reading(keys, values[rows:])
        return Reading(keys, values[:rows])

    async def fetch(self, most_rows: int) -> None:
        """Hold the next rows. After a failure it asks for less, and waits unless the server refused."""
        times, waits = self._times[self._fetched :], 0
        rows = first_rows = min(self._rows, most_rows, len(times))
        while True:
            try:
                self.held = await self._ask(times[:rows])
            except SourceError as error:
                error.__traceback__ = error.__context__ = None  # Their frames hold the whole reply.
                if rows == 1 and await self._pass_over(times, error, waits):
                    self._rows, self._most_rows = _FIRST_ROWS, MAX_ROWS
                    break
                if rows == 1 or not isinstance(error, Refused):
                    await self._wait(error, waits)
                    waits += 1
                # One failure of a busy server says little of the range's length.
                if isinstance(error, Refused) or waits > 1:
                    rows = max(rows // 4, 1) if waits < self._retrieval.retries else 1
            else:
                self._retrieval.answered[self.name] = float(times[0])
                regrown = min(self._most_rows + self._most_rows // 4 + 1, MAX_ROWS)
                self._most_rows = regrown if rows == first_rows else max(rows, first_rows // 2)
                self._rows = min(rows * _GROWTH, self._most_rows)
                break
        self._fetched += len(self.held.values)

    async def answered(self) -> bool:
        """Whether the server answers now for a time that it has answered before, or else for the first."""
        return await self._answers(self._retrieval.answered.get(self.name, self._times[0]))

    async def _pass_over(self, times: Floats, error: SourceError, waits: int) -> bool:
        """Given that the first of these times failed, hold empty rows for those that cannot be had.

        A time is given up only if it fails again after the server has answered for another, so an outage
        loses nothing.
        """
        retrieval, refused = self._retrieval, isinstance(error, Refused)
        exhausted = waits >= retrieval.retries
        if not (refused or exhausted):
            return False
        if isinstance(error, Throttled) and error.retry_after_s:
            await self._wait(error, 0)
        known = self.name in retrieval.answered
        if exhausted and known and not await self.answered():
            raise _Unanswered(error)
        gap = await self._gap(times)
        if gap == len(times) and not await self.answered():
            if exhausted or not known:
                raise _Unanswered(error)
            return False
        if not (exhausted or gap <= _SHORT_GAP_ROWS or waits >= _LONG_GAP_RETRIES):
            return False
        with contextlib.suppress(SourceError):
            self.held = await self._probe(times[0])
            return True
        # An outage during the search would have made the gap look longer.
        if gap > 1 and await self._answers(times[gap - 1]):
            return False
        if not await (self._answers(times[gap]) if gap < len(times) else self.answered()):
            return False
        retrieval.skip(self.name, times[:gap], error)
        self.held = Reading([], np.empty((gap, 0)))
        return True

    async def _gap(self, times: Floats) -> int:
        """How many of these times fail in a row. It takes doubling strides, and then bisects the last."""
        failed, last = 0, len(times) - 1
        while failed < last:
            if await self._answers(times[served := min(2 * failed + 1, last)]):
                break
            failed = served
        else:
            return len(times)
        while served - failed > 1:
            middle = (failed + served) // 2
            failed, served = (failed, middle) if await self._answers(times[middle]) else (middle, served)
        return served

    async def _answers(self, time: float) -> bool:
        with contextlib.suppress(SourceError):
            await self._probe(time)
            return True
        return False

    async def _probe(self, time: float) -> Reading:
        """One row. A server that throttles is waited for, since that is no answer either way."""
        waits = 0
        while True:
            try:
                return await self._ask(np.array([time]))
            except Throttled as error:
                await self._wait(error, waits)
                if (waits := waits + 1) == _PROBE_ATTEMPTS:
                    raise

    async def _wait(self, error: SourceError, waits: int) -> None:
        backoff_s = min(FIRST_WAIT_S * 2 ** min(waits, 20), LONGEST_WAIT_S)
        asked_s = error.retry_after_s if isinstance(error, Throttled) else 0.0
        await self._retrieval.wait(self.name, error, max(backoff_s, asked_s))


async def read(
    asks: Mapping[str, Ask], start: float, end: float, step_s: float, retrieval: Retrieval
) -> AsyncIterator[tuple[Floats, Reading]]:
    """A chunk holds about CHUNK_SAMPLES values, or one row. Stretches without any series are passed over."""
    times = start + step_s * np.arange(math.floor((end - start) / step_s + 1e-6) + 1, dtype=float)
    cursors = [_Cursor(name, asks[name], times, retrieval) for name in retrieval.queries]
    joined = Joined()
    while cursors and len(times):
        if not (cursor := next((c for c in cursors if not len(c.held.values)), None)):
            rows = min(len(c.held.values) for c in cursors)
            reading = joined.of([c.take(rows) for c in cursors])
            if reading.keys:
                yield times[:rows], reading
            times = times[rows:]
            continue
        try:
            await cursor.fetch(max(CHUNK_SAMPLES // max(sum(len(c.held.keys) for c in cursors), 1), 1))
        except _Unanswered as error:
            if error.refused or any([await other.answered() for other in cursors if other is not cursor]):
                retrieval.leave_out(cursor.name, error)
                retrieval.queries.remove(cursor.name)
                cursors.remove(cursor)
            else:
                await retrieval.wait(cursor.name, error, LONGEST_WAIT_S)
