"""Learns from a source's past in a second engine, whose alerts go nowhere, and hands the result over."""

import asyncio
import contextlib
import math
import time
from collections.abc import Callable, Collection, Iterator

import numpy as np

from monitord.alerting.events import Incident
from monitord.core.arrays import Floats
from monitord.core.errors import UserError
from monitord.core.keys import split_key
from monitord.core.settings import Duration
from monitord.daemon.backfill.marks import Feed
from monitord.daemon.collector import Runner
from monitord.daemon.live import Live
from monitord.engine.engine import Engine
from monitord.engine.settings import EngineSettings
from monitord.series import Reading
from monitord.sources.history import Historical, Retrieval

_COARSEST_STEP_S = 300.0
_COARSE_ROWS = 2000  # A shorter history gets a finer step.
_FINE_ROWS = 128  # The last rows come at the live interval: enough for a warm-up if the server itself is new.
_COARSE_ROUNDS = 3


def _stretches(
    clock: Callable[[], float], span_s: float, step_s: float, interval_s: float
) -> Iterator[tuple[float, float, float]]:
    """Start, end and step of each range to ask for, up to the time at which the last is asked for.

    Times are multiples of the step, since caches in front of a server move any others.

    >>> list(_stretches(lambda: 1_000_002, 604800, 300, 5))
    [(395400, 999300, 300), (999365, 1000000, 5)]
    >>> list(_stretches(iter([9000, 9000, 18000, 18000, 18000]).__next__, 3600, 300, 5))  # A slow server.
    [(5700, 8100, 300), (8400, 17100, 300), (17365, 18000, 5)]
    """
    fine_s = min(_FINE_ROWS * interval_s, span_s)
    reached = max(clock() - span_s, 0) // step_s * step_s
    for _ in range(_COARSE_ROUNDS):
        end = (clock() - fine_s) // step_s * step_s
        if end <= reached:
            break
        yield reached + step_s, end, step_s
        reached = end
    now = clock()
    yield (
        (round(max(now - fine_s, reached) / interval_s) + 1) * interval_s,
        now // interval_s * interval_s,
        interval_s,
    )


class Learner:
    """The work runs on the loop, one block of rows at a time, and stands back while a tick samples."""

    def __init__(self, live: Live, runner: Runner, feeds: Collection[Feed]) -> None:
        self._live, self._runner, self._feeds = live, runner, feeds
        self._span_s = runner.settings.backfill_s()
        config, (_, interval_s, _, shard) = live.config, runner.context
        self._step_s = max(min(self._span_s // _COARSE_ROWS, _COARSEST_STEP_S), interval_s)
        self._settings = EngineSettings(
            interval=Duration(self._step_s),
            monitors={feed.monitor: config.monitors[feed.monitor] for feed in feeds},
            series=config.series,
            max_series=config.max_series,
            expire_after=Duration(max(config.expire_after, 3 * self._step_s)),
        )
        # Every row of a history is fresh, so no value is held as it would be from a slower source.
        self._engine = Engine(
            self._settings, lambda key: config.describe(key)._replace(interval_s=0.0), shard, live=True
        )
        self._started_at = time.time()
        self._repeated: set[int] = set()
        self.rows, self.progress = 0, 0.0

    async def learn(self, retrieval: Retrieval) -> None:
        source, (name, interval_s, _, _) = self._runner.source, self._runner.context
        assert isinstance(source, Historical)
        for start, end, step_s in _stretches(time.time, self._span_s, self._step_s, interval_s):
            async for times, (keys, values) in source.history(start, end, step_s, retrieval):
                while len(times):
                    rows = self._rows_to_next_command(times)
                    for _ in self._engine.step(times[:rows], {name: Reading(keys, values[:rows])}):
                        await asyncio.sleep(0)
                        await self._live.settled.wait()
                    reached = float(times[rows - 1])
                    self._repeat_commands(reached)
                    self.rows, self.progress = (
                        self.rows + rows,
                        1 - (self._started_at - reached) / self._span_s,
                    )
                    times, values = times[rows:], values[rows:]

    def hand_over(self, queries: Collection[str], whole: Collection[str]) -> set[Feed]:
        """Give the live engine the series of these queries, and say which feeds had any.

        A group that has other series keeps its own calibration, unless its monitor is one of `whole`.
        """
        self._repeat_commands(math.inf)
        taken: dict[str, set[str]] = {}
        learned: set[Feed] = set()
        for name, monitor in self._engine.view().monitors.items():
            feeds = {f.metric: f for f in self._feeds if f.monitor == name and f.query in queries}
            series = {key: feeds[metric] for key in monitor.roll.keys if (metric := _metric(key)) in feeds}
            groups, own = set(monitor.roll.group_keys), self._live.view().monitors[name].roll
            if name not in whole:
                members = zip(own.keys, own.group.tolist(), strict=True)
                groups -= {own.group_keys[group] for key, group in members if _metric(key) not in feeds}
            if series:
                taken[name] = series.keys() | groups
                learned.update(series.values())
        if taken:
            self._live.engine.adopt(self._engine, taken)
            self._live.changed([])
        return learned

    def _commands(self) -> list[Incident]:
        """The incidents that an accept or a reset ended, and that this engine is yet to hear of."""
        return [
            incident
            for incident in self._live.view().incidents
            if incident.reason in ("accepted", "reset")
            and incident.monitor in self._settings.monitors
            and incident.id not in self._repeated
            and (incident.ended_at or 0) > self._started_at - self._span_s
        ]

    def _rows_to_next_command(self, times: Floats) -> int:
        """Up to and including the first row that comes at or after it."""
        due_at = min((incident.ended_at or 0 for incident in self._commands()), default=math.inf)
        return min(int(np.searchsorted(times, due_at)) + 1, len(times))

    def _repeat_commands(self, until: float) -> None:
        """The history alone would take an accepted change for a fault, and bring back what was reset."""
        for incident in self._commands():
            if (incident.ended_at or 0) > until:
                continue
            self._repeated.add(incident.id)
            command = self._engine.accept if incident.reason == "accepted" else self._engine.reset
            by = self._settings.monitors[incident.monitor].by
            # The causes tell the group, even if `by` has changed since.
            causes = (split_key(cause.series)[1] for cause in incident.causes)
            for group in {tuple((name, labels[name]) for name in by if name in labels) for labels in causes}:
                if self.rows and (group or not by):
                    with contextlib.suppress(UserError):  # The history may lack the group.
                        command(incident.monitor, dict(group))


def _metric(key: str) -> str:
    return key.partition("{")[0]
