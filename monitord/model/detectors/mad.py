"""The modified z-score of Iglewicz and Hoaglin: 0.6745 (x - median) / median absolute deviation."""

from typing import Literal

import numpy as np

from monitord.core.arrays import Floats
from monitord.core.settings import Positive
from monitord.model.detectors.window import Windowed, WindowSettings
from monitord.model.detectors.zscore import AUTO_SIGMAS
from monitord.model.layout import Layout
from monitord.stats.quantiles import quantiles

_MAD_PER_SIGMA = 0.6745


class MadSettings(WindowSettings, frozen=True, tag="mad"):
    threshold: Positive | Literal["auto"] = "auto"  # the textbook's is 3.5

    def method(self, layout: Layout, live: bool) -> "Mad":
        return Mad(self, AUTO_SIGMAS if self.threshold == "auto" else self.threshold, layout)

    def calibrated(self) -> bool:
        return self.threshold == "auto"


class Mad(Windowed):
    def _summarise(self, samples: Floats) -> tuple[Floats, Floats, Floats]:
        [median] = quantiles(samples, 0.5)
        [mad] = quantiles(np.abs(samples - median[:, None]), 0.5)
        return median, median, mad / _MAD_PER_SIGMA
