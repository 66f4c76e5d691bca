"""The default baseline: a moving level, plus the day's and the week's profile."""

from datetime import tzinfo

import numpy as np

from monitord.core.arrays import Floats, Ints
from monitord.core.settings import Duration
from monitord.core.slots import Slots
from monitord.model import constants
from monitord.model.baselines.base import Baseline, BaselineSettings
from monitord.model.baselines.day import KNOTS, DayProfile, phases
from monitord.model.baselines.week import HOURS, WeekProfile
from monitord.model.clock import HourClock, Turn
from monitord.model.layout import Layout
from monitord.model.rows import HOUR_S, SUDDEN, Block, Forecast, clip, in_any_row, mean_of
from monitord.model.scale import scaled, unscaled
from monitord.stats.welford import Average, Welford


class SeasonalSettings(BaselineSettings, frozen=True, tag="seasonal"):
    memory: Duration = Duration(constants.WEEK_S)  # of the variance
    level_memory: Duration = Duration(constants.LEVEL_MEMORY_S)

    def __post_init__(self) -> None:
        if not (self.memory and self.level_memory):
            raise ValueError("a memory must be longer than 0")

    def build(self, layout: Layout, zone: tzinfo) -> "Seasonal":
        return Seasonal(self, layout, zone)


class _Level(Slots):
    level: Floats  # Scaled, like the origin and the knots.
    weight_s: Floats
    origin: Floats  # The profiles are kept as offsets from it, so that small floats will do.
    knots: Floats  # The season in the open hour.
    seen_until: Floats
    step_s: Floats

    def __init__(self) -> None:
        super().__init__(
            level=np.nan, weight_s=0.0, origin=np.nan, knots=np.zeros(KNOTS), seen_until=np.inf, step_s=0.0
        )


