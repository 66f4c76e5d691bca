"""What is not learned, and when a change that has lasted becomes the new normal.

Never learning during an alert would latch on every harmless step, and always learning would turn green in
the middle of an outage. So these are kept from the baseline:

- samples of a muted group, which the engine leaves out of the block;
- wild samples during the warm-up, which `monitord.model.warmup` clips;
- samples beyond a limit;
- samples that are held as part of an incident, until the change is accepted.
"""

import numpy as np

from monitord.core.arrays import Bools, Floats, Ints
from monitord.core.slots import Slots
from monitord.model.baselines.base import Baseline
from monitord.model.detectors.base import Detector
from monitord.model.layout import EVENT_RATIO, FALL, RISE, Layout
from monitord.model.limits import Limits
from monitord.model.rows import (
    ANOMALOUS,
    HELD,
    HOUR_S,
    SUDDEN,
    Block,
    Forecast,
    Marks,
    Rows,
    in_any_row,
    mean_of,
)
from monitord.model.scale import scaled

ACCEPT_AFTER_S = 8 * HOUR_S
ACCEPT_HARM_AFTER_S = 20 * HOUR_S

_SIZE_MEMORY_S = 2 * HOUR_S
_WORSE = 1.01  # An incident is getting worse while its size keeps growing by this factor.
_STEADY_S = 4 * HOUR_S  # It must have stopped doing so for this long, or a drift for longer.
_OUTAGE_SHARE = 0.1
_RARE_ZEROS = 0.02
_MOVED_SIGMAS = 3.0


