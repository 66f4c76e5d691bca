"""The test of a group as a whole: are many of its series off at once?"""

import numpy as np

from monitord.core.arrays import Floats
from monitord.core.slots import Slots
from monitord.model import constants as c
from monitord.model.clock import HourClock
from monitord.model.detectors.adaptive.peaks import HourlyPeaks
from monitord.model.layout import Layout
from monitord.model.rows import HOUR_S, Forecast, Rows

_MEAN_ABSOLUTE_Z = 0.8  # Of a normal distribution.


class Pooled(Slots):
    """The mean |z| without the largest, against the group's own hourly peaks of it.

    Leaving out the largest keeps one noisy series from speaking for all.
    """

    peak: Floats  # Of the open hour.
    scored_s: Floats
    usual: Floats  # The threshold that the open hour's peak is clipped by.

    def __init__(self, layout: Layout, memory_s: float) -> None:
        super().__init__(peak=0.0, scored_s=0.0, usual=np.inf)
        layout.groups.add("adaptive.pooled", self)
        self._clock = layout.groups.add("adaptive.pooled.clock", HourClock())
        self._hourly = layout.groups.add("adaptive.pooled.hourly_peaks", HourlyPeaks())
        self._layout, self._memory_hours = layout, memory_s / HOUR_S

    def open(self, forecast: Forecast, width: Floats, rarity: float) -> Floats:
        """Return each group's threshold. `width` is how many series each has."""
        hourly = self._hourly
        if turn := self._clock.turn(forecast.hour):
            peak = np.where(hourly.hours < 3, self.peak, np.minimum(self.peak, c.PEAK_CLIP * self.usual))
            hourly.learn(peak, turn.complete & (self.scored_s >= HOUR_S / 4), self._memory_hours)
            self.peak *= ~turn.turning
            self.scored_s *= ~turn.turning
        learned = np.minimum(
            c.POOLED_MEANS * hourly.mean, hourly.mean + c.POOLED_DEVIATIONS * hourly.deviation
        )
        least = _MEAN_ABSOLUTE_Z + c.POOLED_NOISE / np.sqrt(np.maximum(width - 1, 1))
        self.usual = np.maximum(learned, least) * rarity**0.5
        # A series that barely varies would be far out at the smallest change that matters.
        self.sigma = np.maximum(forecast.sigma, forecast.slack / c.NOISE_SIGMAS)
        self._shrink = np.where(np.isnan(self.sigma), 0.0, forecast.sigma / self.sigma)
        return self.usual * (1 + c.EARLY_CAUTION / (1 + hourly.hours))  # type: ignore[no-any-return]

    def statistic(self, rows: Rows) -> tuple[Floats, Floats, Floats]:
        """The statistic and the time that it stands for, `[row, group]`, and each series' |z|."""
        layout, z = self._layout, np.abs(rows.z) * rows.matters * self._shrink
        others = layout.total(rows.known) - 1
        mean = (layout.total(z) - layout.peak(z)) / np.maximum(others, 1)
        counts = others > 0 if rows.muted is None else (others > 0) & ~layout.any(rows.muted)
        return mean, counts * rows.step_s[:, None], z

    def advance(self, mean: Floats, scored_s: Floats) -> None:
        np.maximum(self.peak, np.maximum.reduce(mean * (scored_s > 0)), out=self.peak)
        self.scored_s += np.add.reduce(scored_s)

    def stamp(self, hour: int) -> None:
        self._clock.stamp(hour)
