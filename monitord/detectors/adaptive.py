"""The default detector: the Gaussian's z-scores, put to four tests that suit real servers."""

import math
from typing import Literal

import numpy as np

from monitord.detectors.base import Detector, DetectorSettings, Evidence
from monitord.detectors.spikes import Spikes
from monitord.rows import Block, Layout, Margin, Rows, mean_of
from monitord.series import Bools, Floats, Ints
from monitord.settings import Duration
from monitord.slots import Slots
from monitord.stats.runs import smoothed
from monitord.stats.welford import Average

ONE_NOW, ONE_LASTING, OTHERS_NOW, OTHERS_LASTING = range(4)

# By test: its least threshold in a group of n series is base + factor × n^power.
_BASE = np.array([[0.0], [0.0], [1.0], [1.0]])
_FACTOR = np.array([[5.0], [3.7], [3.0], [0.86]])
_POWER = np.array([[0.15], [0.57], [-0.4], [-0.4]])
_MOST_SERIES = 40  # beyond that, one series could never be heard
_MARGINS = (
    Margin(0.8, 0.2),
    Margin(0.74, 1.8),
    Margin(0.07, 3.1, fatigue=0, least_peak=0.3),
    Margin(0.06, 3.4, fatigue=0, least_peak=0.4),
)

_FAR_Z = 20.0
_KNOWN_SPIKE_Z = 2.8  # alone, a spike as high as the highest remembered counts no more than this
_KNOWN_SPIKE_JOINT_Z = 37.0
_SHIFT_CLIP = 8.4  # z: lasting evidence must come from lasting, not from one violent sample
_SHIFT_SAMPLES = 2.0  # the least memory of lasting evidence, for coarse data
_STILL_OFF = 0.5  # of the lasting evidence
_OVER = 0.4  # the later half of a block that bears out less of strong evidence ends it
_OUTAGE_Z = 2.5
_STRONG_SPREADS = 3.0
_LEAST_SHIFT_SPREAD = 0.16  # z
_SHIFT_SPREAD_CLIP = 5.0
_SHIFT_SPREAD_MEMORY_S = 21 * 86400
_JOINT_CLIP = 3.7  # times the threshold of the others now
_JOINT_MEMORIES = 2.0  # its memory, in those of one series' evidence
_JOINT_CALM = 0.6  # of its threshold: a block below this ends the group's lasting evidence
_JOINT_LEFT = 0.75
_LASTING_BLAME = 0.3
_NARROWEST_BAND_Z = 4.0


class AdaptiveSettings(DetectorSettings, frozen=True, tag="adaptive"):
    epsilon: Literal["auto"] = "auto"
    evidence_memory: Duration = Duration(24 * 60)
    spike_memory: Duration = Duration(21 * 86400)  # 0 remembers none

    def build(self, layout: Layout, live: bool) -> "Adaptive":
        return Adaptive(self, layout)

    def calibrated(self) -> bool:
        return True

    def margins(self) -> tuple[Margin, ...]:
        return _MARGINS


class _Shift(Slots):
    mean: Floats
    lapsed: Bools  # in the latest row

    def __init__(self) -> None:
        super().__init__(mean=0.0, lapsed=False)


class _Joint(Slots):
    mean: Floats
    limit: Floats  # the threshold for the mean
    surplus: Floats  # the open block's sum of the others now, less what would be calm

    def __init__(self) -> None:
        super().__init__(mean=0.0, limit=np.inf, surplus=0.0)


