"""Drives an opened source from plain tests, on a clock that the test sets."""

import asyncio
import contextlib
import time

from monitord.series import Shard
from monitord.sources.base import Context
from monitord.sources.history import Retrieval


class Clock:
    """Stands in for the `time` module in `rates`."""

    def __init__(self):
        self.steady_s, self.wall_s = 1000.0, 1.7e9

    def advance(self, seconds):
        self.steady_s += seconds
        self.wall_s += seconds

    def monotonic(self):
        return self.steady_s

    def time(self):
        return self.wall_s


def as_dict(reading):
    assert len(set(reading.keys)) == len(reading.keys) == len(reading.values)
    return dict(zip(reading.keys, reading.values.tolist(), strict=True))


class Patient(Retrieval):
    """It notes each wait, and takes no time over it."""

    def __init__(self, queries):
        super().__init__(queries, retries=9)
        self.waits, self.left_out = [], {}

    async def wait(self, query, error, wait_s):
        self.waits.append(wait_s)
        assert len(self.waits) < 1000, error

    def leave_out(self, query, error):
        self.left_out[query] = str(error)


class Driver:
    def __init__(self, runner, source, clock, settings):
        self.run, self.source, self._clock, self._settings = runner.run, source, clock, settings

    def reading(self, now=None):
        """With a clock, samples are ten seconds apart."""
        if self._clock:
            self._clock.advance(10)
        return self.run(self.source.sample(now or time.time()))

    def values(self, now=None):
        """By key, without the source's name."""
        return {key.removeprefix("s."): value for key, value in as_dict(self.reading(now)).items()}

    def history(self, start, end, step_s):
        """The chunks. `retrieval` then tells what failed."""
        chunks, self.retrieval = [], Patient(self._settings.metrics())

        async def collect():
            async for chunk in self.source.history(start, end, step_s, self.retrieval):
                chunks.append(chunk)

        self.run(collect())
        return chunks


@contextlib.contextmanager
def opened(settings, clock=None, timeout_s=30, shard=(0, 1)):
    with asyncio.Runner() as runner:
        stack = contextlib.AsyncExitStack()
        source = runner.run(
            stack.enter_async_context(settings.open(Context("s", 10, timeout_s, Shard(*shard))))
        )
        try:
            yield Driver(runner, source, clock, settings)
        finally:
            runner.run(stack.aclose())
