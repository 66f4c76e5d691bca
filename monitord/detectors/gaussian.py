"""The textbook test: a point is anomalous when p(x) < ε."""

import math
from typing import Literal

import numpy as np

from monitord.detectors.base import Density, Detector, DetectorSettings, Evidence
from monitord.rows import Layout, Rows
from monitord.series import Floats
from monitord.settings import Positive

_LOG_ROOT_TAU = 0.5 * math.log(math.tau)
_SMALLEST_DISTANCE = 1e-6  # for an ε above the peak of the density, which flags everything


class GaussianSettings(DetectorSettings, frozen=True, tag="gaussian"):
    epsilon: Positive | Literal["auto"] = "auto"
    log_epsilon: float | None = None  # for an ε too small for a float

    def __post_init__(self) -> None:
        if self.epsilon != "auto" and self.log_epsilon is not None:
            raise ValueError("give epsilon or log_epsilon, not both")

    def build(self, layout: Layout, live: bool) -> "Gaussian":
        return Gaussian(self.log_epsilon if self.epsilon == "auto" else math.log(self.epsilon), layout)

    def calibrated(self) -> bool:
        return self.epsilon == "auto" and self.log_epsilon is None


class Gaussian(Detector):
    """log p(x) = -d²/2 - Σ log(σ √(2π)), where d² = Σ z². The strangeness is d."""

    def __init__(self, log_epsilon: float | None, layout: Layout) -> None:
        self._log_epsilon = log_epsilon
        self._layout = layout

    def score(self, rows: Rows) -> Evidence:
        z = rows.z * rows.matters if self._log_epsilon is None else rows.z
        distance = np.sqrt(self._layout.total(z * z))
        if self._log_epsilon is None:
            series = self._layout.total(np.isfinite(rows.forecast.sigma)[None])[0]
            return Evidence(distance, np.abs(z), np.sqrt(series) + 3)
        squared = 2 * (self._log_peak(rows) - self._log_epsilon)
        return Evidence(distance, np.abs(z), np.sqrt(np.maximum(squared, _SMALLEST_DISTANCE**2)))

    def reach(self, rows: Rows, threshold: Floats) -> Floats:
        return threshold[self._layout.group]

    def density(self, rows: Rows, threshold: Floats) -> Density:
        peak = self._log_peak(rows)
        return Density(peak - self.score(rows).strangeness[-1] ** 2 / 2, peak - threshold**2 / 2)

    def _log_peak(self, rows: Rows) -> Floats:
        terms = np.nan_to_num(np.log(rows.forecast.sigma) + _LOG_ROOT_TAU)
        return -self._layout.total(terms[None])[0]  # type: ignore[no-any-return]
