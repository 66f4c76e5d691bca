"""A monitor's threshold: the detector's own, raised by calibration, the dial and the user's labels."""

import numpy as np
from numpy.typing import NDArray

from monitord.core.arrays import Bools, Floats
from monitord.core.slots import Slots, Store
from monitord.engine.settings import MonitorSettings
from monitord.model.rows import BLOCK_ROWS, Block
from monitord.model.thresholds.calibration import Calibration, rarity
from monitord.model.thresholds.record import Record
from monitord.stats.runs import lasting_peak

_LARGEST_HALF = 6e4


class _Tests(Slots):
    block: NDArray[np.float16]  # [row, test]

    def __init__(self, tests: int) -> None:
        super().__init__(block=np.full((BLOCK_ROWS, tests), np.nan, np.float16))


class Threshold:
    """All figures are `[test, group]`, in units of the threshold that the detector gives."""

    def __init__(self, settings: MonitorSettings, groups: Store, name: str) -> None:
        self._settings, self._groups = settings, groups
        margins = settings.detector.margins()
        self._rule: Calibration | Record | None = None
        if settings.detector.calibrated():
            rule = Record(len(margins), settings.novelty) if settings.novelty else Calibration(margins)
            self._rule = groups.add(f"{name}.{'record' if settings.novelty else 'usual'}", rule)
            self._tests = groups.add(f"{name}.tests", _Tests(len(margins)))

    def factors(self, fleet_groups: int, tolerance: float, cautious: Bools) -> Floats:
        """`cautious` marks the groups that only history can tell what matters in."""
        scale = self._settings.threshold_scale * tolerance
        if self._rule is None:
            return np.full((1, self._groups.size), scale)
        if isinstance(self._rule, Record):
            return self._rule.threshold() * scale
        self._learned = self._rule.threshold(cautious)
        return self._learned * (scale * rarity(self._settings.false_alerts_per_week / fleet_groups))

    def keep(self, at: int, tests: Floats) -> None:
        if self._rule is not None:
            self._tests.block[at : at + len(tests)] = np.minimum(tests, _LARGEST_HALF)

    def count_alert(self, group: int) -> None:
        """One that statistics alone raised has ended. It tells from the next block on."""
        if isinstance(self._rule, Calibration):
            self._rule.ended[group] += 1

    def learn(self, block: Block, holding: Bools) -> None:
        """Only what lasted long enough to fire counts, so that fine and coarse data get a like threshold."""
        if self._rule is None:
            return
        tests = self._tests.block[: len(block.values)]
        peak = lasting_peak(tests.astype(np.float32), block.for_rows).astype(np.float64)
        if isinstance(self._rule, Calibration):
            peak = np.where(holding, np.nan, np.minimum(peak, self._learned))
        self._rule.learn(peak, block.span_s)
        tests.fill(np.nan)
