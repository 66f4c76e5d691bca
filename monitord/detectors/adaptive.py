"""The default detector: the Gaussian's z-scores, put to four tests that suit real servers."""

import math
from typing import Literal

import numpy as np

from monitord.detectors.base import Detector, DetectorSettings, Evidence
from monitord.detectors.spikes import Spikes
from monitord.rows import Block, Layout, Margin, Rows, mean_of
from monitord.series import Floats, Ints
from monitord.settings import Duration
from monitord.slots import Slots
from monitord.stats.runs import smoothed
from monitord.stats.welford import Average

ONE_NOW, ONE_LASTING, OTHERS_NOW, OTHERS_LASTING = range(4)

# By test: its least threshold in a group of n series is base + factor × n^power.
_BASE = np.array([[0.0], [0.0], [1.0], [1.0]])
_FACTOR = np.array([[3.3], [3.5], [3.6], [1.7]])
_POWER = np.array([[0.34], [0.4], [-0.43], [-0.43]])
_MOST_SERIES = 40  # beyond that, one series could never be heard
_MARGINS = (Margin(1.05, 0.4), Margin(0.47, 2.3), Margin(0.22, 3.5, fatigue=0), Margin(0.23, 2.35, fatigue=0))

_KNOWN_SPIKE_Z = 3.8  # alone, a spike as high as the highest remembered counts no more than this
_KNOWN_SPIKE_JOINT_Z = 60.0
_SHIFT_CLIP = 6.2  # z: lasting evidence must come from lasting, not from one violent sample
_SHIFT_SAMPLES = 4.4  # the least memory of lasting evidence, for coarse data
_STILL_OFF = 0.5  # of the lasting evidence
_OVER = 0.4  # a block that bears out less than this share of strong evidence ends it
_STRONG_SPREADS = 3.0
_LEAST_SHIFT_SPREAD = 0.33  # z
_SHIFT_SPREAD_CLIP = 5.0
_SHIFT_SPREAD_MEMORY_S = 21 * 86400
_JOINT_CLIP = 2.0  # times the threshold of the others now
_JOINT_SAMPLES = 2.4
_LASTING_BLAME = 0.3
_NARROWEST_BAND_Z = 4.0


class AdaptiveSettings(DetectorSettings, frozen=True, tag="adaptive"):
    epsilon: Literal["auto"] = "auto"
    evidence_memory: Duration = Duration(1800)
    spike_memory: Duration = Duration(21 * 86400)  # 0 remembers none

    def build(self, layout: Layout, live: bool) -> "Adaptive":
        return Adaptive(self, layout)

    def calibrated(self) -> bool:
        return True

    def margins(self) -> tuple[Margin, ...]:
        return _MARGINS


class _Evidence(Slots):
    mean: Floats

    def __init__(self) -> None:
        super().__init__(mean=0.0)


