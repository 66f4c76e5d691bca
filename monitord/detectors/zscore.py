"""The z-score: (x - mean) / standard deviation, of a group's worst series."""

from typing import Literal

import numpy as np

from monitord.detectors.base import Detector, Evidence
from monitord.detectors.textbook import TextbookSettings
from monitord.rows import Layout, Rows
from monitord.series import Floats
from monitord.settings import Positive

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
