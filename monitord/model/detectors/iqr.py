"""Tukey's fences: a point is anomalous below Q1 - k IQR or above Q3 + k IQR."""

from typing import Literal

from monitord.core.arrays import Floats
from monitord.core.settings import Positive
from monitord.model.detectors.window import Windowed, WindowSettings
from monitord.model.layout import Layout
from monitord.stats.quantiles import quantiles

_FAR_OUT = 3.0  # Tukey's outer fences, the least that `auto` chooses


class IqrSettings(WindowSettings, frozen=True, tag="iqr"):
    threshold: Positive | Literal["auto"] = "auto"  # k; the textbook's is 1.5

    def method(self, layout: Layout, live: bool) -> "Iqr":
        return Iqr(self, _FAR_OUT if self.threshold == "auto" else self.threshold, layout)

    def calibrated(self) -> bool:
        return self.threshold == "auto"


class Iqr(Windowed):
    spread_per_sigma = 1.349

    def _summarise(self, samples: Floats) -> tuple[Floats, Floats, Floats]:
        first, third = quantiles(samples, 0.25, 0.75)
        return first, third, third - first
