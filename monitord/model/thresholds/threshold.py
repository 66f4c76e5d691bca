"""The factor on a detector's own threshold, from calibration or novelty and from the config."""

import numpy as np
from numpy.typing import NDArray

from monitord.core.arrays import Bools, Floats
from monitord.core.slots import Slots, Store
from monitord.model.detectors.base import DetectorSettings
from monitord.model.rows import BLOCK_ROWS, Block
from monitord.model.thresholds.calibration import Calibration
from monitord.model.thresholds.record import Record
from monitord.stats.runs import lasting_peak

_LARGEST_HALF = 6e4


class _Scores(Slots):
    block: NDArray[np.float16]

    def __init__(self) -> None:
        super().__init__(block=np.full(BLOCK_ROWS, np.nan, np.float16))


class Threshold:
    """All figures are by group, in units of the threshold that the detector gives."""

    def __init__(self, detector: DetectorSettings, novelty_s: float, groups: Store, name: str) -> None:
        self._groups = groups
        self._rule: Calibration | Record | None = None
        if detector.calibrated() and (margin := detector.margin()):
            rule = Record(novelty_s) if novelty_s else Calibration(margin)
            self._rule = groups.add(f"{name}.{'record' if novelty_s else 'usual'}", rule)
            self._scores = groups.add(f"{name}.scores", _Scores())

    def factors(self, rarity: float, cautious: Bools) -> Floats:
        """`cautious` marks the groups that only history can tell what matters in."""
        if self._rule is None:
            return np.ones(self._groups.size)
        if isinstance(self._rule, Record):
            return self._rule.threshold()
        self._learned = self._rule.threshold(cautious)
        return self._learned * rarity

    def keep(self, at: int, scores: Floats) -> None:
        if self._rule is not None:
            self._scores.block[at : at + len(scores)] = np.minimum(scores, _LARGEST_HALF)

    def count_alert(self, group: int) -> None:
        """One that statistics alone raised has ended. It tells from the next block on."""
        if isinstance(self._rule, Calibration):
            self._rule.ended[group] += 1

    def learn(self, block: Block, holding: Bools) -> None:
        """Only what lasted long enough to fire counts, so that fine and coarse data get a like threshold."""
        if self._rule is None:
            return
        scores = self._scores.block[: len(block.values)]
        peak = lasting_peak(scores.astype(np.float32), block.for_rows).astype(np.float64)
        if isinstance(self._rule, Calibration):
            peak = np.where(holding, np.nan, np.minimum(peak, self._learned))
        self._rule.learn(peak, block.span_s)
        scores.fill(np.nan)
