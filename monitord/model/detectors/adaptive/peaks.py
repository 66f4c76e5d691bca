"""How high a statistic usually peaks: in an hour, at this hour of the day, and in a day."""

import numpy as np
from numpy.typing import NDArray

from monitord.core.arrays import Bools, Floats
from monitord.core.slots import Slots

_LEAST_SPREAD = 0.1  # Steady growth gives the same peak every day, and the threshold must still clear it.


def _share(count: Floats, memory: Floats | float) -> Floats:
    """The share of the newest of so many values, if each weighs as much as its rank, up to a memory.

    A young model's errors are large, so its first peaks should count the least.
    """
    return 1 / np.maximum(np.minimum((count + 1) / 2, memory), 1)


class HourlyPeaks(Slots):
    """The mean of the hourly peaks, and their mean absolute deviation from it."""

    hours: Floats
    mean: Floats
    deviation: Floats

    def __init__(self, *shape: int) -> None:
        super().__init__(hours=0.0, mean=np.zeros(shape), deviation=np.zeros(shape))

    def learn(self, peak: Floats, taught: Bools, memory_hours: Floats | float) -> None:
        self.hours += taught
        share = taught * _share(self.hours, memory_hours)
        self.mean += (peak - self.mean) * share
        self.deviation += (np.abs(peak - self.mean) - self.deviation) * share


class TimeOfDayPeaks(Slots):
    """The mean peak at each hour of the day."""

    table: NDArray[np.float32]

    def __init__(self, *shape: int) -> None:
        super().__init__(table=np.zeros((24, *shape), np.float32))

    def learn(self, hour: int, peak: Floats, share: Floats) -> None:
        self.table[hour % 24] += (peak - self.table[hour % 24]) * share

    def around(self, hour: int) -> Floats:
        """The highest of this hour's and its neighbours'."""
        return np.maximum.reduce(self.table[np.arange(hour - 1, hour + 2) % 24])  # type: ignore[no-any-return]


class DailyPeaks(Slots):
    """Welford's mean and variance of the logarithms of the daily peaks, for each test and side.

    A day is 24 hours that were learned, so incidents and gaps make no day look quiet. The last test
    learns each day a day late, or its threshold would keep ahead of a slow leak.
    """

    peak: Floats  # [test, side]: of the open day
    waiting: Floats  # [side]: the last test's peak of the day before
    hours: Floats  # [test, 1]: of the open day
    days: Floats
    mean: Floats
    variance: Floats

    def __init__(self, tests: int) -> None:
        each, both = np.zeros((tests, 1)), np.zeros((tests, 2))
        super().__init__(
            peak=both, waiting=np.full(2, np.nan), hours=each, days=each, mean=both, variance=both
        )

    def learn(self, peak: Floats, hours: Floats, least: Floats, memory_days: float) -> None:
        """`hours` is 0 where there is nothing to learn. A day's peak counts as at least `least`."""
        np.maximum(self.peak, peak * (hours > 0), out=self.peak)
        self.hours += hours
        if not (due := self.hours >= 24).any():
            return
        peak, ended = np.maximum(self.peak, least), due.copy()
        peak[-1], self.waiting = self.waiting, np.where(due[-1], peak[-1], self.waiting)
        due[-1] &= ~np.isnan(peak[-1, 0])
        self.days += due
        share, shift = due * _share(self.days, memory_days), np.where(due, np.log(peak) - self.mean, 0.0)
        self.mean += share * shift
        self.variance += share * ((1 - share) * shift * shift - self.variance)
        self.peak *= ~ended
        self.hours *= ~ended

    def usual(self, spreads: Floats) -> Floats:
        """exp(m + k s); 0 before the first day."""
        return np.exp(
            np.minimum(self.mean + spreads * np.sqrt(np.maximum(self.variance, _LEAST_SPREAD**2)), 100)
        ) * (self.days > 0)
