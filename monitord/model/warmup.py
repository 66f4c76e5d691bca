"""How much each series has learned, and whether that is enough to judge it."""

import numpy as np

from monitord.core.arrays import Floats
from monitord.core.slots import Slots
from monitord.model.rows import Block, Forecast
from monitord.stats.quantiles import quantiles

_COARSE_SAMPLES = 24  # hourly data need not wait four days
_COARSE_S = 86400
_FEWEST_SAMPLES = 3  # for a rough centre and spread
_WILD_SPREADS = 20.0


class Warmup(Slots):
    samples: Floats
    learned_s: Floats

    def __init__(self, wanted_samples: int) -> None:
        super().__init__(samples=0.0, learned_s=0.0)
        self._wanted = wanted_samples

    def progress(self) -> Floats:
        """From 0 to 1."""
        if not self._wanted:
            return np.ones_like(self.samples)
        coarse = np.minimum(self.samples / _COARSE_SAMPLES, self.learned_s / _COARSE_S)
        return np.minimum(np.maximum(self.samples / self._wanted, coarse), 1.0)

    def samples_left(self, waiting: Floats) -> Floats:
        """Given how many samples wait in the open block."""
        lacking = 1 - self.progress()
        return np.where(lacking > 0, np.maximum(np.ceil(lacking * self._wanted - waiting), 1), 0.0)

    def tame(self, block: Block, provisional: Forecast) -> Block:
        """Clip wild samples of series that have no σ to clip them by yet; one would spoil weeks."""
        young = np.isnan(block.forecast.sigma)
        if not young.any() or not (slots := np.flatnonzero(young & ~np.isnan(block.values).all(axis=0))).size:
            return block
        values = block.values[:, slots]
        enough = (values == values).sum(axis=0) >= _FEWEST_SAMPLES
        (median,) = quantiles(values.T, 0.5)
        (spread,) = quantiles(np.abs(values - median).T, 0.5)
        known = (self.samples[slots] >= _FEWEST_SAMPLES) & (provisional.step[slots] > 0)
        spread = np.fmax(spread * enough, np.where(known, provisional.sigma[slots], 0))
        centre = np.where(enough | ~known, median, provisional.expected[0, slots])
        reach = np.where(spread > 0, _WILD_SPREADS * spread, np.inf)
        tamed = block.values.copy()
        tamed[:, slots] = np.clip(values, centre - reach, centre + reach)
        return block._replace(values=tamed)

    def learn(self, block: Block) -> None:
        samples = (block.values == block.values).sum(axis=0)
        self.samples += samples
        self.learned_s += samples * block.weight_s
