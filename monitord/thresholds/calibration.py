"""`auto`: a threshold from each group's own history."""

import math

import numpy as np

from monitord.series import Floats
from monitord.slots import Slots, Store
from monitord.stats.welford import Welford


class Calibration(Slots):
    """Fits the logarithms of the hourly peaks of strangeness."""

    peak: Floats
    age_s: Floats

    def __init__(self, groups: Store, name: str) -> None:
        super().__init__(peak=0.0, age_s=0.0)
        groups.add(f"{name}.hour", self)
        self._peaks = groups.add(f"{name}.peaks", Welford())

    def observe(self, strangeness: Floats) -> None:
        np.fmax(self.peak, np.fmax.reduce(strangeness, axis=0), out=self.peak)

    def learn(self, span_s: float) -> None:
        self.age_s += span_s
        due = self.age_s >= 3600
        if not due.any():
            return
        self._peaks.update(np.where(due & (self.peak > 0), np.log(self.peak + 1e-9), np.nan)[None])
        self.peak[due] = self.age_s[due] = 0

    def threshold(self, alerts_per_week: float) -> Floats:
        spread = np.minimum(np.sqrt(self._peaks.variance), 0.3)
        return np.exp(self._peaks.mean + (0.1 + spread) * 0.7 * math.log(1 + 168 / alerts_per_week))