class Adaptive(Detector):
    """Is the worst series far out, now or for a while? Are the others, on average, now or for a while?

    Leaving the worst out of the average keeps one noisy series from speaking for all. Each test has its own
    calibrated threshold, and the score is the highest of the four. docs/model.md has the formulas.
    """

    def __init__(self, settings: AdaptiveSettings, layout: Layout) -> None:
        self._memory_s, self._layout = settings.evidence_memory, layout
        self._spikes = layout.series.add("adaptive.spikes", Spikes(settings.spike_memory))
        self._shift = layout.series.add("adaptive.shift", _Evidence())
        self._shift_square = layout.series.add("adaptive.shift_square", Average())
        self._joint = layout.groups.add("adaptive.joint", _Evidence())
        self._fixed: tuple[object, Floats, Floats, Floats, Floats] | None = None

    def score(self, rows: Rows) -> Evidence:
        layout, z, step_s = self._layout, rows.z, rows.step_s[:, None]
        least, alone, together, lasting = self._scales(rows)
        rising, size = z > 0, np.abs(z) * rows.matters
        tests = np.empty((len(z), 4, layout.groups.size))
        tests[:, ONE_NOW] = layout.peak(size * np.where(rising, *alone))

        pull = np.minimum(np.maximum(z * np.where(rising, *lasting), -_SHIFT_CLIP), _SHIFT_CLIP)
        shift = smoothed(self._shift.mean, pull, self._share(step_s, _SHIFT_SAMPLES) * rows.known)
        # It counts only while the series is still about that far off, so an alert ends when the trouble does.
        still_off = rows.matters & (pull * shift >= _STILL_OFF * shift * shift)
        held_off = np.abs(shift) * still_off / self._shift_spread()
        tests[:, ONE_LASTING] = layout.peak(held_off)

        size *= np.where(rising, *together)
        others = layout.total(rows.known) - 1
        tests[:, OTHERS_NOW] = (layout.total(size) - layout.peak(size)) / np.maximum(others, 1)
        ceiling = _JOINT_CLIP * least[OTHERS_NOW] * self._calibrated(rows)[OTHERS_NOW]
        share = self._share(step_s, _JOINT_SAMPLES) * (others >= 0)
        joint = smoothed(self._joint.mean, np.minimum(tests[:, OTHERS_NOW], ceiling), share)
        # Not once every series is back: there would be no cause to name.
        tests[:, OTHERS_LASTING] = joint * layout.any(rows.matters)

        tests /= least
        blame = size + _LASTING_BLAME * held_off
        return Evidence(tests.max(axis=1), blame, 1.0, (shift[-1], joint[-1]), tests)

    def advance(self, evidence: Evidence) -> None:
        self._shift.mean, self._joint.mean = (carried.copy() for carried in evidence.carry)

    def learn(self, block: Block) -> None:
        self._spikes.learn(block)
        spread, shift = self._shift_spread(), self._shift.mean
        if (strong := np.flatnonzero(np.abs(shift) > _STRONG_SPREADS * spread)).size:
            self._end_shifts(block, strong)
        weight_s = (block.values == block.values).sum(axis=0) * block.weight_s
        weight_s *= block.forecast.sigma == block.forecast.sigma
        shift = np.minimum(np.abs(shift), _SHIFT_SPREAD_CLIP * spread)
        memory_s = np.maximum(self._memory_s, _SHIFT_SAMPLES * block.weight_s)
        self._shift_square.update(
            shift * shift, weight_s / memory_s, math.exp(-block.span_s / _SHIFT_SPREAD_MEMORY_S)
        )

    def accept(self, slots: Ints) -> None:
        self._shift.mean[slots] = 0
        self._joint.mean[self._layout.group[slots]] = 0

    def reach(self, rows: Rows, threshold: Floats) -> Floats:
        """What would alert at once or, if that is less, by lasting."""
        least, alone, _, lasting = self._scales(rows)
        limits = (least * self._calibrated(rows))[:, self._layout.group]
        shift = limits[ONE_LASTING] * self._shift_spread()
        slowly = np.where(shift < _SHIFT_CLIP, np.maximum(shift / lasting, _NARROWEST_BAND_Z), np.inf)
        return np.minimum(limits[ONE_NOW] / alone, slowly)  # type: ignore[no-any-return]

    def _end_shifts(self, block: Block, slots: Ints) -> None:
        """Otherwise ordinary noise would call an outage's evidence back for hours."""
        departures = block.all_seen()[:, slots] - block.forecast.expected[slots]
        mean, count = mean_of(departures / block.forecast.sigma[slots])
        self._shift.mean[slots[(count > 0) & (mean / self._shift.mean[slots] < _OVER)]] = 0

    def _share(self, step_s: Floats, least_samples: float) -> Floats:
        return -np.expm1(-step_s / np.maximum(self._memory_s, least_samples * step_s))

    def _calibrated(self, rows: Rows) -> Floats:
        return np.ones((4, 1)) if rows.thresholds is None else rows.thresholds

    def _shift_spread(self) -> Floats:
        """Wide until it has been seen for some memories."""
        square = self._shift_square
        return np.sqrt(square.mean + _LEAST_SHIFT_SPREAD**2 + 1 / (1 + square.weight))

    def _scales(self, rows: Rows) -> tuple[Floats, Floats, Floats, Floats]:
        """What is fixed for a block: the least thresholds, and factors on z, `[side, series]`, for 3 uses."""
        if self._fixed is None or self._fixed[0] is not rows.forecast:
            sigma, sides = rows.forecast.sigma, rows.forecast.sided()
            ready = sigma == sigma
            count = np.minimum(self._layout.total(ready[None]), _MOST_SERIES)
            least = _BASE + _FACTOR * np.maximum(count - _BASE, 1) ** _POWER
            spikes = np.where(ready, self._spikes.height / sides, 0)
            alone, together = (1 / np.maximum(spikes / z, 1) for z in (_KNOWN_SPIKE_Z, _KNOWN_SPIKE_JOINT_Z))
            self._fixed = rows.forecast, least, alone, together, np.where(ready, sigma / sides, 1)
        return self._fixed[1:]
