"""A baseline that was fitted beforehand, by `monitord tune`, and learns nothing."""

from datetime import tzinfo

import numpy as np

from monitord.core.arrays import Floats, Ints
from monitord.core.settings import Positive, Settings
from monitord.model import constants
from monitord.model.baselines.base import Baseline, BaselineSettings
from monitord.model.layout import Layout
from monitord.model.rows import Block, Forecast
from monitord.model.scale import TINY, scaled


class Normal(Settings, frozen=True):
    mean: float
    variance: Positive


class FixedSettings(BaselineSettings, frozen=True, tag="fixed"):
    series: dict[str, Normal]  # by key; a series that is not listed is held only to its limits

    def build(self, layout: Layout, zone: tzinfo) -> "Fixed":
        return Fixed(self, layout, zone)


class Fixed(Baseline):
    def __init__(self, settings: FixedSettings, layout: Layout, zone: tzinfo) -> None:
        super().__init__(layout, zone)
        normals = {key: (normal.mean, normal.variance**0.5) for key, normal in settings.series.items()}
        self._normals = {key.lower(): normal for key, normal in normals.items()} | normals
        self._sigmas = {key: sigma for key, (_, sigma) in normals.items()}
        self._layout = layout
        self._version = -1

    def learn(self, block: Block) -> None:
        """It stays as it was written, and only notes which values are possible."""
        self.scale.learn(block)

    def shift(self, slots: Ints, by: Floats, variance: Floats, sudden: Floats) -> None:
        """It stays as it was written."""

    def _open(self, hour: int, time: float) -> Forecast:
        layout = self._layout
        if self._version == layout.version:
            return self._opening._replace(hour=hour)
        self._version = layout.version
        mean, sigma = np.array([self._normal(key or "") for key in layout.keys]).reshape(-1, 2).T
        seen = {key.lower() for key in layout.keys if key}
        absent = tuple(sigma for key, sigma in self._sigmas.items() if key.lower() not in seen)
        knee, slack = constants.KNEE * (np.abs(mean) + sigma), layout.min_change * layout.stated_change + TINY
        # A stated variance says that the series varies, however finely.
        step = np.full_like(mean, TINY)
        forecast = Forecast(mean[None], scaled(mean, knee)[None], mean, sigma, step, slack, knee, hour)
        return forecast._replace(absent=absent if layout.group_keys == [""] else ())

    def _normal(self, key: str) -> tuple[float, float]:
        return self._normals.get(key) or self._normals.get(key.lower(), (0.0, np.nan))