class Adaptive(Detector):
    """Is the worst series far out, now or for a while? Are the others, on average, now or for a while?

    Leaving the worst out of the average keeps one noisy series from speaking for all. Each test has its own
    calibrated threshold, and the score is the highest of the four. docs/model.md has the formulas.
    """

    def __init__(self, settings: AdaptiveSettings, layout: Layout) -> None:
        self._memory_s, self._layout = settings.evidence_memory, layout
        self._spikes = layout.series.add("adaptive.spikes", Spikes(settings.spike_memory, _FAR_Z))
        self._shift = layout.series.add("adaptive.shift", _Shift())
        self._shift_square = layout.series.add("adaptive.shift_square", Average())
        self._joint = layout.groups.add("adaptive.joint", _Joint())
        self._fixed: tuple[object, Floats, Floats, Floats, Floats] | None = None

    def score(self, rows: Rows) -> Evidence:
        layout, z, step_s = self._layout, rows.z, rows.step_s[:, None]
        least, alone, together, lasting = self._scales(rows)
        rising, size = z > 0, np.abs(z) * rows.matters
        tests = np.empty((len(z), 4, layout.groups.size))
        tests[:, ONE_NOW] = layout.peak(size * np.where(rising, *alone))

        pull = np.minimum(np.maximum(z * np.where(rising, *lasting), -_SHIFT_CLIP), _SHIFT_CLIP)
        shift = smoothed(self._shift.mean, pull, _share(step_s, self._memory_s) * rows.known)
        # It counts only while the series is still about that far off, so an alert ends when the trouble does.
        still_off = rows.matters & (pull * shift >= _STILL_OFF * shift * shift)
        # Nor does one stray sample call back the evidence of an outage that is over.
        lapsed = ~still_off & (np.abs(shift) > _OUTAGE_Z)
        still_off &= ~np.concatenate([self._shift.lapsed[None], lapsed[:-1]])
        held_off = np.abs(shift) * still_off / self._shift_spread()
        tests[:, ONE_LASTING] = layout.peak(held_off)

        size *= np.where(rising, *together)
        others = layout.total(rows.known) - 1
        tests[:, OTHERS_NOW] = (layout.total(size) - layout.peak(size)) / np.maximum(others, 1)
        limits = least * self._calibrated(rows)
        ceiling, limit = _JOINT_CLIP * limits[OTHERS_NOW], limits[OTHERS_LASTING]
        surplus = ((tests[:, OTHERS_NOW] - _JOINT_CALM * limit) * (others >= 0)).sum(axis=0)
        share = _share(step_s, _JOINT_MEMORIES * self._memory_s) * (others >= 0)
        joint = smoothed(self._joint.mean, np.minimum(tests[:, OTHERS_NOW], ceiling), share)
        # Not once every series is back: there would be no cause to name.
        tests[:, OTHERS_LASTING] = joint * layout.any(rows.matters)

        tests /= least
        blame = size + _LASTING_BLAME * held_off
        return Evidence(
            tests.max(axis=1), blame, 1.0, (shift[-1], lapsed[-1], joint[-1], limit, surplus), tests
        )

    def advance(self, evidence: Evidence) -> None:
        shift, joint = self._shift, self._joint
        shift.mean, shift.lapsed, joint.mean, joint.limit, surplus = (part.copy() for part in evidence.carry)
        joint.surplus += surplus

    def learn(self, block: Block) -> None:
        self._spikes.learn(block)
        joint = self._joint
        np.minimum(joint.mean, _JOINT_LEFT * joint.limit, out=joint.mean, where=joint.surplus < 0)
        joint.surplus.fill(0)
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
        departures = block.all_seen()[len(block.values) // 2 :, slots] - block.forecast.expected[slots]
        mean, count = mean_of(departures / block.forecast.sigma[slots])
        self._shift.mean[slots[(count > 0) & (mean / self._shift.mean[slots] < _OVER)]] = 0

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
            # A move that is known to be harmful is no spike once it lasts.
            excused = self._spikes.brief() | (self._layout.rise_harms & self._layout.fall_harms)
            spikes = np.where(ready & excused, self._spikes.height / sides, 0)
            alone, together = (1 / np.maximum(spikes / z, 1) for z in (_KNOWN_SPIKE_Z, _KNOWN_SPIKE_JOINT_Z))
            self._fixed = rows.forecast, least, alone, together, np.where(ready, sigma / sides, 1)
        return self._fixed[1:]


def _share(step_s: Floats, memory_s: float) -> Floats:
    """Of each row in a moving average."""
    return -np.expm1(-step_s / np.maximum(memory_s, _SHIFT_SAMPLES * step_s))
