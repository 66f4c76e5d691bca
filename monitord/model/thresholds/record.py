"""`novelty`: a threshold at the strangest that each group has been."""

import math

import numpy as np

from monitord.core.arrays import Floats
from monitord.core.slots import Slots

_LEAST = 0.65  # of the detector's least threshold, which allows for tails that a record has already seen


class Record(Slots):
    """Each group's highest peak, incidents included, fading by e every `memory_s`."""

    VERSION = 2

    peak: Floats

    def __init__(self, memory_s: float) -> None:
        super().__init__(peak=0.0)
        self._memory_s = memory_s

    def learn(self, peak: Floats, span_s: float) -> None:
        self.peak = np.fmax(self.peak * math.exp(-span_s / self._memory_s), peak)

    def threshold(self) -> Floats:
        return np.maximum(self.peak, _LEAST)