class Learning(Slots):
    """A change is accepted once it has lasted long enough and has stopped getting worse.

    An outage never is: a fall to exactly 0, which the series hardly ever is, the loss of nine tenths where a
    fall is known to harm, or the failure of half of all requests. Sizes are scaled.
    """

    held_s: Floats
    size: Floats  # A moving average of the held departure's size.
    worst: Floats  # The largest that it has been.
    steady_s: Floats  # The time since it last grew.
    zero_share: Floats
    level_before: Floats  # The level from before the group's alert; this one is not scaled.
    peak: Floats  # The departure of the alert's worst block.
    accepted: Floats  # How far acceptance has moved the series during the alert.

    def __init__(
        self,
        layout: Layout,
        baseline: Baseline,
        detector: Detector,
        limits: Limits,
        accept_after_s: float | None,
    ) -> None:
        zeros = dict.fromkeys(("held_s", "size", "worst", "steady_s", "zero_share", "peak", "accepted"), 0.0)
        super().__init__(level_before=np.nan, **zeros)
        layout.series.add("learning", self)
        self._layout, self._baseline, self._detector, self._limits = layout, baseline, detector, limits
        self._accept_after_s = accept_after_s

    def screen(self, block: Block, marks: Marks | None) -> Block:
        """The block less what must not be learned."""
        if (broken := self._limits.broken(block.values)) is not None:
            block = block._replace(values=np.where(broken, np.nan, block.values))
        if marks is None or not marks.any():
            return block
        values = np.where(marks & HELD, np.nan, block.values)
        return block._replace(values=values, seen=block.values, marks=marks)

    def learn(self, block: Block, samples: Floats) -> None:
        """Accept what is due, after the baseline has learned the block. `samples` counts all it has."""
        if (zeros := block.values == 0).any() or self.zero_share.any():
            count = np.add.reduce(block.values == block.values)
            self.zero_share += (np.add.reduce(zeros) - count * self.zero_share) / np.maximum(samples, 1)
        drift = self._detector.drift()
        if not (block.alarmed.any() or block.marks is not None or drift is not None):
            self.level_before = block.forecast.level.copy()
            for sums in (self.held_s, self.size, self.peak, self.accepted):
                sums.fill(0)
            return
        residuals = scaled(block.all_seen(), block.forecast.knee) - block.forecast.scaled
        self._follow_alerts(block, residuals)
        self._follow_holds(block, residuals, np.zeros_like(self.size) if drift is None else drift)

    def accept(self, slots: Ints, recent: Floats, forecast: Forecast) -> None:
        """Take these series' level as normal, by command. `recent[row, series]` ends with the latest."""
        residuals = scaled(recent, forecast.knee) - forecast.scaled
        if (broken := self._limits.broken(recent)) is not None:
            residuals[broken] = np.nan
        # The rows from before the change are left out.
        residuals[~(np.abs(residuals) >= 0.5 * np.abs(residuals[-1]))] = np.nan
        values = np.where(np.isnan(residuals), np.nan, recent - forecast.expected)[:, slots]
        departure, _ = mean_of(values)
        by = mean_of(residuals[:, slots])[0] * (np.abs(departure) > forecast.sigma[slots])
        self._accept(slots, by, mean_of(np.square(values - departure))[0] * (by != 0), by)

    def was_accepted(self, slots: Ints, rows: Rows) -> bool:
        """Whether an alert on these series ends because the baseline gave way, not because they came back."""
        forecast, knee = rows.forecast, rows.forecast.knee
        residual = (scaled(rows.values[-1], knee) - forecast.scaled[-1])[slots]
        moved = (scaled(forecast.level, knee) - scaled(self.level_before, knee))[slots]
        noise = np.maximum(_MOVED_SIGMAS * forecast.sigma, forecast.slack) / np.hypot(
            forecast.expected[-1], knee
        )
        accepted, peak = self.accepted[slots], self.peak[slots]
        nearer_new_level = np.abs(residual + accepted) > np.abs(residual)
        still_off = (residual + moved) * np.sign(peak) > np.maximum(np.abs(peak) / 2, noise[slots] / 2)
        return bool(
            np.where(
                accepted != 0,
                nearer_new_level,
                still_off & (moved * np.sign(peak) > noise[slots] / _MOVED_SIGMAS),
            ).any()
        )

    def _follow_alerts(self, block: Block, residuals: Floats) -> None:
        alarmed = in_any_row(block.alarmed)[self._layout.group]
        departure, _ = mean_of(residuals)
        np.copyto(self.level_before, block.forecast.level, where=~alarmed)
        self.peak = np.where(np.abs(departure) > np.abs(self.peak), departure, self.peak) * alarmed
        self.accepted *= alarmed

    def _follow_holds(self, block: Block, residuals: Floats, drift: Floats) -> None:
        marks = np.zeros((1, len(drift)), np.uint8) if block.marks is None else block.marks
        departure, held_count = mean_of(np.where(marks & HELD, residuals, np.nan))
        held, count = (marks[-1] & HELD) > 0, np.add.reduce(residuals == residuals)
        departure = np.where(held, departure, drift)
        weight_s = np.where(held, held_count, count) * block.weight_s
        active = held | (drift != 0)
        first, self.held_s = self.held_s == 0, (self.held_s + weight_s) * active
        share = np.minimum(weight_s / np.maximum(np.minimum(self.held_s, _SIZE_MEMORY_S), 1e-9), 1)
        self.size = (self.size + share * (np.abs(departure) - self.size)) * active
        worse = first | (self.size > _WORSE * self.worst)
        self.worst = np.where(worse, self.size, self.worst)
        self.steady_s = np.where(worse & ~first, 0, self.steady_s * ~first + weight_s)
        self._detector.hold(self.size)

        patience_s = self._patience_s(departure, held)
        due = active & (self.held_s >= np.maximum(patience_s, 1.5 * block.weight_s))
        due &= self.steady_s >= np.minimum(patience_s / 2, np.where(held, _STEADY_S, np.inf))
        due &= (count > 0) & (~held | ((held_count == count) & ((marks[-1] & ANOMALOUS) > 0)))
        if not (slots := np.flatnonzero(due)).size:
            return
        slots = slots[~(held & self._is_outage(block, departure))[slots]]
        seen, held = block.all_seen()[:, slots], held[slots]
        by, departures = departure[slots] * held, seen - block.forecast.expected[:, slots]
        variance = mean_of(np.square(departures - mean_of(departures)[0]))[0] * held
        self.accepted[slots] += departure[slots]
        self._accept(slots, by, variance, by * ((marks[-1, slots] & SUDDEN) > 0))

    def _is_outage(self, block: Block, departure: Floats) -> Bools:
        layout, (mean, _), (expected, _) = (
            self._layout,
            mean_of(block.all_seen()),
            mean_of(block.forecast.expected),
        )
        failing = np.where(departure > 0, *layout.failures())
        most_fail = (layout.counted == EVENT_RATIO) & (np.abs(mean - expected) >= layout.ceiling / 2)
        stands_still = (mean == 0) & (departure < 0) & (self.zero_share < _RARE_ZEROS)
        return stands_still | (failing & (most_fail | (mean < _OUTAGE_SHARE * expected)))  # type: ignore[no-any-return]

    def _patience_s(self, departure: Floats, held: Bools) -> Floats:
        if self._accept_after_s is not None:
            return np.full_like(departure, self._accept_after_s or np.inf)
        harmful = np.where(departure > 0, self._layout.known_harm[RISE], self._layout.known_harm[FALL])
        unknown_s = np.where(
            held, np.fmin(self._detector.patience_s(departure), ACCEPT_AFTER_S), ACCEPT_AFTER_S
        )
        return np.where(harmful, ACCEPT_HARM_AFTER_S, unknown_s)

    def _accept(self, slots: Ints, by: Floats, variance: Floats, sudden: Floats) -> None:
        self._baseline.shift(slots, by, variance, sudden)
        self._detector.accept(slots, by)
        self.held_s[slots] = self.size[slots] = 0
