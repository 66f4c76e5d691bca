"""Each series' thresholds, for each test and side, from its own noise and its own usual peaks."""

from typing import NamedTuple

import numpy as np

from monitord.core.arrays import Bools, Floats, Ints
from monitord.core.slots import Slots
from monitord.model import constants as c
from monitord.model.detectors.adaptive.jobs import EDGE_SHARE
from monitord.model.detectors.adaptive.peaks import DailyPeaks, HourlyPeaks, TimeOfDayPeaks
from monitord.model.layout import FALL, RISE, Layout
from monitord.model.rows import DAY_S, HOUR_S, Forecast
from monitord.model.scale import scaled
from monitord.stats.welford import Average

ONSET, LASTING, DRIFT = range(3)
OFF = 1e6  # This scaled threshold is never met.

_FIRST_HOURS = 3  # They are learned unclipped, since there is no threshold to speak of yet.
_RECORD_CLIP = 100.0  # In thresholds: one spike must not blind the onset test for months.
_GLITCH = 12.0  # A scaled jump of this size, a hundred thousandfold, is a sentinel value and no spike.
_HABIT_HOURS = 48.0
_SPREADS = np.array([c.ONSET_SPREADS, c.LASTING_SPREADS, c.LASTING_SPREADS])[:, None, None]
_SWINGS = np.array([c.LASTING_SWINGS, c.DRIFT_SWINGS])[:, None, None]
_TINY = 1e-150


def stretch(onsets: Floats | tuple[Floats, Floats]) -> Floats:
    """Undo some of the scale's compression of rises, `[side, series]`: spikes are learned on a wider one."""
    rises = np.expm1(np.minimum(c.STRETCH * onsets[RISE], 30)) / c.STRETCH
    return np.array([rises, onsets[FALL]])


def unstretch(onsets: Floats) -> Floats:
    return np.array([np.log1p(c.STRETCH * onsets[RISE]) / c.STRETCH, onsets[FALL]])


def distance(forecast: Forecast, amount: Floats) -> Floats:
    """The scaled size of a rise by this much from the expected value."""
    size = np.abs(forecast.expected[0])
    return scaled(size + amount, forecast.knee) - scaled(size, forecast.knee)


class Context(NamedTuple):
    """What thresholds depend on besides the series' past."""

    forecast: Forecast
    width: Floats  # [series]: how many series its group has
    per_step: Floats  # The real size of a small scaled step of 1, near the expected value.
    slack: Floats  # The forecast's, scaled.
    rarity: float