class Seasonal(Baseline):
    """μ(t) = unscaled(level + season(t)), and σ² = v + (c S)².

    The level is a moving average of what the season leaves over, v is the mean squared residual, and S is
    the series' standard deviation by Welford's method. Since the sum is on the scale of
    `monitord.model.scale`, the season multiplies a series that is far above its knee.
    """

    def __init__(self, settings: SeasonalSettings, layout: Layout, zone: tzinfo) -> None:
        super().__init__(layout, zone)
        self._settings = settings
        add = layout.series.add
        self._state = add("seasonal.level", _Level())
        self._clock = add("seasonal.clock", HourClock())
        self._day = add("seasonal.day", DayProfile())
        self._week = add("seasonal.week", WeekProfile())
        self._variance = add("seasonal.variance", Average())
        self._overall = add("seasonal.overall", Welford())

    def forecast(self, times: Floats) -> Forecast:
        expected = self._scaled(times)
        return self._opening._replace(expected=unscaled(expected, self._opening.knee), scaled=expected)

    def learn(self, block: Block) -> None:
        state, forecast, seen = self._state, block.forecast, block.all_seen()
        moved, old_knees = self.scale.learn(block)
        if moved.size:
            self._rescale(moved, old_knees, block.values[:, moved])
            expected = self._scaled(block.times)
            forecast = forecast._replace(expected=unscaled(expected, self.scale.knee), scaled=expected)
        # Residuals are clipped, so that a wild sample moves nothing far.
        reach = constants.LARGEST_RESIDUAL
        residuals = clip(scaled(seen, self.scale.knee) - forecast.scaled, -reach, reach)
        values, sudden = residuals + (forecast.scaled - state.origin), np.zeros(seen.shape[1], bool)
        day_values = values - self._week.offsets[forecast.hour % HOURS]
        if block.marks is not None:
            jumped = (block.marks & SUDDEN) > 0
            day_values[jumped], sudden = np.nan, in_any_row(jumped)
            residuals[np.isnan(block.values)] = np.nan
        self._day.learn(block.times, day_values)
        self._week.learn(values, sudden)
        self._clock.stamp(forecast.hour)

        mean, count = mean_of(residuals)
        weight_s, present = count * block.weight_s, ~np.isnan(np.fmax.reduce(seen))
        memory_s = np.maximum(self._settings.level_memory, 2 * block.weight_s)
        kept = np.exp(-weight_s / memory_s) * (1 - forecast.staleness * present)
        state.weight_s = state.weight_s * kept + weight_s
        state.level = state.level + mean * weight_s / np.where(count > 0, state.weight_s, 1)
        np.copyto(state.seen_until, block.times[-1], where=present)
        np.copyto(state.step_s, block.weight_s, where=present)
        self._learn_variance(block, forecast.expected, weight_s)

    def shift(self, slots: Ints, by: Floats, variance: Floats, sudden: Floats) -> None:
        self._state.level[slots] += by
        self._variance.mean[slots] = np.maximum(self._variance.mean[slots], variance)
        self._day.shift(slots, sudden)

    def _open(self, hour: int, time: float) -> Forecast:
        state, scale, overall = self._state, self.scale, self._overall
        if turn := self._clock.turn(hour):
            self._turn(turn, hour)
        middle = (state.level + state.knots[KNOTS // 2])[None]
        expected = unscaled(middle, scale.knee)
        # After a gap the level is as unknown as the series' whole spread, until a block has been seen.
        gap_s = np.maximum(time - state.seen_until - 2 * state.step_s, 0)
        staleness = -np.expm1(gap_s / -self._settings.level_memory)
        variance = self._variance.mean + (constants.SPREAD_SHARE**2 + staleness) * overall.variance
        return Forecast(
            expected=expected,
            scaled=middle,
            level=unscaled(state.level, scale.knee),
            sigma=scale.floored(variance, expected[0]),
            step=scale.step,
            slack=scale.slack(expected[0]),
            knee=scale.knee,
            hour=hour,
            staleness=staleness,
            swing=self._day.swing,
            blur=self._week.blur,
            weekly_low=state.origin + self._week.low,
        )

    def _scaled(self, times: Floats) -> Floats:
        weights = np.maximum(1 - np.abs(phases(times)[:, None] - np.arange(KNOTS)), 0)
        return self._state.level + weights @ self._state.knots  # type: ignore[no-any-return]

    def _turn(self, turn: Turn, hour: int) -> None:
        state, adjacent = self._state, hour == turn.ended + 1
        mean, disturbed = self._week.end_hour(turn, self._day.trend)
        hours = np.maximum(state.step_s / HOUR_S, 1) * (mean == mean)
        self._day.end_hour(turn, adjacent, np.where(disturbed, np.nan, mean), hours)
        knots = self._day.begin_hour(hour, self._week.begin_hour(hour, adjacent), turn.turning)
        if adjacent:  # The forecast goes on from where it was, whatever has been learned since.
            np.copyto(knots[0], state.knots[-1], where=turn.complete)
        np.copyto(state.knots, knots, where=turn.turning)

    def _learn_variance(self, block: Block, expected: Floats, weight_s: Floats) -> None:
        overall, memory_s = self._overall, self._settings.memory
        reach = constants.CLIP_SIGMAS * np.maximum(block.forecast.sigma, self.scale.slack(expected[-1]))
        reach[np.isnan(reach)] = np.inf  # The warm-up has clipped these.
        residuals = clip(block.values - expected, -reach, reach)
        self._variance.update(mean_of(residuals * residuals)[0], weight_s, memory_s)
        np.copyto(overall.mean, expected[-1], where=(overall.weight == 0) & (weight_s > 0))
        deviations = residuals + (expected - overall.mean)
        shift, _ = mean_of(deviations)
        overall.weight = np.maximum(np.minimum(overall.weight, memory_s - weight_s), 0)
        overall.merge(weight_s, shift, mean_of(np.square(deviations - shift))[0])

    def _rescale(self, slots: Ints, old_knees: Floats, values: Floats) -> None:
        """Express what these series have learned on their new scale. New ones start at their mean."""
        state, day, week, knees = self._state, self._day, self._week, self.scale.knee[slots]
        old_origin = state.origin[slots]

        def convert(old: Floats) -> Floats:
            return scaled(unscaled(old, old_knees), knees)

        first, _ = mean_of(scaled(values, knees))
        level = np.where(np.isnan(old_knees), first, convert(state.level[slots]))
        state.knots[:, slots] = np.nan_to_num(convert(state.level[slots] + state.knots[:, slots]) - level)
        state.level[slots] = state.origin[slots] = level
        for table in (day.table, week.means):
            table[:, slots] = convert(table[:, slots] + old_origin) - level
        week.low[slots] = convert(week.low[slots] + old_origin) - level
        for total, count in ((day.total, day.count), (week.total, week.count)):
            means = convert(total[..., slots] / np.maximum(count[..., slots], 1) + old_origin) - level
            total[..., slots] = np.nan_to_num(means) * count[..., slots]
        day.shift(slots, np.zeros(len(slots)))
