"""Plain limits: whether a series is past one, and how soon its trend will take it there."""

import numpy as np
from numpy.typing import NDArray

from monitord.core.arrays import Bools, Floats
from monitord.core.slots import Slots
from monitord.model.clock import HourClock, Turn
from monitord.model.layout import SIGNS, Layout
from monitord.model.rows import DAY_S, HOUR_S, Block, mean_of

_TREND_HOURS = 6
_KEPT_HOURS = _TREND_HOURS + 24


class Limits(Slots):
    """A series is heading for a limit if it has moved toward it in each half of the last six hours.

    It is near one that it will reach within a day. The slower half gives the pace, so a single step is no
    trend. All six hours must lie beyond the day before them, so a daily wave is none either. Once a warning
    is on, the pace of all six hours keeps it on.
    """

    means: NDArray[np.float32]  # [hour]: oldest first
    total: Floats  # Of the open hour.
    count: Floats
    left_s: Floats  # Until the limit, at the present pace; infinite without a trend.
    near: Bools

    def __init__(self, layout: Layout) -> None:
        means = np.full(_KEPT_HOURS, np.nan, np.float32)
        super().__init__(means=means, total=0.0, count=0.0, left_s=np.inf, near=False)
        layout.series.add("limits", self)
        self._clock = layout.series.add("limits.clock", HourClock())
        self._layout = layout

    def open(self, hour: int) -> None:
        self._limits = np.array([self._layout.max, -self._layout.min])
        limited = np.isfinite(self._limits).any(axis=0)
        self._any = bool(limited.any())
        self.near &= limited
        if self._any and (turn := self._clock.turn(hour)):
            self._end_hour(turn, hour)

    def broken(self, values: Floats) -> Bools | None:
        """Where a limit is broken; None if nowhere."""
        if not self._any:
            return None
        broken: Bools = (values < self._layout.min) | (values > self._layout.max)
        return broken if broken.any() else None

    def learn(self, block: Block) -> None:
        if self._any:
            mean, count = mean_of(block.all_seen())
            self.total += mean * count
            self.count += count
            self._clock.stamp(block.forecast.hour)

    def _end_hour(self, turn: Turn, hour: int) -> None:
        mean = self.total / np.where(turn.complete & (self.count > 0), self.count, np.nan)
        passed = min(max(hour - turn.ended, 1), _KEPT_HOURS)
        skipped = np.full((passed - 1, len(mean)), np.nan)
        moved = np.concatenate([self.means[passed:], np.clip(mean, -1e38, 1e38)[None], skipped])
        np.copyto(self.means, moved, where=turn.turning)
        self.total *= ~turn.turning
        self.count *= ~turn.turning

        means = SIGNS * self.means[:, None]  # [hour, side, series]: higher is nearer to the limit
        first, middle, last = means[-1 - _TREND_HOURS :: _TREND_HOURS // 2]
        halves = np.where(self.near, (last - first) / 2, np.minimum(middle - first, last - middle))
        rising = (halves > 0) & (self.near | (means[-_TREND_HOURS] > means[:-_TREND_HOURS].max(axis=0)))
        left_s = (self._limits - last) / np.where(rising, halves, np.nan) * (_TREND_HOURS / 2 * HOUR_S)
        left_s = np.fmin.reduce(np.maximum(left_s, 0), initial=np.inf)
        # Hours without samples change nothing.
        np.copyto(self.left_s, left_s, where=~(self.near & np.isnan(last - first)[0]))
        self.near = self.left_s < DAY_S * (1 + self.near)
