"""Evidence that adds up over time, and ends when the trouble does."""

import math

import numpy as np

from monitord.core.arrays import Bools, Floats, Ints
from monitord.core.slots import Slots, Store
from monitord.model.rows import Block, Rows, mean_of
from monitord.stats.runs import smoothed
from monitord.stats.welford import Average

LARGEST_PULL = 8.4  # z: lasting evidence must come from lasting, not from one violent sample

_FEWEST_SAMPLES = 2.0  # the least memory, for coarse data
_STILL_OFF = 0.5  # of the shift
_OUTAGE_Z = 2.5
_STRONG_SPREADS = 3.0
_OVER = 0.4  # of a strong shift: it ends if the later half of a block bears out less
_LEAST_SPREAD = 0.16  # z
_SPREAD_CLIP = 5.0
_SPREAD_MEMORY_S = 21 * 86400
_CALM = 0.6  # of a group's threshold: a block below this ends its evidence
_LEFT = 0.75  # of that threshold, when it has ended


def _share(rows: Rows, memory_s: float) -> Floats:
    """Of each row in a moving average."""
    step_s = rows.step_s[:, None]
    return -np.expm1(-step_s / np.maximum(memory_s, _FEWEST_SAMPLES * step_s))


class Shift(Slots):
    """Each series' moving average of z, measured against how far that usually strays."""

    mean: Floats
    lapsed: Bools  # whether the latest row failed to bear out an outage

    def __init__(self, series: Store, name: str, memory_s: float) -> None:
        super().__init__(mean=0.0, lapsed=False)
        series.add(name, self)
        self._square = series.add(f"{name}_square", Average())
        self._memory_s = memory_s

    def spread(self) -> Floats:
        """Wide until it has been seen for some memories."""
        return np.sqrt(self._square.mean + _LEAST_SPREAD**2 + 1 / (1 + self._square.weight))

    def follow(self, rows: Rows, z: Floats) -> tuple[Floats, Floats, Bools]:
        """The evidence in each row, and the next `mean` and `lapsed`."""
        pull = np.minimum(np.maximum(z, -LARGEST_PULL), LARGEST_PULL)
        shift = smoothed(self.mean, pull, _share(rows, self._memory_s) * rows.known)
        size = np.abs(shift)
        still_off = rows.matters & (pull * shift >= _STILL_OFF * shift * shift)
        # One stray sample must not call back the evidence of an outage that is over.
        lapsed = ~still_off & (size > _OUTAGE_Z)
        still_off &= ~np.concatenate([self.lapsed[None], lapsed[:-1]])
        return size * still_off / self.spread(), shift[-1], lapsed[-1]

    def learn(self, block: Block) -> None:
        spread, sigma = self.spread(), block.forecast.sigma
        if (strong := np.flatnonzero(np.abs(self.mean) > _STRONG_SPREADS * spread)).size:
            self._end(block, strong)
        weight_s = (block.values == block.values).sum(axis=0) * block.weight_s * (sigma == sigma)
        memories = weight_s / np.maximum(self._memory_s, _FEWEST_SAMPLES * block.weight_s)
        size = np.minimum(np.abs(self.mean), _SPREAD_CLIP * spread)
        self._square.update(size * size, memories, math.exp(-block.span_s / _SPREAD_MEMORY_S))

    def _end(self, block: Block, slots: Ints) -> None:
        departures = block.all_seen()[len(block.values) // 2 :, slots] - block.forecast.expected[slots]
        mean, count = mean_of(departures / block.forecast.sigma[slots])
        self.mean[slots[(count > 0) & (mean / self.mean[slots] < _OVER)]] = 0


class Unrest(Slots):
    """Each group's moving average of how far off its series are."""

    mean: Floats
    limit: Floats  # the threshold for the mean
    surplus: Floats  # the open block's sum, less what would be calm

    def __init__(self, memory_s: float) -> None:
        super().__init__(mean=0.0, limit=np.inf, surplus=0.0)
        self._memory_s = memory_s

    def follow(self, rows: Rows, size: Floats, judged: Bools, limit: Floats) -> tuple[Floats, Floats]:
        """The mean after each row, and what the rows add to `surplus`."""
        mean = smoothed(self.mean, size, _share(rows, self._memory_s) * judged)
        return mean, ((size - _CALM * limit) * judged).sum(axis=0)

    def learn(self) -> None:
        np.minimum(self.mean, _LEFT * self.limit, out=self.mean, where=self.surplus < 0)
        self.surplus.fill(0)
