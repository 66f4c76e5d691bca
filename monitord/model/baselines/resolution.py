"""The finest step that each series takes, and the floors that follow from it."""

import numpy as np

from monitord.core.arrays import Bools, Floats
from monitord.core.slots import Slots
from monitord.model.rows import Block, Forecast, Layout

_SIGMAS_PER_STEP = 3.0
_SIGMAS_PER_MIN_CHANGE = 20.0  # on a quiet series, the smallest change that matters is far out
_ROUNDING = 2.0**-50  # a few units in the last place of a float
_NEVER_VARIED = 1e-12  # relative: rounding that has been through a few sums and a division
_SMALLEST_SIGMA = 1e-100


class Resolution(Slots):
    """A counter that is nearly always 0 has almost no variance, yet one more event is no surprise."""

    step: Floats  # 0 until the series has varied
    last: Floats

    def __init__(self, layout: Layout) -> None:
        super().__init__(step=0.0, last=np.nan)
        self._layout = layout

    def learn(self, block: Block) -> None:
        """Only quiet steps back toward the expected value count: the jump into an incident is no step."""
        values = np.concatenate([self.last[None], block.values])
        distance = np.abs(values - block.forecast.expected)
        steps = np.abs(values[1:] - values[:-1])
        returning = (distance[1:] < distance[:-1]) & ~block.alarmed[:, self._layout.group].any(axis=0)
        finest = steps.min(axis=0, where=returning, initial=np.inf)
        np.copyto(self.step, finest, where=np.where(self.step > 0, finest < self.step, finest < np.inf))
        self.last = values[-1].copy()

    def unscaled(self, block: Block, variance: Floats) -> Bools:
        """The series that have no σ to clip this block by: still warming up, or just leaving a constant."""
        sigma = block.forecast.sigma
        leaving = np.abs(block.values[-1] - block.forecast.expected) > sigma
        return (sigma != sigma) | (leaving & (block.forecast.slack == 0) & (variance < sigma * sigma))  # type: ignore[no-any-return]

    def floored(self, expected: Floats, variance: Floats) -> Forecast:
        min_change = self._layout.min_change
        rounding = np.abs(expected) * np.where(self.step > 0, _ROUNDING, _NEVER_VARIED) + _SMALLEST_SIGMA
        floor = np.maximum(self.step / _SIGMAS_PER_STEP, min_change / _SIGMAS_PER_MIN_CHANGE) + rounding
        return Forecast(expected, np.maximum(np.sqrt(variance), floor), np.maximum(self.step, min_change))
