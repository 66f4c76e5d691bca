"""The default baseline: a moving level, on top of whichever season predicts best."""

import math
from datetime import datetime, tzinfo

import numpy as np

from monitord.core.arrays import Floats, Ints
from monitord.core.settings import Duration
from monitord.core.slots import Slots
from monitord.model.baselines.base import BaselineSettings
from monitord.model.baselines.daily import QUARTERS, DailyProfile
from monitord.model.baselines.leak import Leak
from monitord.model.baselines.precedent import Precedent
from monitord.model.baselines.resolution import Resolution
from monitord.model.rows import BLOCK_S, PRECEDENT_Z, Block, Forecast, Layout, mean_of
from monitord.stats.welford import Average, Welford

_LEVEL_SAMPLES = 1.6  # the least memory of the level, for coarse data
_CHOICE_MEMORY_S = 2 * 86400
_MEAN_CLIP = 8.0  # σ
_VARIANCE_CLIP = 5.0
_RANGE_SHARE = 0.16  # no series is trusted to within less of its whole spread
_SEASON_SHARE = 0.12  # of the season's present size: a busy hour is a noisier one
_LEVEL_SHARE = 0.13  # of the level's distance from home: an unusual day is a less predictable one
_PROVEN_ERRORS = 5.0  # the most that σ is, in recent errors of a block's mean
_PROVEN_GAIN = 10.0  # in variance, of even that much over having no season
_FINE_STEP_S = 1800


class SeasonalSettings(BaselineSettings, frozen=True, tag="seasonal"):
    memory: Duration = Duration(21 * 86400)  # of the variance
    level_memory: Duration = Duration(6 * 3600)

    def __post_init__(self) -> None:
        if not (self.memory and self.level_memory):
            raise ValueError("a memory must be longer than 0")

    def build(self, layout: Layout, zone: tzinfo) -> "Seasonal":
        return Seasonal(self, layout, zone)


class _Origin(Slots):
    value: Floats  # all else is kept as an offset from it, so that small floats will do
    seen_until: Floats
    step_s: Floats

    def __init__(self) -> None:
        super().__init__(value=np.nan, seen_until=0.0, step_s=1.0)


