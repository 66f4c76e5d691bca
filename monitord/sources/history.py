"""What it is to read a source's past."""

from collections.abc import AsyncIterator, Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Protocol, runtime_checkable

from monitord.core.arrays import Floats
from monitord.series import Reading
from monitord.sources.base import SourceError

FIRST_WAIT_S, LONGEST_WAIT_S = 1.0, 300.0


@dataclass
class Skipped:
    """The steps of one query that the server would not give."""

    first: float
    last: float
    steps: int
    reason: str  # This is the first step's.

    def describe(self) -> str:
        """
        >>> Skipped(0, 60, 2, "status 422").describe()
        'skipped 2 steps between 1970-01-01 00:00:00 and 1970-01-01 00:01:00 UTC: status 422'
        """
        first, last = (f"{datetime.fromtimestamp(t, UTC):%Y-%m-%d %H:%M:%S}" for t in (self.first, self.last))
        steps = f"{self.steps:,} steps between {first} and {last}" if self.steps > 1 else f"1 step at {first}"
        return f"skipped {steps} UTC: {self.reason}"


class Retrieval:
    """One reading of a history, perhaps over several ranges. A subclass says what to do about failures."""

    def __init__(self, queries: Collection[str], retries: int) -> None:
        self.queries = sorted(queries)  # These are still being read.
        self.retries = retries  # After so many waits for one step, it is skipped or its query is left out.
        self.answered: dict[str, float] = {}  # By query, a time for which the server has answered it.
        self.skipped: dict[str, Skipped] = {}

    async def wait(self, query: str, error: SourceError, wait_s: float) -> None:
        """Sleep before the next attempt, or raise to end the reading."""
        raise NotImplementedError

    def leave_out(self, query: str, error: SourceError) -> None:
        """The server answers this query for no time at all. Return to go on with the others, or raise."""
        raise NotImplementedError

    def skip(self, query: str, times: Floats, error: SourceError) -> None:
        skipped = self.skipped.setdefault(query, Skipped(float(times[0]), 0.0, 0, str(error)))
        skipped.last, skipped.steps = float(times[-1]), skipped.steps + len(times)


@runtime_checkable
class Historical(Protocol):
    """A source that knows its past."""

    def history(
        self, start: float, end: float, step_s: float, retrieval: Retrieval
    ) -> AsyncIterator[tuple[Floats, Reading]]:
        """Chunks of (times, `values[row, series]`) at start, start + step_s, ... up to `end`, in time order.

        The keys may differ from chunk to chunk. It may run while `sample` does.
        """
