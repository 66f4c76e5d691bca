"""Samples the sources side by side. Each has its own schedule and deadline, and fails alone."""

import asyncio
import logging
import time
import traceback
from collections.abc import Iterator
from contextlib import AsyncExitStack
from pathlib import Path

from monitord.config.model import Config
from monitord.core.units import quantity
from monitord.outputs.families import Sample
from monitord.series import Reading, Shard
from monitord.sources.base import Context, PartialSample, Source, SourceError, SourceSettings

log = logging.getLogger(__name__)

_GRACE_SHARE = 0.25  # of the interval: how long a tick waits for sources that were quick last time
_LONGEST_GRACE_S = 1.0
_OVERTIME_S = 0.5  # past its timeout, for a probe to report that timeout as a sample
_REPEAT_LOG_S = 60.0  # between two reasons of a source that stays down
_CLOSING_S = 2.0


def blame(error: Exception) -> str:
    """Where a bug struck, without the exception's text, which may quote a URL or a reply."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"unexpected {type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}"


class Runner:
    """One open source, with at most one sample under way."""

    def __init__(self, settings: SourceSettings, context: Context, source: Source, stack: AsyncExitStack):
        self.settings, self.context, self.source, self._stack = settings, context, source, stack
        self.reading: Reading | None = None  # not yet given to a tick
        self.duration_s = 0.0
        self._task: asyncio.Task[None] | None = None
        self._due = 0.0
        self._up: bool | None = None
        self._series, self._succeeded_at = 0, 0.0
        self._logged = "", 0.0

    def start(self, tick: float, now: float) -> "asyncio.Task[None] | None":
        """`tick` is monotonic, and `now` is its Unix time."""
        if tick < self._due - 1e-4 or (self._task and not self._task.done()):
            return None
        interval_s = self.context.interval_s
        self._due = (self._due if tick - self._due < interval_s else tick) + interval_s
        self._task = asyncio.create_task(self._sample(now))
        return self._task

    async def close(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task], timeout=_CLOSING_S)
        await asyncio.wait([asyncio.create_task(self._stack.aclose())], timeout=_CLOSING_S)

    def samples(self) -> Iterator[Sample]:
        labels = {"source": self.context.name}
        if self._up is not None:
            yield Sample("monitord_source_up", self._up, labels)
            yield Sample("monitord_source_duration_seconds", self.duration_s, labels)
            yield Sample("monitord_source_last_success_timestamp_seconds", self._succeeded_at, labels)
            yield Sample("monitord_source_series", self._series, labels)
        for reason, count in getattr(self.source, "counters", {}).items():
            yield Sample("monitord_source_set_aside_total", count, labels | {"reason": reason})

    async def _sample(self, now: float) -> None:
        started, reading, failure = time.monotonic(), None, None
        try:
            async with asyncio.timeout(self.context.timeout_s + _OVERTIME_S):
                reading = await self.source.sample(now)
        except SourceError as error:
            reading, failure = error.reading if isinstance(error, PartialSample) else None, str(error)
        except TimeoutError:
            failure = f"no sample within {quantity(self.context.timeout_s, 'seconds')}"
        except Exception as error:
            failure = blame(error)
        self.duration_s = time.monotonic() - started
        self.reading, self._series = reading or self.reading, len(reading.keys) if reading else 0
        if failure is None:
            self._succeeded_at = now
            if self._up is False:
                log.info("source %s is up again", self.context.name)
        elif self._up is not False or (failure != self._logged[0] and started > self._logged[1]):
            self._logged = failure, started + _REPEAT_LOG_S
            log.warning("source %s is down: %s", self.context.name, failure)
        self._up = failure is None


class Collector:
    def __init__(self, shard: Shard) -> None:
        self._shard = shard
        self._grace_s = 0.0
        self.runners: dict[str, Runner] = {}

    async def configure(self, config: Config) -> None:
        """A source whose settings are the same keeps running, with its counters and its place in a log."""
        self._grace_s = min(_GRACE_SHARE * config.interval, _LONGEST_GRACE_S)
        old, self.runners = self.runners, {}
        for name, settings in config.sources.items():
            context = Context(name, config.interval_of(name), config.timeout_of(name), self._shard)
            if name in old and (old[name].settings, old[name].context) == (settings, context):
                self.runners[name] = old.pop(name)
            else:
                stack = AsyncExitStack()
                source = await stack.enter_async_context(settings.open(context))
                self.runners[name] = Runner(settings, context, source, stack)
        await asyncio.gather(*(runner.close() for runner in old.values()))

    async def close(self) -> None:
        await asyncio.gather(*(runner.close() for runner in self.runners.values()))

    async def collect(self, tick: float, now: float) -> dict[str, Reading]:
        """What is new. A slow source is not waited for: the next tick gets its reading."""
        readings, awaited = {}, []
        for name, runner in self.runners.items():
            quick = runner.duration_s <= self._grace_s
            if runner.reading and not quick:
                readings[name], runner.reading = runner.reading, None
            if (task := runner.start(tick, now)) and quick:
                awaited.append(task)
        if awaited:
            await asyncio.wait(awaited, timeout=self._grace_s)
        for name, runner in self.runners.items():
            if runner.reading and name not in readings:
                readings[name], runner.reading = runner.reading, None
        return readings

    def probe_failures(self) -> dict[str, str]:
        """Why each probe last failed, by the key of its `success`."""
        probes = (getattr(runner.source, "failures", {}) for runner in self.runners.values())
        return {key: reason for failures in probes for key, reason in failures.items()}

    def samples(self) -> Iterator[Sample]:
        for runner in self.runners.values():
            yield from runner.samples()
