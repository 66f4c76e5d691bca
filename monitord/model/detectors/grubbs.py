"""Grubbs's test of whether the newest point is an outlier among its window."""

import math
from typing import Literal

import numpy as np

from monitord.core.arrays import Bools, Floats, Ints
from monitord.core.settings import Fraction
from monitord.model.detectors.window import FEWEST_SAMPLES, Windowed, WindowSettings
from monitord.model.detectors.zscore import AUTO_SIGMAS
from monitord.model.layout import Layout
from monitord.model.rows import Rows
from monitord.series import Direction
from monitord.stats.tails import student_critical, student_log_tail


class GrubbsSettings(WindowSettings, frozen=True, tag="grubbs"):
    alpha: Fraction | Literal["auto"] = "auto"  # the textbook's is 0.05
    direction: Direction = "both"  # the test is also one-sided for a series that has one harmful direction

    def method(self, layout: Layout, live: bool) -> "Grubbs":
        return Grubbs(self, layout)

    def calibrated(self) -> bool:
        return self.alpha == "auto"


class Grubbs(Windowed):
    """Over the window and the new point, N in all: G = |x - mean| / s = (N - 1) / √N · √(t² / (N - 2 + t²)).

    Here t is x's distance from the window alone, with N - 2 degrees of freedom. The p-value is
    sides · N · P(T > t). With α given, the statistic is G over its critical value. G cannot exceed
    (N - 1) / √N however wild the point, so `auto` calibrates t.
    """

    def __init__(self, settings: GrubbsSettings, layout: Layout) -> None:
        super().__init__(settings, AUTO_SIGMAS if settings.alpha == "auto" else 1.0, layout)
        self._alpha, self._direction = settings.alpha, settings.direction

    def p_value(self, rows: Rows) -> Floats:
        t = (self._excess(rows) / self._excess_per_t())[-1:]
        worst = np.flatnonzero((t[0] > 0) & (t[0] == self._layout.peak(t)[0, self._layout.group]))
        p_value, sides = np.ones(self._layout.groups.size), self._sides()
        for slot, count in zip(worst.tolist(), self._count()[worst].astype(int).tolist(), strict=True):
            tail = math.exp(student_log_tail(t[0, slot], count - 1))
            p_value[self._layout.group[slot]] = min(sides[slot] * (count + 1) * tail, 1.0)
        return p_value

    def _summarise(self, samples: Floats) -> tuple[Floats, Floats, Floats]:
        present = samples == samples
        count = present.sum(axis=1)
        mean = samples.sum(axis=1, where=present) / count
        squares = np.square(samples - mean[:, None]).sum(axis=1, where=present)
        return mean, mean, np.sqrt(squares / np.maximum(count - 1, 1))

    def _harms(self) -> tuple[Bools, Bools]:
        rise, fall = super()._harms()
        return rise & (self._direction != "down"), fall & (self._direction != "up")

    def _statistic(self, excess: Floats) -> Floats:
        t = excess / self._excess_per_t()
        if self._alpha == "auto":
            return t
        return np.asarray(t / np.hypot(t, np.sqrt(self._count() - 1)) / self._critical_share(self._alpha))

    def _excess_at(self, statistic: Floats) -> Floats:
        if self._alpha == "auto":
            return statistic * self._excess_per_t()
        share = statistic * self._critical_share(self._alpha)
        t = share * np.sqrt((self._count() - 1) / np.maximum(1 - share * share, 1e-30))
        return np.asarray(t * self._excess_per_t())

    def _critical_share(self, alpha: float) -> Floats:
        """The critical G, as a share of the largest possible G."""
        count = self._count()
        cases, which = np.unique(count.astype(np.intp) * 3 + self._sides(), return_inverse=True)
        tests = (divmod(case, 3) for case in cases.tolist())
        t = np.array([student_critical(math.log(alpha / (sides * (n + 1))), n - 1) for n, sides in tests])[
            which
        ]
        return np.asarray(t / np.hypot(t, np.sqrt(count - 1)))

    def _count(self) -> Floats:
        return np.maximum(self._window.count, FEWEST_SAMPLES)

    def _sides(self) -> Ints:
        rise, fall = self._harms()
        return 1 + (rise & fall)

    def _excess_per_t(self) -> Floats:
        return np.sqrt(1 + 1 / self._count())
