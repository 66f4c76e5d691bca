"""The z-score: (x - mean) / standard deviation, of a group's worst series."""

from typing import Literal

import numpy as np

from monitord.detectors.base import Detector, DetectorSettings, Evidence
from monitord.rows import Layout, Rows
from monitord.series import Floats
from monitord.settings import Positive

_TEXTBOOK = 3.0


class ZScoreSettings(DetectorSettings, frozen=True, tag="zscore"):
    threshold: Positive | Literal["auto"] = "auto"

    def build(self, layout: Layout, live: bool) -> "ZScore":
        return ZScore(_TEXTBOOK if self.threshold == "auto" else self.threshold, layout)

    def calibrated(self) -> bool:
        return self.threshold == "auto"


class ZScore(Detector):
    def __init__(self, threshold: float, layout: Layout) -> None:
        self._threshold = threshold
        self._layout = layout

    def score(self, rows: Rows) -> Evidence:
        blame = np.abs(rows.z) * rows.matters
        return Evidence(self._layout.peak(blame), blame, self._threshold)

    def reach(self, rows: Rows, threshold: Floats) -> Floats:
        return threshold[self._layout.group]
