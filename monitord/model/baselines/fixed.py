"""A baseline that was fitted beforehand, by `monitord tune`, and learns nothing."""

from datetime import tzinfo

import numpy as np

from monitord.core.arrays import Floats, Ints
from monitord.core.settings import Positive, Settings
from monitord.model.baselines.base import BaselineSettings
from monitord.model.rows import Block, Forecast, Layout


class Normal(Settings, frozen=True):
    mean: float
    variance: Positive


class FixedSettings(BaselineSettings, frozen=True, tag="fixed"):
    series: dict[str, Normal]  # by key; a series that is not listed is held only to its limits

    def build(self, layout: Layout, zone: tzinfo) -> "Fixed":
        return Fixed(self, layout)


class Fixed:
    def __init__(self, settings: FixedSettings, layout: Layout) -> None:
        normals = {key: (normal.mean, normal.variance**0.5) for key, normal in settings.series.items()}
        self._normals = {key.lower(): normal for key, normal in normals.items()} | normals
        self._sigmas = {key: sigma for key, (_, sigma) in normals.items()}
        self._layout = layout
        self._version = -1
        self._forecast = Forecast(np.empty(0), np.empty(0), np.empty(0))

    def forecast(self, time: float) -> Forecast:
        if self._version != self._layout.version:
            self._version = self._layout.version
            mean, sigma = np.array([self._normal(key or "") for key in self._layout.keys]).reshape(-1, 2).T
            seen = {key.lower() for key in self._layout.keys if key}
            absent = tuple(sigma for key, sigma in self._sigmas.items() if key.lower() not in seen)
            ungrouped = self._layout.group_keys == [""]
            self._forecast = Forecast(
                mean, sigma, self._layout.min_change, absent=absent if ungrouped else ()
            )
        return self._forecast

    def _normal(self, key: str) -> tuple[float, float]:
        return self._normals.get(key) or self._normals.get(key.lower(), (0.0, np.nan))

    def learn(self, block: Block) -> None:
        """It stays as it was written."""

    def level(self) -> Floats:
        return self.forecast(0.0).expected

    def shift(self, slots: Ints, by: Floats, variance: Floats) -> None:
        """It stays as it was written."""
