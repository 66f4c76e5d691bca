"""Traffic that stops dead."""

import numpy as np

from monitord.core.arrays import Bools, Floats
from monitord.core.slots import Slots
from monitord.model.rows import PRECEDENT_Z, Block, Forecast, Layout

_CLEAR_Z = 3.0
_PRECEDENT_ROOM = 1.2
_ALARMED_Z = 2.0
_RARE_ZEROS = 0.02


class Standstill(Slots):
    """Exactly 0, where 0 is no ordinary value, counts as a broken limit for as long as it lasts.

    It takes two zeros on end from a series that has always kept clear of 0, or a block of them in an alarmed
    group from one that is hardly ever 0. A nightly or weekly one stops counting once it has a precedent.
    """

    stopped: Bools
    was_zero: Bools
    lowest: Floats  # in calm times, like the share
    zero_share: Floats

    def __init__(self, layout: Layout) -> None:
        super().__init__(stopped=False, was_zero=False, lowest=np.inf, zero_share=0.0)
        self._layout = layout

    def follow(self, values: Floats, forecast: Forecast) -> Bools | None:
        """[row, series]: where the series stands still; None if none does."""
        zero = values == 0
        slots = np.flatnonzero((zero.any(axis=0) & (self.lowest > 0)) | self.was_zero | self.stopped)
        if not slots.size:
            return None
        sigma, below = forecast.sigma[slots], forecast.sided()[1, slots]
        room = np.where(below > sigma, _PRECEDENT_ROOM * PRECEDENT_Z * below, _CLEAR_Z * sigma)
        clear = self._layout.fall_harms[slots] & (self.lowest[slots] > sigma)
        clear &= forecast.expected[slots] > np.maximum(room, forecast.slack[slots])
        stopped, was_zero, still = self.stopped[slots], self.was_zero[slots], np.zeros(values.shape, bool)
        for row, (now, missing) in enumerate(zip(zero[:, slots], np.isnan(values[:, slots]), strict=True)):
            stopped = np.where(missing, stopped, now & (stopped | (was_zero & clear)))
            was_zero = np.where(missing, was_zero, now & (self.lowest[slots] > 0))
            still[row, slots] = stopped
        self.stopped[slots], self.was_zero[slots] = stopped, was_zero
        return still

    def learn(self, block: Block, alarmed: Bools, samples: Floats) -> None:
        """`alarmed` is by series, and `samples` is how many each has learned."""
        values, forecast = block.values, block.forecast
        count, zeros = (values == values).sum(axis=0), (values == 0).sum(axis=0)
        calm = ~alarmed & ~(self.was_zero & (zeros == 1))  # a first zero at the end may yet be a standstill
        self.zero_share += ~alarmed * (zeros - count * self.zero_share) / np.maximum(samples + count, 1)
        np.fmin(self.lowest, np.fmin.reduce(values, axis=0), out=self.lowest, where=calm)
        if alarmed.any():
            far = forecast.expected > np.maximum(_ALARMED_Z * forecast.sigma, forecast.slack)
            rare = (
                self._layout.fall_harms
                & (self.zero_share < _RARE_ZEROS)
                & (forecast.sided()[1] <= forecast.sigma)
            )
            self.stopped |= alarmed & far & rare & (zeros == count) & (count > 0)
