"""The scale on which each series is judged, and the smallest change that counts on it.

A value x is scaled to asinh(x / knee). That is the logarithm far above the knee, so changes count by their
share, and it is linear near 0, so zeros and negative values need no special case.
"""

import numpy as np

from monitord.core.arrays import Bools, Floats, Ints
from monitord.core.slots import Slots
from monitord.model import constants
from monitord.model.layout import Layout
from monitord.model.rows import Block, in_any_row, mean_of
from monitord.stats.welford import Average

TINY = 1e-100  # It stands for the spread of a series that has only ever been 0.
_ROUNDING = 1e-12  # This share of a value is lost in a few sums and a division.
_SIGMAS_PER_STEP = 3.0
_SIGMAS_PER_MIN_CHANGE = 20.0  # On a quiet series, the smallest change that matters is far out.
_KNEE_DRIFT = 1.5  # Tables are converted only once the knee is off by this factor.


def scaled(values: Floats, knee: Floats) -> Floats:
    return np.arcsinh(values / knee)


def unscaled(values: Floats, knee: Floats) -> Floats:
    return knee * np.sinh(values)


class Scale(Slots):
    """A counter that is nearly always 0 has almost no variance, yet one more event is no surprise.

    So each series also has a resolution: the finest step by which it has come back toward its forecast.
    """

    knee: Floats  # It is NaN until the series has been seen.
    step: Floats  # It is 0 until the series has varied.
    last: Floats
    lowest: Floats
    highest: Floats

    def __init__(self, layout: Layout) -> None:
        super().__init__(knee=np.nan, step=0.0, last=np.nan, lowest=np.inf, highest=-np.inf)
        layout.series.add("scale", self)
        self._size = layout.series.add("scale.size", Average())
        self._layout = layout

    def slack(self, expected: Floats) -> Floats:
        share = np.abs(expected) * np.maximum(self._layout.min_share, _ROUNDING * (self.step == 0))
        least = np.maximum(constants.LASTING_EVENTS * self.step, self._layout.min_change)
        return np.fmax(share, least) + TINY  # type: ignore[no-any-return]

    def floored(self, variance: Floats, expected: Floats) -> Floats:
        """σ, but no less than the series' resolution allows."""
        floor = np.maximum(self.step / _SIGMAS_PER_STEP, self._layout.min_change / _SIGMAS_PER_MIN_CHANGE)
        rounding = np.abs(expected) * np.where(self.step > 0, 2.0**-50, _ROUNDING)
        return np.maximum(np.sqrt(variance), floor + rounding + TINY)  # type: ignore[no-any-return]

    def learn(self, block: Block) -> tuple[Ints, Floats]:
        """Return the slots whose knee has moved, and their old knees."""
        self._learn_step(block)
        values = block.values
        np.fmin(self.lowest, np.fmin.reduce(values), out=self.lowest)
        np.fmax(self.highest, np.fmax.reduce(values), out=self.highest)
        size, count = mean_of(np.abs(values))
        most = np.where(self._size.mean > 0, constants.CLIP_SIGMAS * (self._size.mean + self.knee), np.inf)
        self._size.update(np.minimum(size, most), count * block.weight_s, constants.WEEK_S)

        logarithmic: Bools = self._layout.proportional & (self.lowest >= 0)
        # A share that is judged linearly keeps one scale as it runs out.
        linear = constants.KNEE * np.where(
            np.isinf(self._layout.ceiling), self._size.mean, self._layout.ceiling
        )
        knee = np.where(logarithmic, constants.KNEE_OF_UNITS * self._size.mean, linear)
        knee += 2 * np.maximum(self.step, self._layout.min_change) + TINY
        near = (knee < _KNEE_DRIFT * self.knee) & (self.knee < _KNEE_DRIFT * knee)
        moved = np.flatnonzero(~near & (self._size.weight > 0))
        old = self.knee[moved]
        if moved.size:
            self.knee = self.knee.copy()  # Forecasts that were handed out keep theirs.
            self.knee[moved] = knee[moved]
        return moved, old

    def _learn_step(self, block: Block) -> None:
        """An incident's steps count only where no other is known, and for less, so that its like alerts."""
        seen = block.all_seen()
        values = np.concatenate([self.last[None], seen])
        distance = np.abs(values - block.forecast.expected[-1])
        finest = np.minimum.reduce(np.where(distance[1:] < distance[:-1], np.abs(seen - values[:-1]), np.inf))
        if block.alarmed.any():
            of_incident = np.where(self.step > 0, np.inf, finest / (2 * constants.ONSET_EVENTS))
            finest = np.where(in_any_row(block.alarmed)[self._layout.group], of_incident, finest)
        self.step = np.where(finest < np.where(self.step > 0, self.step, np.inf), finest, self.step)
        self.last = seen[-1].copy()
