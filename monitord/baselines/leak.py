"""A climb so slow that a moving level would follow it."""

import numpy as np
from numpy.typing import NDArray

from monitord.series import Floats, Ints
from monitord.slots import Slots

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

    Or below. Comparing whole days leaves out the daily season. The usual change is learned from earlier
    periods, so a disk that has always filled at this pace is no news.
    """

    means: NDArray[np.float32]  # oldest first
    period: Ints
    total: Floats
    count: Floats
    square: Floats  # the mean squared change over a day
    changes: Floats
    rise: Floats  # over the last two days, while it leaks; otherwise 0

    def __init__(self) -> None:
        counters = dict.fromkeys(("total", "count", "square", "changes", "rise"), 0.0)
        super().__init__(means=np.full(_KEPT, np.nan, np.float32), period=np.intp(0), **counters)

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
        old, recent = np.abs(changes[0]), changes[-_RISES:]
        square, known = self.square[slots], self.changes[slots]
        usual = np.sqrt(square + _LEAST_CHANGE**2 * variance[slots]) + step[slots]
        old = np.where(known >= _DAY, np.minimum(old, _CLIP * usual), old)
        self.changes[slots] = known = np.minimum(known + (old == old), _MEMORY)
        self.square[slots] += np.where(old == old, old * old - square, 0) / np.maximum(known, 1)
        leaks = (known >= 2) & (np.maximum(recent.min(axis=0), -recent.max(axis=0)) > _UNUSUAL * usual)
        self.rise[slots] = np.where(leaks, means[-1] - means[-1 - 2 * _DAY], 0)

    def learn(self, mean: Floats, count: Floats) -> None:
        self.total += mean * count
        self.count += count

    def restart(self, slots: Ints) -> None:
        """Forget the climb, but not what is usual."""
        self.means[:, slots] = np.nan
        self.total[slots] = self.count[slots] = self.rise[slots] = 0
