"""Online mean and population variance."""

import math

import numpy as np

from monitord.core.arrays import Floats
from monitord.core.slots import Slots

_NO_WEIGHT = 1e-300  # keeps 0 / 0 at 0


class Welford(Slots):
    """Welford's recurrence (1962), one slot per series, in Chan's form, which takes many rows at once.

    For new samples of total weight w, mean m and variance v, with d = m - mean and r = w / (weight + w):

        mean += r d
        variance += r (v - variance) + r (1 - r) d²

    >>> stats = Welford(2)
    >>> stats.update(np.array([[1.0, 5.0], [3.0, np.nan]]))
    >>> stats.mean, stats.variance
    (array([2., 5.]), array([1., 0.]))
    """

    weight: Floats
    mean: Floats
    variance: Floats
    remainder: Floats  # what rounding left out of the mean, which at an offset of 1e12 is most of each step

    def __init__(self, size: int = 0) -> None:
        super().__init__(weight=0.0, mean=0.0, variance=0.0, remainder=0.0)
        self.resize(size)

    def update(self, values: Floats, weight: Floats | float = 1.0) -> None:
        """Learn `values[row, series]`, each with the given weight. NaN is skipped."""
        present = values == values
        count = present.sum(axis=0)
        if not self.weight.all():  # start from a sample, so that no sum is taken at the data's offset
            first = np.fmax.reduce(values, axis=0, initial=np.nan)
            np.copyto(self.mean, first, where=(self.weight == 0) & (count > 0))
        deviations = np.where(present, values - self.mean, 0.0)
        divisor = np.maximum(count, 1)
        shift = deviations.sum(axis=0) / divisor
        deviations -= shift
        deviations *= present
        self.merge(count * weight, shift, np.square(deviations, out=deviations).sum(axis=0) / divisor)

    def merge(self, weight: Floats, shift: Floats, variance: Floats | float = 0.0) -> None:
        """Learn samples of this total weight and variance, whose mean is `self.mean + shift`."""
        self.weight += weight
        share = weight / (self.weight + _NO_WEIGHT)
        shift = shift - self.remainder
        step = share * shift
        self.variance += share * (variance - self.variance) + step * (shift - step)
        step += self.remainder
        mean = self.mean + step
        self.remainder = step - (mean - self.mean)
        self.mean = mean

    def forget(self, elapsed_s: float, memory_s: float) -> None:
        """Age what was learned: a sample's weight falls by a factor of e every `memory_s`."""
        self.weight *= math.exp(-elapsed_s / memory_s)


class Average(Slots):
    """The first line of the recurrence alone, for values near 0. Each slot may hold several averages."""

    weight: Floats
    mean: Floats

    def __init__(self, *shape: int) -> None:
        super().__init__(weight=0.0, mean=np.zeros(shape))

    def update(self, values: Floats, weight: Floats, memory: float) -> Floats:
        """Learn one finite value per slot, and return the share that each got.

        The total weight stops at `memory`, and from then on older values fade.
        """
        self.weight = np.minimum(self.weight + weight, np.maximum(weight, memory))
        share = weight / (self.weight + _NO_WEIGHT)
        self.mean += (values - self.mean) * share
        return share
