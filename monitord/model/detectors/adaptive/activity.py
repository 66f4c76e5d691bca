"""What each series does within an hour, whatever its forecast: bursts, and the absence of any."""

import numpy as np

from monitord.core.arrays import Bools, Floats, Ints
from monitord.core.slots import Slots
from monitord.model import constants
from monitord.model.clock import Turn
from monitord.model.detectors.adaptive.jobs import EDGE_SHARE, Jobs
from monitord.model.layout import EVENT_RATIO, FALL, Layout
from monitord.model.rows import HOUR_S, Block, Forecast, mean_of
from monitord.model.scale import scaled

_WEEK_HOURS = constants.WEEK_S / HOUR_S
_FEWEST_SAMPLES = 6  # Fewer say little about an hour's range.
_SMALL_GROUP = 5  # In a larger one, series of unknown meaning go quiet too often to tell anyone.


class Activity(Slots):
    """A series has stopped if a job of its is overdue, or if an hour is far calmer than any before it.

    The second covers frozen values, and work that recurs within the hour. Values are not scaled here, so that
    they outlast a change of the knee; heights and ranges are.
    """

    highest: Floats  # Of the open hour, like the next three.
    lowest: Floats
    total: Floats
    count: Floats
    last_mean: Floats
    recent_mean: Floats  # Over the last few hours.
    usual_log: Floats  # The mean logarithm of the hourly bursts, large and small.
    hours: Floats
    last_onset: Floats  # The largest of the hour before, in which a burst at the full hour shows.
    last_fall: Floats  # How far the hour before dipped.
    calmest: Floats  # The smallest hourly range, which slowly grows back.
    calm_hours: Floats  # The hours that have counted toward it.
    awaited: Floats  # The range that would show a stopped series to be active again; otherwise 0.

    def __init__(self, layout: Layout) -> None:
        super().__init__(
            **dict.fromkeys(("highest", "lowest", "last_mean", "recent_mean"), np.nan),
            **dict.fromkeys(("total", "count", "usual_log", "last_onset", "last_fall"), 0.0),
            **dict.fromkeys(("hours", "calm_hours", "awaited"), 0.0),
            calmest=np.inf,
        )
        layout.series.add("adaptive.activity", self)
        self.jobs = layout.series.add("adaptive.jobs", Jobs())
        self._layout = layout

    def follow(self, values: Floats, knee: Floats) -> tuple[Floats, Floats, Bools | None]:
        """The hour's highest and lowest value after these rows, and the rows in which a series is stopped."""
        stopped = None
        if self.awaited.any():
            highest = np.fmax(np.fmax.accumulate(values), self.highest)
            lowest = np.fmin(np.fmin.accumulate(values), self.lowest)
            stopped = (scaled(highest, knee) - scaled(lowest, knee) < self.awaited) & (values == values)
        return (
            np.fmax(np.fmax.reduce(values), self.highest),
            np.fmin(np.fmin.reduce(values), self.lowest),
            stopped,
        )

    def learn(self, block: Block) -> None:
        mean, count = mean_of(block.all_seen())
        self.total += mean * count
        self.count += count
        if self.awaited.any():
            knee = block.forecast.knee
            self.awaited *= ~(scaled(self.highest, knee) - scaled(self.lowest, knee) >= self.awaited)

    def end_hour(self, turn: Turn, forecast: Forecast, onset: Floats, whole: Bools, width: Floats) -> None:
        """`onset` is the hour's largest. `whole` marks the series with a full, undisturbed hour."""
        seen = turn.complete & (self.count > 0)
        mean = self.total / np.where(seen, self.count, np.nan)
        recent = np.where(np.isnan(self.recent_mean), self.last_mean, self.recent_mean)
        high, low, last, usual = scaled(
            np.array([self.highest, self.lowest, self.last_mean, recent]), forecast.knee
        )
        step = forecast.step / np.hypot(forecast.level, forecast.knee)
        rise = np.where(seen, high - np.maximum(last, usual), np.nan)
        fall = np.minimum(last, usual) - low
        burst = rise * ~(rise <= self.last_fall)  # The way back from a dip is no burst.
        self._learn_bursts(turn.ended, burst, fall, np.maximum(onset, self.last_onset))
        np.copyto(self.last_fall, fall, where=turn.turning)
        np.copyto(self.last_onset, onset, where=turn.turning)
        if (due := self.jobs.expected(turn.ended)) is not None:  # A dip that was expected is no stop.
            whole = whole & (due[FALL] == 0)
        size = np.log(np.maximum(np.maximum(high - last, last - low), np.maximum(step, 1e-9)))
        self.hours = np.minimum(self.hours + (counts := seen & (size == size)), _WEEK_HOURS)
        np.copyto(
            self.usual_log, self.usual_log + (size - self.usual_log) / np.maximum(self.hours, 1), where=counts
        )

        layout = self._layout
        awaited = EDGE_SHARE * self.jobs.overdue(turn.ended, rise) * layout.harms[FALL]
        awaited = np.maximum(
            awaited, self._calm(high - low, step, whole & seen & (self.count >= _FEWEST_SAMPLES))
        )
        awaited *= layout.known_harm.any(axis=0) | (width <= _SMALL_GROUP)
        self.awaited = np.maximum(self.awaited, awaited)

        share = HOUR_S / constants.LEVEL_MEMORY_S
        np.copyto(self.recent_mean, recent + share * (mean - recent), where=seen)
        np.copyto(self.last_mean, mean, where=turn.turning)
        for extreme in (self.highest, self.lowest):
            extreme[turn.turning] = np.nan
        self.total *= ~turn.turning
        self.count *= ~turn.turning

    def accept(self, slots: Ints) -> None:
        stopped = slots[self.awaited[slots] > 0]
        self.awaited[stopped] = self.calmest[stopped] = 0

    def _learn_bursts(self, hour: int, rise: Floats, fall: Floats, onset: Floats) -> None:
        """A burst is far larger than an hour's usual move, and sudden, which a morning's ramp is not."""
        size = np.maximum(rise, fall)
        large = (size > constants.BURST * np.exp(self.usual_log)) & (onset > EDGE_SHARE * size)
        # Failing requests are no job. Nor is lost traffic, unless it is lost at the same time each day.
        large &= (self.hours >= 2) & (self._layout.counted != EVENT_RATIO)
        if (slots := np.flatnonzero(large)).size:
            bursts = np.where(rise >= fall, rise, -fall)[slots]
            self.jobs.learn(hour, slots, bursts, (bursts < 0) & self._layout.known_harm[FALL, slots])

    def _calm(self, spread: Floats, step: Floats, judged: Bools) -> Floats:
        """The range to await from each series whose hour was too calm; 0 for the others."""
        least = self.calmest / constants.CALM
        frozen = (spread == 0) & (self.highest != 0)
        stopped = judged & (self.calm_hours >= 48) & (self.calmest > 2 * step)
        stopped &= np.where(self._layout.harms[FALL], spread < least, frozen)
        learned = judged & ~stopped
        np.copyto(
            self.calmest,
            np.minimum(self.calmest * (1 + 1 / _WEEK_HOURS), spread),
            where=learned,
        )
        self.calm_hours += learned
        return np.where(stopped, least, 0.0)
