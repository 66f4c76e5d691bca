"""What is learned during an incident."""

import numpy as np

from monitord.core.arrays import Bools, Floats, Ints
from monitord.core.slots import Slots
from monitord.engine.settings import MonitorSettings
from monitord.engine.standstill import Standstill
from monitord.model.baselines.base import Baseline
from monitord.model.detectors.base import Detector
from monitord.model.rows import Block, Forecast, Layout, mean_of
from monitord.stats.welford import Welford

_GROSS_Z = 5.5  # half of it keeps a series held
_ACCEPT_AFTER_S = 8 * 3600  # where nobody has said that the move is harmful
_ACCEPT_HARM_AFTER_S = 20 * 3600
_SHADOW_MEMORY_S = 7200
_OUTAGE_S = 2 * 3600  # briefer holds are still learned by the threshold, in case they are a habit
_YOUNG_S = 86400  # but not at first, when one such hour would outweigh the rest
_MOVED_Z = 3.0


class Policy(Slots):
    """Freezing whenever an alert fires latches on harmless shifts; never freezing turns green in an outage.

    So only a series that is grossly off in a harmful direction, in an alarmed group, is held: the baseline
    does not learn it, a shadow does, and after a while the shadow's level is accepted. A value beyond a limit
    is never learned. Nor is a standstill.
    """

    held_s: Floats
    calm_level: Floats  # the baseline's, before the incident
    calm_sigma: Floats

    def __init__(
        self, layout: Layout, baseline: Baseline, detector: Detector, settings: MonitorSettings
    ) -> None:
        super().__init__(held_s=0.0, calm_level=np.nan, calm_sigma=np.nan)
        layout.series.add("policy", self)
        self.standstill = layout.series.add("policy.standstill", Standstill(layout))
        self._shadow = layout.series.add("policy.shadow", Welford())
        self._layout, self._baseline, self._detector = layout, baseline, detector
        self._accept_after_s: float | None = settings.accept_after
        self._gross_z = np.inf if settings.novelty else _GROSS_Z  # what has been seen is no longer new

    def beyond(self, values: Floats) -> Bools:
        """Where a plain limit is broken."""
        return (values < self._layout.min) | (values > self._layout.max)

    def screen(self, block: Block, samples: Floats) -> Block:
        """The block less what must not be learned. `samples` is how many each series has learned."""
        if (beyond := self.beyond(block.values)).any():
            block = block._replace(values=np.where(beyond, np.nan, block.values))
        alarmed = np.logical_or.reduce(block.alarmed)[self._layout.group]
        self.standstill.learn(block, alarmed, samples)
        np.copyto(self.calm_level, self._baseline.level(), where=~alarmed)
        np.copyto(self.calm_sigma, block.forecast.sigma, where=~alarmed)
        if not (alarmed.any() or self.held_s.any() or self.standstill.stopped.any()):
            return block

        stopped, departures = self.standstill.stopped, block.values - block.forecast.expected
        mean, count = mean_of(departures)
        held = alarmed & ~stopped & self._gross(mean, block.forecast, self.held_s > 0)
        self.held_s = np.where(count > 0, (self.held_s + count * block.weight_s) * held, self.held_s)
        self._shadow.clear(np.flatnonzero((self.held_s == 0) & (self._shadow.weight > 0)))
        if held.any():
            self._shadow.forget(block.span_s, _SHADOW_MEMORY_S)
            self._shadow.update(
                np.where(held & self._gross(departures, block.forecast, held), departures, np.nan)
            )
        values = np.where(stopped | (self.held_s > 0), np.nan, block.values)
        return block._replace(values=values, seen=block.values)

    def outage(self, learned_s: Floats) -> Bools:
        """The series whose trouble the threshold must not learn, given how long each has been known."""
        return self.standstill.stopped | (self.held_s > _OUTAGE_S * (learned_s > _YOUNG_S))

    def accept_due(self) -> None:
        if not self.held_s.any() or self._accept_after_s == 0:
            return
        layout = self._layout
        usual_s = np.where(layout.rise_harms & layout.fall_harms, _ACCEPT_AFTER_S, _ACCEPT_HARM_AFTER_S)
        if (due := np.flatnonzero(self.held_s >= (self._accept_after_s or usual_s))).size:
            self._accept(due)

    def accept(self, slots: Ints, recent: Floats, forecast: Forecast) -> None:
        """Take these series' level as normal. `recent[row, series]` are samples that no block has learned."""
        departures = np.full_like(recent, np.nan)
        departures[:, slots] = (recent - forecast.expected)[:, slots]
        departures[self.beyond(recent)] = np.nan
        # Without the rows from before the change.
        departures[~(np.abs(departures) >= 0.5 * np.abs(departures[-1]))] = np.nan
        self._shadow.update(departures)
        shadow, sigma = self._shadow, forecast.sigma[slots]
        self._accept(slots[np.abs(shadow.mean[slots]) > sigma])
        self._detector.accept(slots)
        shadow.clear(slots)

    def accepted(self, slots: Ints, departure: Floats) -> bool:
        """Whether an alert on these series ends because the baseline gave way, not because they came back."""
        moved, far = (self._baseline.level() - self.calm_level)[slots], _MOVED_Z * self.calm_sigma[slots]
        from_old = departure + moved
        harmful = np.where(from_old > 0, self._layout.rise_harms[slots], self._layout.fall_harms[slots])
        nearer_new = (np.abs(moved) > far / 2) & (np.abs(from_old) > np.abs(departure))
        still_off = np.abs(from_old) > np.maximum(far, self._layout.min_change[slots])
        return bool((harmful & (nearer_new | still_off)).any())

    def _gross(self, departure: Floats, forecast: Forecast, held: Bools) -> Bools:
        layout = self._layout
        z = self._gross_z / (1 + held)
        above, below = np.maximum(z * forecast.sided(), forecast.slack)
        return (layout.rise_harms & (departure > above)) | (layout.fall_harms & (departure < -below))  # type: ignore[no-any-return]

    def _accept(self, slots: Ints) -> None:
        self._baseline.shift(slots, self._shadow.mean[slots], self._shadow.variance[slots])
        self._detector.accept(slots)
        self._shadow.clear(slots)
        self.held_s[slots] = 0
        self.standstill.clear(slots)