class Seasonal:
    """Three forecasts run side by side: level alone, level + day, and level + day + weekday.

    Each has its own level, the moving average of what its season leaves over. A series uses the one whose
    recent squared error is least. docs/model.md has the formulas.
    """

    def __init__(self, settings: SeasonalSettings, layout: Layout, zone: tzinfo) -> None:
        self._settings, self._zone = settings, zone
        add = layout.series.add
        self._origin = add("seasonal.origin", _Origin())
        self._overall = add("seasonal.overall", Welford())
        self._levels = add("seasonal.levels", Average(3))
        self._errors = add("seasonal.errors", Average(3))
        self._variance = add("seasonal.variance", Average())
        self._daily = add("seasonal.daily", DailyProfile())
        self._precedent = add("seasonal.precedent", Precedent())
        self._leak = add("seasonal.leak", Leak(layout))
        self._resolution = add("resolution", Resolution(layout))

    def forecast(self, time: float) -> Forecast:
        offset = datetime.fromtimestamp(time, self._zone).utcoffset()
        self._quarter = quarter = int((time + (offset.total_seconds() if offset else 0)) // BLOCK_S)
        origin, overall, levels = self._origin, self._overall, self._levels.mean
        if self._daily.turn(quarter, origin.step_s):
            self._precedent.turn(quarter, origin.step_s < _FINE_STEP_S)
            self._leak.turn(quarter, self._variance.mean, self._resolution.step)

        day = self._daily.table[quarter % QUARTERS]
        self._seasons = seasons = np.zeros_like(levels)
        seasons[1] = np.where(day == day, day, levels[0] - levels[1])
        seasons[2] = seasons[1] + self._precedent.weekly
        self._chosen = chosen = self._errors.mean.argmin(axis=0), np.arange(len(day))
        expected = seasons[chosen] + levels[chosen]
        home = np.where((chosen[0] > 0) & (day == day), seasons[chosen], overall.mean)

        variance = self._variance.mean + _RANGE_SHARE**2 * overall.variance
        variance += np.square(_SEASON_SHARE * (home - overall.mean))
        # A season that has proved itself outweighs those allowances, and the errors from before it was known.
        proven = _PROVEN_ERRORS**2 * self._errors.mean[chosen]
        np.minimum(variance, proven, out=variance, where=self._errors.mean[0] > _PROVEN_GAIN * proven)
        variance += np.square(_LEVEL_SHARE * (expected - home))
        # After a gap the level is as unknown as the series' whole spread, until a block has been seen.
        gap_s = np.maximum(time - origin.seen_until - 2 * origin.step_s, 0)
        self._fresh = np.exp(gap_s / -self._settings.level_memory)
        variance += overall.variance * (1 - self._fresh)

        forecast = self._resolution.floored(origin.value + expected - self._leak.rise, variance)
        high, low = self._precedent.reached
        beyond = np.array([np.fmax(high, home) - expected, np.fmax(low, -home) + expected])
        return forecast._replace(sides=np.maximum(beyond / PRECEDENT_Z, forecast.sigma))

    def learn(self, block: Block) -> None:
        origin, seen = self._origin, block.all_seen()
        expected = block.forecast.expected
        if (unset := origin.value != origin.value).any():
            np.copyto(origin.value, np.fmax.reduce(seen, axis=0), where=unset)
            expected = np.where(unset, origin.value, expected)
        base, residuals = np.where(expected == expected, expected - origin.value, 0), seen - expected
        mean, count = mean_of(residuals)
        self._precedent.learn(self._quarter // 4, np.where(count > 0, base + mean, np.nan))
        self._leak.learn(base + mean, count)
        np.copyto(origin.seen_until, block.time + block.span_s, where=count > 0)
        np.copyto(origin.step_s, block.weight_s, where=count > 0)

        residuals = residuals if seen is block.values else block.values - expected
        self._learn_residuals(block, residuals - self._leak.rise, base + self._leak.rise)
        self._resolution.learn(block)

    def _learn_residuals(self, block: Block, residuals: Floats, base: Floats) -> None:
        """Clipped, so that one wild sample moves nothing far."""
        forecast, settings = block.forecast, self._settings
        free = self._resolution.unscaled(block, self._variance.mean)
        sides = forecast.sided()
        above, below = np.where(free, np.inf, _MEAN_CLIP * sides)
        clipped = np.minimum(np.maximum(residuals, -below), above)
        mean, count = mean_of(clipped)
        present = clipped == clipped
        divisor = np.maximum(count, 1)
        spread = np.square(clipped - mean).sum(axis=0, where=present) / divisor
        ceiling = np.where(free, np.inf, np.square(_VARIANCE_CLIP * forecast.sigma))
        square = np.minimum(np.square(residuals), ceiling).sum(axis=0, where=present) / divisor
        # By precision: a backup that has a precedent moves neither the level nor the variance of other hours.
        precision = np.square(forecast.sigma / np.where(mean > 0, *sides))
        weight_s = count * block.weight_s
        precise_s = weight_s * np.where(free, 1, precision)
        mean += base

        kept = np.exp(weight_s / -settings.memory)
        self._daily.learn(mean, count)
        first = self._overall.weight == 0
        self._overall.weight *= kept
        self._overall.merge(weight_s, mean - self._overall.mean, spread)
        self._variance.update(np.where(first, spread, square), precise_s, kept)
        left = mean - self._seasons
        choice_kept = math.exp(-block.span_s / _CHOICE_MEMORY_S)
        self._errors.update(np.square(left - self._levels.mean), weight_s * ~first, choice_kept)
        level_memory_s = np.maximum(settings.level_memory, _LEVEL_SAMPLES * block.weight_s)
        fresh = np.where(count > 0, self._fresh, 1)
        self._levels.update(left, precise_s, np.exp(-weight_s / level_memory_s) * fresh)

    def level(self) -> Floats:
        return self._origin.value + self._levels.mean[self._chosen] - self._leak.rise  # type: ignore[no-any-return]

    def shift(self, slots: Ints, by: Floats, variance: Floats) -> None:
        by = by - self._leak.rise[slots]
        self._origin.value[slots] += by
        self._variance.mean[slots] = np.maximum(self._variance.mean[slots], variance)
        self._precedent.rebase(slots, by)
        self._leak.restart(slots)