class Thresholds(Slots):
    """All are on the series' scale. docs/model.md has the formulas."""

    age_s: Floats  # The time that the series has been scored for.
    settled_s: Floats  # The same, since its last accepted change.
    record: Floats  # [side]: the highest onset, stretched, which fades
    spikes: Floats  # [side]: the hours of the last two days or so with an unusual onset
    usual: Floats  # [test, side]: the thresholds that noise and peaks alone would give
    alerting: Floats  # [side]: the onset's threshold in force, stretched
    allowed: Floats  # [side]: the onset's, stretched, with the allowances for what recurs

    def __init__(self, layout: Layout, memory_s: float) -> None:
        sides = dict.fromkeys(("record", "spikes", "allowed", "alerting"), np.zeros(2))
        super().__init__(age_s=0.0, settled_s=0.0, usual=np.zeros((3, 2)), **sides)
        add = layout.series.add
        add("adaptive.thresholds", self)
        self._noise = add("adaptive.noise", Average(2))
        self._hourly = add("adaptive.hourly_peaks", HourlyPeaks(2))
        self._time_of_day = add("adaptive.time_of_day_peaks", TimeOfDayPeaks(2))
        self._daily = add("adaptive.daily_peaks", DailyPeaks(3))
        self._layout, self._memory_s = layout, memory_s or c.PEAK_MEMORY_S
        self._remembers = bool(memory_s)

    def sigma(self) -> Floats:
        """The root mean square of the onset residual."""
        return np.sqrt(self._noise.mean[0])  # type: ignore[no-any-return]

    def anchor_lag(self) -> Floats:
        """How far the anchor lags behind steady growth at this age, as a share of how far it will.

        Drifts are learned in units of it, so that growth which has always been there is no news.
        """
        weeks = np.maximum(self.age_s, DAY_S) / c.WEEK_S
        return np.where(weeks < 1, weeks / 2, 1 - np.exp(1 - weeks) / 2)

    def learn_noise(self, means: Floats, weight_s: Floats, seen_s: Floats) -> None:
        """`means` are of the squared onset residual, and of the step from one sample to the next."""
        self._noise.update(means, weight_s, self._memory_s)
        self.age_s += seen_s
        self.settled_s += seen_s

    def learn_peaks(self, context: Context, hour: int, peaks: Floats, hours: Floats, drifting: Bools) -> None:
        """An hour's `peaks[test, side]`. `hours` is what it counts for, or 0 if it held an incident.

        Peaks are clipped near the threshold, so that incidents move it little.
        """
        taught, daily, usual = hours > 0, self._daily, np.maximum(self.usual, context.slack)
        peaks[ONSET] *= peaks[ONSET] < _GLITCH
        onset = peaks[ONSET] = stretch(peaks[ONSET])
        ceiling, first = c.PEAK_CLIP * usual, 24 * daily.days + daily.hours < _FIRST_HOURS
        ceiling[ONSET] = usual[ONSET] * np.where(
            self._layout.known_harm, c.PEAK_CLIP, c.ONSET_CLIP * context.width
        )
        first[LASTING:] = daily.days[LASTING:] == 0
        clipped = np.where(first, peaks, np.minimum(peaks, ceiling))

        # An onset that alerted in a direction of known harm was a fault, and no part of the usual hours.
        fault = self._layout.known_harm & (onset > np.maximum(self.alerting, usual[ONSET]))
        clipped[ONSET] = np.where(fault, self._hourly.mean, clipped[ONSET])
        self._hourly.learn(clipped[ONSET], taught, self._memory_s / HOUR_S / np.maximum(hours, 1))
        days = np.minimum(daily.days[ONSET] + 1, c.WEEK_S / DAY_S)
        self._time_of_day.learn(
            hour, np.minimum(onset, np.maximum(self.allowed, usual[ONSET])), taught / days
        )
        self.record *= np.maximum(1 - hours * (HOUR_S / self._memory_s), 0)
        np.maximum(self.record, np.minimum(onset, _RECORD_CLIP * usual[ONSET]) * taught, out=self.record)
        self.spikes = self.spikes * np.exp(hours / -_HABIT_HOURS) + (onset > usual[ONSET]) * (
            taught & ~first[ONSET]
        )

        # The slower tests learn only once there is a day's profile.
        later, step = hours * (self.age_s >= DAY_S), c.QUIET_LASTING * self._noise.mean[1]
        least = np.array([c.QUIET_ONSET * self.sigma(), step, step]) + _TINY
        hours = np.array([hours, later, later * ~drifting])
        clipped[DRIFT] /= self.anchor_lag()
        daily.learn(clipped, hours[:, None], least[:, None], self._memory_s / DAY_S)

    def forget(self, slots: Ints) -> None:
        for part in (self, self._noise, self._hourly, self._time_of_day, self._daily):
            part.clear(slots)

    def current(self, context: Context, jobs: Floats | None) -> Floats:
        """[test, side, series]. `jobs[side]` is how far recurring work is expected to move each series."""
        forecast, layout, fleet = context.forecast, self._layout, context.rarity**0.5
        # A wide group has to be stingier with each series whose harmful direction is unknown.
        unknown = ~layout.known_harm
        crowd = np.log(context.width) * unknown
        self.usual = usual = self._daily.usual(_SPREADS + c.SPREADS_PER_WIDTH * crowd)
        hourly = c.HOURLY_MEANS * self._hourly.mean + c.HOURLY_DEVIATIONS * self._hourly.deviation
        least, noise = c.NOISE_SIGMAS * self.sigma(), c.NOISE_SIGMAS * self._noise.mean[1]
        usual[ONSET] = np.maximum(np.maximum(stretch((least, least)), hourly), c.DAILY_SHARE * usual[ONSET])
        usual[LASTING] *= np.where(unknown, c.UNKNOWN_HARM, 1)
        usual[DRIFT] *= np.where(layout.harms[RISE] & layout.harms[FALL], c.UNKNOWN_HARM, 1)
        usual[DRIFT] *= self.anchor_lag()
        np.maximum(usual[LASTING:], noise, out=usual[LASTING:])
        usual *= fleet

        thresholds = usual.copy()
        thresholds[ONSET] = self._onset(context, crowd, unknown)
        np.fmin(usual[LASTING, FALL], fleet * self._plain_fall(context, noise), out=thresholds[LASTING, FALL])
        slower = np.maximum(thresholds[LASTING:], _SWINGS * forecast.swing)
        thresholds[LASTING:] = np.where(self._daily.days[LASTING:] > 0, slower, OFF)
        # A share that may fill up is allowed to creep, since its limit is forecast.
        thresholds[DRIFT][np.isfinite(layout.ceiling) & np.isfinite([layout.max, layout.min])] = OFF
        np.maximum(thresholds[:DRIFT], forecast.blur, out=thresholds[:DRIFT])
        if jobs is not None:
            # A forecast is never in step with a burst, so its edges leave a residual on the other side too.
            jobs = c.JOB_MARGIN * jobs
            thresholds[ONSET] = np.maximum(thresholds[ONSET], np.maximum(jobs[RISE], jobs[FALL]))
            np.maximum(
                thresholds[LASTING:], np.maximum(jobs, EDGE_SHARE * jobs[::-1]), out=thresholds[LASTING:]
            )
        np.maximum(thresholds, context.slack, out=thresholds)
        self.alerting = stretch(thresholds[ONSET])
        return thresholds

    def _onset(self, context: Context, crowd: Floats, unknown: Bools) -> Floats:
        forecast, usual, stated = context.forecast, self.usual[ONSET], self._layout.stated_change
        time_of_day = self._time_of_day.around(forecast.hour) * (
            c.TIME_OF_DAY_MEANS * (self._daily.days[ONSET] > 1)
        )
        # A spike that is small beside a remembered one is no news. Nor is any, once spikes are a habit.
        share = (c.RECORD_SHARE + c.RECORD_SHARE_PER_WIDTH * crowd) * unknown
        share = (
            np.maximum(share, c.JOB_MARGIN * ((self.spikes > c.HABIT) & ~self._layout.failures()))
            * self._remembers
        )
        self.allowed = np.maximum(np.maximum(usual, time_of_day), share * self.record)
        # Until there are peaks to go by, it is cautious. A stated `min_change` does most of that already.
        hours = self.settled_s / HOUR_S
        cautious = usual * (1 + c.EARLY_CAUTION * ~stated / np.sqrt(1 + hours))
        sigmas = np.where(stated, c.ONSET_EVENTS, c.EARLY_SIGMAS) / np.sqrt(1 + hours / c.EARLY_HOURS)
        floor = distance(forecast, np.maximum(sigmas * forecast.sigma, c.ONSET_EVENTS * forecast.step))
        return np.fmax(unstretch(np.maximum(self.allowed, cautious)), floor)

    def _plain_fall(self, context: Context, noise: Floats) -> Floats:
        """The fall that counts however erratic the series is: well below all of the last week at this hour.

        Multiples of a spread soon reach below zero, where no outage can. NaN means that there is none.
        """
        expected = context.forecast.scaled[0]
        low = np.sinh(np.minimum(context.forecast.weekly_low, expected))
        peaks = c.PLAIN_FALL_PEAKS * context.width**0.2
        habit = np.maximum(peaks * np.exp(self._daily.mean[LASTING, FALL]), noise)
        fall = np.maximum(expected - np.arcsinh(c.PLAIN_FALL * low), habit)
        return np.where((low > 0) & (self._daily.days[LASTING, 0] >= 3), fall, np.nan)
