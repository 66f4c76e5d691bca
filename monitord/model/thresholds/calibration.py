"""`auto` for the textbook detectors: a threshold from the bulk of each group's own history."""

import math

import numpy as np

from monitord.core.arrays import Bools, Floats
from monitord.core.settings import JITTER
from monitord.core.slots import Slots
from monitord.model.detectors.base import Margin

_PERIOD_S = JITTER * 3600
_LEAST_PEAK = 0.1  # How much quieter than this an hour is says nothing.
_MEMORY_PERIODS = 30 * 24
_PERIODS_PER_WEEK = 168
_CLIP_SPREADS = 1.2
_CLIP_AFTER_PERIODS = 6
_LEAST_SPREAD, _MOST_SPREAD = 0.1, 1.0
_EARLY_CAUTION = 0.9
_ALERTS_MEMORY_S = 3 * 86400
_USUAL_ALERTS = 2.0  # within that memory


def rarity(alerts_per_week: float) -> float:
    """The factor on the threshold for a rate other than one a week, if peaks have an exponential tail.

    >>> round(rarity(1), 2), round(rarity(0.1), 2), round(rarity(1e-4), 2)
    (1.0, 1.45, 2.79)
    """
    return math.log1p(_PERIODS_PER_WEEK / alerts_per_week) / math.log1p(_PERIODS_PER_WEEK)


class Calibration(Slots):
    """Welford's mean m and deviation s of the logarithms of each group's hourly peaks.

        threshold = max(1, exp(m + a + b s)) × (1 + caution / √(1 + hours)) × √max(1, alerts / 2)

    in units of the detector's least threshold, with a and b from its margin.
    Peaks are clipped to the bulk before they are learned: a fit
    to the extreme tail would learn recurring incidents as normal. The last factor ends a run of alerts that
    the bulk does not explain; it counts those that ended within the last few days.
    """

    VERSION = 2

    peak: Floats  # Of the open hour.
    age_s: Floats
    hours: Floats
    alerts: Floats
    ended: Floats  # The alerts that have ended in the open block.
    mean: Floats
    variance: Floats

    def __init__(self, margin: Margin) -> None:
        super().__init__(peak=np.nan, age_s=0.0, hours=0.0, alerts=0.0, ended=0.0, mean=-10.0, variance=0.0)
        self._margin = margin

    def learn(self, peak: Floats, span_s: float) -> None:
        """A block's peaks; NaN where it had none to learn."""
        self.alerts = self.alerts * math.exp(-span_s / _ALERTS_MEMORY_S) + self.ended
        self.ended.fill(0)
        np.fmax(self.peak, peak, out=self.peak)
        self.age_s += span_s * (self.peak == self.peak)
        due = self.age_s >= _PERIOD_S
        if not due.any():
            return
        reach = _CLIP_SPREADS * np.sqrt(self.variance + _LEAST_SPREAD**2)
        reach = np.where(self.hours + 1 >= _CLIP_AFTER_PERIODS, reach, np.inf)
        shift = np.minimum(np.maximum(np.log(np.fmax(self.peak, _LEAST_PEAK)) - self.mean, -reach), reach)
        self.hours += due * (1 - self.hours / _MEMORY_PERIODS)
        share = due / np.maximum(self.hours, 1)
        self.mean += share * shift
        self.variance += share * ((1 - share) * shift * shift - self.variance)
        self.peak[due], self.age_s[due] = np.nan, 0

    def threshold(self, cautious: Bools) -> Floats:
        spread = np.minimum(np.sqrt(self.variance), _MOST_SPREAD)
        usual = np.exp(np.maximum(self.mean + self._margin.fixed + self._margin.spreads * spread, 0))
        usual *= np.maximum(self.alerts / _USUAL_ALERTS, 1) ** 0.5
        return usual * (1 + _EARLY_CAUTION * cautious / np.sqrt(1 + self.hours))  # type: ignore[no-any-return]
