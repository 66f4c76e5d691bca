"""The textbook test: a point is anomalous when p(x) < ε."""

import math
from functools import lru_cache
from typing import Literal

import numpy as np

from monitord.core.arrays import Floats
from monitord.core.settings import Positive
from monitord.model.detectors.base import Density, Detector, Evidence
from monitord.model.detectors.textbook import TextbookSettings
from monitord.model.layout import Layout
from monitord.model.rows import Forecast, Rows
from monitord.stats.tails import chi2_critical, chi2_log_tail

_LOG_ROOT_TAU = 0.5 * math.log(math.tau)
_SMALLEST_DISTANCE = 1e-6  # for an ε above the peak of the density, which flags everything
_AUTO_TAIL = 1e-6  # of normal noise sampled every 5 s, one point in two months


class DensitySettings(TextbookSettings, frozen=True):
    epsilon: Positive | Literal["auto"] = "auto"
    log_epsilon: float | None = None  # for an ε too small for a float

    def __post_init__(self) -> None:
        if self.epsilon != "auto" and self.log_epsilon is not None:
            raise ValueError("give epsilon or log_epsilon, not both")

    def given_log_epsilon(self) -> float | None:
        return self.log_epsilon if self.epsilon == "auto" else math.log(self.epsilon)

    def calibrated(self) -> bool:
        return self.given_log_epsilon() is None


class GaussianSettings(DensitySettings, frozen=True, tag="gaussian"):
    def method(self, layout: Layout, live: bool) -> "Gaussian":
        return Gaussian(self.given_log_epsilon(), layout)


class Gaussian(Detector):
    """log p(x) = -d²/2 - Σ log(σ √(2π)), where d² = Σ z². The strangeness is d.

    When only k of a group's n series are present, their d is scaled by Dₙ / Dₖ, where Dₙ is the threshold
    and Dₖ the distance with the same chi-square tail probability at k degrees of freedom.
    """

    def __init__(self, log_epsilon: float | None, layout: Layout) -> None:
        self._log_epsilon = log_epsilon
        self._layout = layout

    def score(self, rows: Rows) -> Evidence:
        distance, blame = self._distance(rows)
        series = self._layout.total(np.isfinite(rows.forecast.sigma)[None])[0] + len(rows.forecast.absent)
        threshold = self._threshold(rows.forecast, series)
        if np.count_nonzero(rows.known) < len(distance) * series.sum():
            distance *= _allowance(threshold, series, self._layout.total(rows.known))
        if self._log_epsilon is not None:
            distance = np.maximum(distance, 2 * _SMALLEST_DISTANCE * (threshold <= _SMALLEST_DISTANCE))
        return Evidence(distance, blame, threshold)

    def reach(self, rows: Rows, threshold: Floats) -> Floats:
        return threshold[self._layout.group]

    def density(self, rows: Rows, threshold: Floats) -> Density:
        peak, evidence = self._log_peak(rows.forecast), self.score(rows)
        distance = evidence.strangeness[-1]
        log_density, log_epsilon = peak - distance**2 / 2, peak - threshold**2 / 2
        if self._log_epsilon is not None:  # as given, unless the monitor scales its threshold
            log_epsilon = self._log_epsilon - (threshold**2 - evidence.threshold**2) / 2
        # Rounding must not make the exported pair disagree with the score.
        below = np.minimum(log_density, np.nextafter(log_epsilon, -np.inf))
        return Density(
            np.where(distance > threshold, below, np.maximum(log_density, log_epsilon)), log_epsilon
        )

    def _distance(self, rows: Rows) -> tuple[Floats, Floats]:
        """d over the series that are present, and each one's blame."""
        z = np.abs(rows.z * rows.matters if self._log_epsilon is None else rows.z)
        return np.sqrt(self._layout.total(z * z)), z

    def _threshold(self, forecast: Forecast, series: Floats) -> Floats:
        if self._log_epsilon is None:
            return distances_at(_AUTO_TAIL, series)
        squared = 2 * (self._log_peak(forecast) - self._log_epsilon)
        return np.maximum(np.sqrt(np.maximum(squared, 0.0)), _SMALLEST_DISTANCE)

    def _log_peak(self, forecast: Forecast) -> Floats:
        terms = np.log(forecast.sigma) + _LOG_ROOT_TAU
        absent = sum(math.log(sigma) + _LOG_ROOT_TAU for sigma in forecast.absent)
        return -absent - self._layout.total(np.where(terms == terms, terms, 0.0)[None])[0]  # type: ignore[no-any-return]


def distances_at(tail: float, series: Floats) -> Floats:
    """The d that so many standard normal series exceed with this probability."""
    counts = series.astype(np.intp)
    if counts.size and (counts == counts[0]).all():
        return np.full(counts.size, _distance_at(tail, int(counts[0])))
    distinct, which = np.unique(counts, return_inverse=True)
    return np.array([_distance_at(tail, count) for count in distinct.tolist()])[which]


@lru_cache(maxsize=4096)
def _distance_at(tail: float, series: int) -> float:
    return math.sqrt(chi2_critical(np.array([math.log(tail)]), np.array([max(series, 1.0)]))[0])


def _allowance(threshold: Floats, series: Floats, present: Floats) -> Floats:
    """[row, group]: Dₙ / Dₖ."""
    allowance = np.ones_like(present)
    row, group = np.nonzero((present > 0) & (present < series))
    if row.size:
        full = threshold[group] ** 2
        partial = chi2_critical(chi2_log_tail(full, series[group]), present[row, group])
        allowance[row, group] = np.sqrt(full / np.minimum(partial, full))
    return allowance
