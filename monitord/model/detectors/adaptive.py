"""The default detector: the Gaussian's z-scores, put to four tests that suit real servers."""

from typing import Literal, NamedTuple

import numpy as np

from monitord.core.arrays import Bools, Floats, Ints
from monitord.core.settings import Duration
from monitord.model.detectors.base import Detector, DetectorSettings, Evidence
from monitord.model.detectors.lasting import LARGEST_PULL, Shift, Unrest
from monitord.model.detectors.spikes import Spikes
from monitord.model.rows import Block, Forecast, Layout, Margin, Rows

ONE_NOW, ONE_LASTING, OTHERS_NOW, OTHERS_LASTING = range(4)

# By test: its least threshold in a group of n series is base + factor × (n - base)^power.
_BASE = np.array([[0.0], [0.0], [1.0], [1.0]])
_FACTOR = np.array([[5.0], [3.7], [3.0], [0.86]])
_POWER = np.array([[0.15], [0.57], [-0.4], [-0.4]])
_MOST_SERIES = 40  # beyond that, one series could never be heard
_NOISE_Z = 5.0  # a series whose min_change is further out than this raises no false alert, and is not counted
_MARGINS = (
    Margin(0.8, 0.2),
    Margin(0.74, 1.8),
    Margin(0.07, 3.1, fatigue=0, least_peak=0.3),
    Margin(0.06, 3.4, fatigue=0, least_peak=0.4),
)

_FAR_Z, _FAR_HARMFUL_Z = 20.0, 4.0
_KNOWN_SPIKE_Z = 2.8  # alone, a spike as high as the highest remembered counts no more than this
_KNOWN_SPIKE_JOINT_Z = 37.0
_UNREST_CLIP = 3.7  # times the threshold of the others now
_UNREST_MEMORIES = 2.0  # its memory, in those of one series' evidence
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


class _Scales(NamedTuple):
    """What is fixed for a block."""

    noisy: Bools  # [series]: those that count towards n
    least: Floats  # [test, group]: thresholds
    alone: Floats  # [side, series], like the next two: a factor on z
    together: Floats
    lasting: Floats


class Adaptive(Detector):
    """Is the worst series far out, now or for a while? Are the others, on average, now or for a while?

    Leaving the worst out of the average keeps one noisy series from speaking for all. Each test has its own
    calibrated threshold, and the score is the highest of the four. docs/model.md has the formulas.
    """

    def __init__(self, settings: AdaptiveSettings, layout: Layout) -> None:
        self._layout = layout
        self._spikes = layout.series.add("adaptive.spikes", Spikes(settings.spike_memory))
        self._shift = Shift(layout.series, "adaptive.shift", settings.evidence_memory)
        self._unrest = layout.groups.add(
            "adaptive.unrest", Unrest(_UNREST_MEMORIES * settings.evidence_memory)
        )
        self._fixed: tuple[Forecast, _Scales] | None = None

    def score(self, rows: Rows) -> Evidence:
        layout, z = self._layout, rows.z
        noisy, least, alone, together, lasting = self._scales(rows)
        rising, size = z > 0, np.abs(z) * rows.matters
        tests = np.empty((len(z), 4, layout.groups.size))
        tests[:, ONE_NOW] = layout.peak(size * np.where(rising, *alone))
        shifted, shift, lapsed = self._shift.follow(rows, z * np.where(rising, *lasting))
        tests[:, ONE_LASTING] = layout.peak(shifted)

        size *= np.where(rising, *together)
        others, limits = layout.total((rows.known & noisy) | rows.matters) - 1, self._limits(rows, least)
        tests[:, OTHERS_NOW] = (layout.total(size) - layout.peak(size)) / np.maximum(others, 1)
        clipped = np.minimum(tests[:, OTHERS_NOW], _UNREST_CLIP * limits[OTHERS_NOW])
        unrest, surplus = self._unrest.follow(rows, clipped, layout.any(rows.known), limits[OTHERS_LASTING])
        # Not once every series is back: there would be no cause to name.
        tests[:, OTHERS_LASTING] = unrest * layout.any(rows.matters)

        tests /= least
        carry = shift, lapsed, unrest[-1], limits[OTHERS_LASTING], surplus
        return Evidence(tests.max(axis=1), size + _LASTING_BLAME * shifted, 1.0, carry, tests)

    def advance(self, evidence: Evidence) -> None:
        shift, unrest = self._shift, self._unrest
        shift.mean, shift.lapsed, unrest.mean, unrest.limit, surplus = (a.copy() for a in evidence.carry)
        unrest.surplus += surplus

    def learn(self, block: Block) -> None:
        undirected = self._layout.rise_harms & self._layout.fall_harms
        self._spikes.learn(block, np.where(undirected, _FAR_Z, _FAR_HARMFUL_Z))
        self._shift.learn(block)
        self._unrest.learn()

    def accept(self, slots: Ints) -> None:
        self._shift.mean[slots] = 0
        self._unrest.mean[self._layout.group[slots]] = 0

    def reach(self, rows: Rows, threshold: Floats) -> Floats:
        """What would alert at once or, if that is less, by lasting."""
        _, least, alone, _, lasting = self._scales(rows)
        limits = self._limits(rows, least)[:, self._layout.group]
        shift = limits[ONE_LASTING] * self._shift.spread()
        slowly = np.where(shift < LARGEST_PULL, np.maximum(shift / lasting, _NARROWEST_BAND_Z), np.inf)
        return np.minimum(limits[ONE_NOW] / alone, slowly)  # type: ignore[no-any-return]

    def _limits(self, rows: Rows, least: Floats) -> Floats:
        """[test, group]: the thresholds in force."""
        return least if rows.thresholds is None else least * rows.thresholds

    def _scales(self, rows: Rows) -> _Scales:
        if self._fixed is None or self._fixed[0] is not rows.forecast:
            layout, sigma, sides = self._layout, rows.forecast.sigma, rows.forecast.sided()
            ready, noisy = sigma == sigma, _NOISE_Z * sigma > layout.min_change
            count = np.minimum(layout.total(noisy[None]), _MOST_SERIES)
            least = _BASE + _FACTOR * np.maximum(count - _BASE, 1) ** _POWER
            # A move that is known to be harmful is no spike once it lasts.
            excused = self._spikes.brief() | (layout.rise_harms & layout.fall_harms)
            spikes = np.where(ready & excused, self._spikes.height / sides, 0)
            alone, together = (1 / np.maximum(spikes / z, 1) for z in (_KNOWN_SPIKE_Z, _KNOWN_SPIKE_JOINT_Z))
            self._fixed = (
                rows.forecast,
                _Scales(noisy, least, alone, together, np.where(ready, sigma / sides, 1)),
            )
        return self._fixed[1]
