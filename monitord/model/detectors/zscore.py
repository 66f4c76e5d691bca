"""The z-score: (x - mean) / standard deviation, of a group's worst series."""

from typing import Literal

import numpy as np

from monitord.core.arrays import Floats
from monitord.core.settings import Positive
from monitord.model.detectors.base import Detector, Evidence
from monitord.model.detectors.textbook import TextbookSettings
from monitord.model.layout import Layout
from monitord.model.rows import Rows

AUTO_SIGMAS = (
    5.0  # the least that `auto` chooses: at the textbook's 3, normal noise is flagged every half hour
)


class ZScoreSettings(TextbookSettings, frozen=True, tag="zscore"):
    threshold: Positive | Literal["auto"] = "auto"  # the textbook's is 3

    def method(self, layout: Layout, live: bool) -> "ZScore":
        return ZScore(AUTO_SIGMAS if self.threshold == "auto" else self.threshold, layout)

    def calibrated(self) -> bool:
        return self.threshold == "auto"


class ZScore(Detector):
    """The mean and the standard deviation are the baseline's, so it keeps no state."""

    def __init__(self, threshold: float, layout: Layout) -> None:
        self._threshold = threshold
        self._layout = layout

    def score(self, rows: Rows) -> Evidence:
        blame = np.abs(rows.z) * rows.matters
        return Evidence(self._layout.peak(blame), blame, self._threshold)

    def reach(self, rows: Rows, threshold: Floats) -> Floats:
        return threshold[self._layout.group]
