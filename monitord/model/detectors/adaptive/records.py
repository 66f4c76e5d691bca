"""Thresholds under `novelty`: the furthest that each series has gone, incidents included."""

import math

import numpy as np

from monitord.core.arrays import Floats
from monitord.core.slots import Slots
from monitord.model.detectors.adaptive.thresholds import DRIFT, LASTING, OFF, ONSET, Context

PULL = 2.0  # In thresholds: the most that one sample adds to the lasting average.

_LEAST_ONSET, _LEAST_LASTING = 2.1, 0.6  # In σ.


class Records(Slots):
    """The highest statistic of the onset and the lasting test, on either side, which fades over a memory.

    The onset is measured from the level here, since a value is new however slowly it was reached.
    """

    peaks: Floats  # [test]: scaled

    def __init__(self) -> None:
        super().__init__(peaks=np.zeros(2))

    def learn(self, peaks: Floats, span_s: float, memory_s: float) -> None:
        """`peaks[test, side]` are those of the block."""
        self.peaks = np.maximum(self.peaks * math.exp(-span_s / memory_s), peaks[:DRIFT].max(axis=1))

    def current(self, context: Context) -> Floats:
        """[test, side, series]. A record says little at first, so σ sets a floor."""
        sigma = context.forecast.sigma / context.per_step
        thresholds = np.full((3, 2, len(sigma)), OFF)
        thresholds[ONSET] = np.fmax(self.peaks[ONSET], _LEAST_ONSET * sigma)
        thresholds[LASTING] = np.fmax(self.peaks[LASTING], _LEAST_LASTING * sigma)
        return np.maximum(thresholds, context.slack)  # type: ignore[no-any-return]
