"""How high each series' brief spikes go."""

import math

import numpy as np

from monitord.core.arrays import Bools, Floats
from monitord.core.slots import Slots
from monitord.model.rows import Block
from monitord.stats.runs import lasting_peak

BRIEF_SAMPLES = 4
_BACK_Z = 6.0
_GROWTH = 30.0  # at most, from one spike: a glitch must not hide all the next


class Spikes(Slots):
    """The highest departure on each side, fading with time: the tail that a variance cannot describe.

    An excursion counts once it is over, and only if it was brief, so an outage is caught again next time.
    """

    height: Floats  # [side]: above, below
    pending: Floats
    far_samples: Floats

    def __init__(self, memory_s: float) -> None:
        super().__init__(height=np.zeros(2), pending=np.zeros(2), far_samples=0.0)
        self._memory_s = memory_s

    def brief(self) -> Bools:
        """Whether each series' present excursion, if it is on one, is still brief."""
        return self.far_samples <= BRIEF_SAMPLES

    def learn(self, block: Block, far_z: Floats | float) -> None:
        """An excursion is brief if few of its samples are beyond `far_z`."""
        if not self._memory_s:
            return
        sigma = block.forecast.sigma
        departures = block.all_seen() - block.forecast.expected
        departures[:, sigma != sigma] = np.nan  # in its warm-up, a series has no forecast to depart from
        peaks = np.array([lasting_peak(side, block.for_rows) for side in (departures, -departures)])
        peaks = np.where(
            peaks > _GROWTH * np.maximum(self.height, sigma), _GROWTH * np.fmax(self.height, sigma), peaks
        )
        np.fmax(self.pending, peaks, out=self.pending)
        far = np.abs(departures) > far_z * sigma
        self.far_samples += far.sum(axis=0)
        going_on = ~(np.abs(departures[-1]) <= np.minimum(_BACK_Z, far_z) * sigma)
        self.height *= math.exp(-block.span_s / self._memory_s)
        np.maximum(self.height, self.pending, out=self.height, where=~going_on & self.brief())
        self.pending *= going_on
        self.far_samples *= going_on
