"""One tick after another: sample, judge, tell, save."""

import logging
import time
from collections.abc import Iterator

from monitord.daemon.collector import Collector
from monitord.daemon.live import Live
from monitord.daemon.schedule import Schedule
from monitord.outputs.families import Sample
from monitord.outputs.recorder import Recorder

log = logging.getLogger(__name__)

_STALL_INTERVALS = 3
_LEAST_STALL_S = 10.0
_REPEAT_LOG_S = 60.0


class Ticker:
    def __init__(self, live: Live, collector: Collector, recorder: Recorder | None) -> None:
        self._live, self._collector, self._recorder = live, collector, recorder
        self._ticks = self._refused = self._missed_logged = 0
        self._duration_s = self._delay_s = self._time = self._quiet_until = 0.0
        self.start()

    def start(self) -> None:
        """Make the first tick due now."""
        self._ended = time.monotonic()
        self._schedule = Schedule(self._live.config.interval, self._ended)

    def wait_s(self) -> float:
        now = time.monotonic()
        self._schedule.change(self._live.config.interval, now)
        return self._schedule.due - now

    def healthy(self) -> bool:
        stall_s = max(_STALL_INTERVALS * self._schedule.interval_s, _LEAST_STALL_S)
        return time.monotonic() - self._ended < stall_s

    def ready(self) -> bool:
        return self._ticks > 0

    async def tick(self) -> None:
        live, started = self._live, time.monotonic()
        tick = self._schedule.take(started)
        # Stamped with when it was due, to the millisecond, so that steps are even and a recording is exact.
        now = round(time.time() - (started - tick), 3)
        live.keeper.recall()
        delay_s = time.monotonic() - tick
        live.settled.clear()
        try:
            readings = await self._collector.collect(tick, now)
        finally:
            live.settled.set()
        live.probe_failures.latest |= self._collector.probe_failures()
        engine = live.engine
        transitions = engine.tick(now, readings)
        if self._recorder:
            self._recorder.add(now, readings)
        self._ticks, self._time, self._ended = self._ticks + 1, now, time.monotonic()
        self._duration_s, self._delay_s = self._ended - started, delay_s
        live.changed(transitions)
        self._warn(engine.refused_series)
        live.keeper.save_if_due(engine, self.wait_s())

    def samples(self) -> Iterator[Sample]:
        yield Sample("monitord_ticks_total", self._ticks)
        yield Sample("monitord_ticks_missed_total", self._schedule.missed)
        yield Sample("monitord_tick_duration_seconds", self._duration_s)
        yield Sample("monitord_tick_delay_seconds", self._delay_s)
        yield Sample("monitord_last_tick_timestamp_seconds", self._time)
        yield Sample("monitord_interval_seconds", self._schedule.interval_s)
        yield Sample("monitord_max_series", self._live.config.max_series)

    def _warn(self, refused: int) -> None:
        if refused and not self._refused:
            limit = self._live.config.max_series
            log.warning(
                "max_series (%d) is reached: %d new series are ignored; known ones go on", limit, refused
            )
        elif self._refused and not refused:
            log.info("every series has room under max_series again")
        self._refused = refused
        if (missed := self._schedule.missed - self._missed_logged) and self._ended > self._quiet_until:
            log.warning("missed %d ticks: the daemon was paused, or its interval is too short", missed)
            self._missed_logged, self._quiet_until = self._schedule.missed, self._ended + _REPEAT_LOG_S
