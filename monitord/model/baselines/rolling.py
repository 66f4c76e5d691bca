"""The plain baseline: one Welford mean and variance per series."""

from datetime import tzinfo

import numpy as np

from monitord.core.arrays import Floats, Ints
from monitord.core.settings import Duration
from monitord.model.baselines.base import BaselineSettings
from monitord.model.baselines.resolution import Resolution
from monitord.model.rows import Block, Forecast, Layout
from monitord.stats.welford import Welford

_CLIP_SIGMAS = 10.0  # so that one wild sample cannot blind the monitor for its whole memory


class RollingSettings(BaselineSettings, frozen=True, tag="rolling"):
    memory: Duration = Duration(86400)  # 0 never forgets

    def build(self, layout: Layout, zone: tzinfo) -> "Rolling":
        return Rolling(self, layout)


class Rolling:
    def __init__(self, settings: RollingSettings, layout: Layout) -> None:
        self._memory_s = settings.memory or np.inf
        self._stats = layout.series.add("rolling", Welford())
        self._resolution = layout.series.add("resolution", Resolution(layout))

    def forecast(self, time: float) -> Forecast:
        return self._resolution.floored(self._stats.mean.copy(), self._stats.variance)

    def learn(self, block: Block) -> None:
        expected, free = block.forecast.expected, self._resolution.unscaled(block, self._stats.variance)
        reach = np.where(free, np.inf, _CLIP_SIGMAS * block.forecast.sigma)
        self._stats.forget(block.span_s, self._memory_s)
        self._stats.update(
            np.minimum(np.maximum(block.values, expected - reach), expected + reach), block.weight_s
        )
        self._resolution.learn(block)

    def level(self) -> Floats:
        return self._stats.mean

    def shift(self, slots: Ints, by: Floats, variance: Floats) -> None:
        self._stats.mean[slots] += by
        self._stats.variance[slots] = np.maximum(self._stats.variance[slots], variance)
