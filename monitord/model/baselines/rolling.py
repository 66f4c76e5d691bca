"""The plain baseline: one Welford mean and variance per series."""

from datetime import tzinfo

import numpy as np

from monitord.core.arrays import Floats, Ints
from monitord.core.settings import Duration
from monitord.model import constants
from monitord.model.baselines.base import Baseline, BaselineSettings
from monitord.model.layout import Layout
from monitord.model.rows import Block, Forecast, clip
from monitord.model.scale import scaled, unscaled
from monitord.stats.welford import Welford


class RollingSettings(BaselineSettings, frozen=True, tag="rolling"):
    memory: Duration = Duration(86400)  # 0 never forgets

    def build(self, layout: Layout, zone: tzinfo) -> "Rolling":
        return Rolling(self, layout, zone)


class Rolling(Baseline):
    def __init__(self, settings: RollingSettings, layout: Layout, zone: tzinfo) -> None:
        super().__init__(layout, zone)
        self._memory_s = settings.memory or np.inf
        self._stats = layout.series.add("rolling", Welford())

    def learn(self, block: Block) -> None:
        """Samples are clipped, so that a wild one cannot blind the monitor for its whole memory."""
        expected, sigma, scale = self._stats.mean, block.forecast.sigma, self.scale
        leaves_constant = (scale.step == 0) & (np.abs(block.values[-1] - expected) > sigma)
        free = np.isnan(sigma) | (leaves_constant & (self._stats.variance < sigma * sigma))
        reach = np.where(free, np.inf, constants.CLIP_SIGMAS * sigma)
        self._stats.forget(block.span_s, self._memory_s)
        self._stats.update(clip(block.values, expected - reach, expected + reach), block.weight_s)
        scale.learn(block)

    def shift(self, slots: Ints, by: Floats, variance: Floats, sudden: Floats) -> None:
        stats, knee = self._stats, self.scale.knee[slots]
        stats.mean[slots] = unscaled(scaled(stats.mean[slots], knee) + by, knee)
        stats.variance[slots] = np.maximum(stats.variance[slots], variance)

    def _open(self, hour: int, time: float) -> Forecast:
        mean, scale = np.where(self._stats.weight > 0, self._stats.mean, np.nan), self.scale
        sigma, knee = scale.floored(self._stats.variance, mean), scale.knee
        return Forecast(
            mean[None], scaled(mean, knee)[None], mean, sigma, scale.step, scale.slack(mean), knee, hour
        )
