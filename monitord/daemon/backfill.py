"""Learns from a source's past in a second engine, whose alerts go nowhere, and hands the result over."""

import asyncio
import hashlib
import logging
import time
from collections import Counter
from collections.abc import Iterator, Mapping

from monitord.config.checks import sources_matching
from monitord.config.model import Config
from monitord.core.settings import Duration
from monitord.daemon import memory
from monitord.daemon.collector import Runner, blame
from monitord.daemon.live import Live
from monitord.engine.engine import Engine
from monitord.engine.settings import EngineSettings, MonitorSettings
from monitord.outputs.families import Sample
from monitord.sources.base import Historical, SourceError

log = logging.getLogger(__name__)

_COARSEST_STEP_S = 300.0
_COARSE_ROWS = 2000  # a shorter history gets a finer step
_FINE_ROWS = 128  # the last, at the live interval: enough for a warm-up where the server itself is new
_FIRST_RETRY_S, _LONGEST_RETRY_S = 1.0, 300.0


def _marks(config: Config, source: str) -> dict[str, str]:
    """By monitor that the source feeds: a mark that changes when what was learned no longer applies."""
    queries = getattr(config.sources[source], "queries", None)

    def mark(name: str, m: MonitorSettings) -> str:
        model = type(m.baseline).__name__, type(m.detector).__name__, m.timezone
        return hashlib.sha256(
            repr((source, queries, name, m.series, m.exclude, m.by, model)).encode()
        ).hexdigest()

    return {
        name: mark(name, monitor)[:16]
        for name, monitor in config.monitors.items()
        if any(source in sources_matching(config, glob) for glob in monitor.series)
    }


def _stretches(now: float, span_s: float, interval_s: float) -> list[tuple[float, float, float]]:
    """Start, end and step of each range to ask for.

    >>> _stretches(1_000_000, 604800, 5)
    [(395400.0, 999300.0, 300.0), (999360, 1000000, 5)]
    """
    step_s = max(min(span_s // _COARSE_ROWS, _COARSEST_STEP_S), interval_s)
    fine_start = now - min(_FINE_ROWS * interval_s, span_s)
    start, end = (max(now - span_s, 0) // step_s + 1) * step_s, (fine_start - interval_s) // step_s * step_s
    return [(start, end, step_s)] * (start <= end) + [(fine_start, now, interval_s)]


class Backfills:
    """The work runs on the loop, one block of rows at a time, and stands back while a tick samples."""

    def __init__(self, live: Live) -> None:
        self._live = live
        self._jobs: dict[str, tuple[object, asyncio.Task[None]]] = {}
        self._progress: dict[str, float] = {}
        self._failures: Counter[str] = Counter()

    def configure(self, runners: Mapping[str, Runner]) -> None:
        """Start on what the state does not know. A job that a reload leaves as it was goes on."""
        config, known = self._live.config, self._live.keeper.backfills
        marks = {name: _marks(config, name) for name, r in runners.items() if r.settings.backfill_s()}
        known &= {mark for by_monitor in marks.values() for mark in by_monitor.values()}
        old, self._jobs = self._jobs, {}
        progress, self._progress = self._progress, dict.fromkeys(marks, 1.0)
        for name, by_monitor in marks.items():
            wanted = {monitor: mark for monitor, mark in by_monitor.items() if mark not in known}
            task = runners[name], config.series, [config.monitors[monitor] for monitor in wanted], wanted
            if name in old and old[name][0] == task:
                self._jobs[name], self._progress[name] = old.pop(name), progress[name]
            elif wanted:
                self._progress[name] = 0.0
                self._jobs[name] = task, asyncio.create_task(self._run(runners[name], wanted))
        for _, job in old.values():
            job.cancel()

    def close(self) -> None:
        for _, job in self._jobs.values():
            job.cancel()

    def samples(self) -> Iterator[Sample]:
        for name, progress in self._progress.items():
            yield Sample("monitord_backfill_progress_ratio", progress, {"source": name})
            yield Sample("monitord_backfill_failures_total", self._failures[name], {"source": name})

    async def _run(self, runner: Runner, marks: dict[str, str]) -> None:
        name, wait_s = runner.context.name, _FIRST_RETRY_S
        log.info("backfill: learning the last %s of %s", Duration(runner.settings.backfill_s()), name)
        while True:
            self._progress[name] = 0.0
            try:
                engine, rows = await self._learn(runner, marks)
                break
            except Exception as error:
                self._failures[name] += 1
                reason = str(error) if isinstance(error, SourceError) else blame(error)
                log.warning("backfill of %s failed: %s; trying again in %s", name, reason, Duration(wait_s))
            await asyncio.sleep(wait_s)
            memory.collect()
            wait_s = min(2 * wait_s, _LONGEST_RETRY_S)
        await self._live.settled.wait()
        self._progress[name] = 1.0
        if rows:
            self._live.engine.adopt(engine)
            self._live.keeper.backfills.update(marks.values())
            self._live.keeper.save_soon()
            self._live.changed([])
        del engine
        memory.collect()
        log.info("backfill of %s is done: %d rows for %s", name, rows, ", ".join(marks))

    async def _learn(self, runner: Runner, marks: dict[str, str]) -> tuple[Engine, int]:
        config, (name, interval_s, _, shard) = self._live.config, runner.context
        assert isinstance(runner.source, Historical)
        now, span_s = round(time.time(), 3), runner.settings.backfill_s()
        stretches = _stretches(now, span_s, interval_s)
        step = Duration(stretches[0][2])
        settings = EngineSettings(
            interval=step,
            monitors={monitor: config.monitors[monitor] for monitor in marks},
            series=config.series,
            max_series=config.max_series,
            expire_after=Duration(max(config.expire_after, 3 * step)),
        )
        # Every row of a history is fresh, so no value is held as it would be from a slower source.
        engine = Engine(settings, lambda key: config.describe(key)._replace(interval_s=0.0), shard, live=True)
        rows, reached = 0, 0.0
        for start, end, step_s in stretches:
            try:
                async for times, reading in runner.source.history(start, end, step_s):
                    for _ in engine.step(times, {name: reading}):
                        await asyncio.sleep(0)
                        await self._live.settled.wait()
                    rows, reached = rows + len(times), float(times[-1])
                    self._progress[name] = min(1 - (now - reached) / span_s, 0.99)
            except SourceError as error:
                if reached < end - step_s / 2:
                    raise
                log.warning("backfill of %s leaves out %s", name, error)  # the other queries reached the end
        return engine, rows
