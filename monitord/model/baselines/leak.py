"""A climb so slow that a moving level would follow it."""

import numpy as np
from numpy.typing import NDArray

from monitord.core.arrays import Floats, Ints
from monitord.core.slots import Slots
from monitord.model.rows import Layout

_PERIOD_QUARTERS = 24  # six hours
_DAY = 4  # periods
_RISES = 6  # a single step makes only five
_KEPT = 11
_MEMORY = 56  # periods: two weeks
_UNUSUAL = 5.0  # times the usual change over a day
_CLIP = 3.0
_LEAST_CHANGE = 0.3  # σ


class Leak(Slots):
    """A series leaks if each of its last six six-hour means is unusually far above the one a day before.

    Or below, where that harms. Comparing whole days leaves out the daily season. The usual change is learned
    from earlier periods, so a disk that has always filled at this pace is no news.
    """

    means: NDArray[np.float32]  # oldest first
    period: Ints
    total: Floats
    count: Floats
    square: Floats  # the mean squared change over a day
    changes: Floats
    rise: Floats  # since two days before the leak was found; 0 without one

    def __init__(self, layout: Layout) -> None:
        counters = dict.fromkeys(("total", "count", "square", "changes", "rise"), 0.0)
        super().__init__(means=np.full(_KEPT, np.nan, np.float32), period=np.intp(0), **counters)
        self._layout = layout

    def turn(self, quarter: int, variance: Floats, step: Floats) -> None:
        period = quarter // _PERIOD_QUARTERS
        slots = np.flatnonzero(self.period != period)
        if not slots.size:
            return
        count = self.count[slots]
        latest = self.total[slots] / np.where(count > 0, count, np.nan)
        self.means[:, slots] = means = np.vstack([self.means[1:, slots], np.clip(latest, -1e38, 1e38)])
        self.total[slots] = self.count[slots] = 0
        self.period.fill(period)

        changes = means[_DAY:] - means[:-_DAY]
        rise, square, known = self.rise[slots], self.square[slots], self.changes[slots]
        usual = np.sqrt(square + _LEAST_CHANGE**2 * variance[slots]) + step[slots]
        old, recent = np.where(rise == 0, np.abs(changes[0]), np.nan), changes[-_RISES:]
        old = np.where(known >= _DAY, np.minimum(old, _CLIP * usual), old)
        self.changes[slots] = known = np.minimum(known + (old == old), _MEMORY)
        self.square[slots] += np.where(old == old, old * old - square, 0) / np.maximum(known, 1)

        rises = self._layout.rise_harms[slots] & (recent.min(axis=0) > _UNUSUAL * usual)
        falls = self._layout.fall_harms[slots] & (recent.max(axis=0) < -_UNUSUAL * usual)
        rise = np.where(rise == 0, means[-1] - means[-1 - 2 * _DAY], rise + changes[-1] / _DAY)
        self.rise[slots] = np.where((known >= 2) & (rises | falls), rise, 0)

    def learn(self, mean: Floats, count: Floats) -> None:
        self.total += mean * count
        self.count += count

    def restart(self, slots: Ints) -> None:
        """Forget the climb. If it was a leak, its pace is usual from now on."""
        pace = (self.means[-1, slots] - self.means[-1 - _DAY, slots]).astype(np.float64)
        self.square[slots] = np.where(self.rise[slots] == 0, self.square[slots], pace * pace)
        self.means[:, slots] = np.nan
        self.total[slots] = self.count[slots] = self.rise[slots] = 0
