"""The default detector: each series' residual on three time scales, and the group's series together."""

from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from monitord.core.arrays import Bools, Floats, Ints
from monitord.core.settings import JITTER, Duration
from monitord.core.slots import Slots
from monitord.model import constants as c
from monitord.model.clock import HourClock, Turn
from monitord.model.detectors.adaptive.activity import Activity
from monitord.model.detectors.adaptive.band import Edges
from monitord.model.detectors.adaptive.pooled import Pooled
from monitord.model.detectors.adaptive.records import PULL, Records
from monitord.model.detectors.adaptive.thresholds import (
    DRIFT,
    LASTING,
    OFF,
    ONSET,
    Context,
    Thresholds,
    distance,
)
from monitord.model.detectors.base import Detector, DetectorSettings, Evidence
from monitord.model.layout import FALL, RISE, SIGNS, Layout
from monitord.model.rows import (
    ANOMALOUS,
    DAY_S,
    HELD,
    HOUR_S,
    SUDDEN,
    Block,
    Forecast,
    Marks,
    Rows,
    Sensitivity,
    clip,
)
from monitord.model.scale import scaled
from monitord.stats.runs import ewma, latch

_NOW, _FAST, _SLOW = range(3)  # These are the residual's moving averages.
_NOW_S = 15.0  # The first evens out fine samples, which come in such numbers that their peaks mislead.
_FINEST = 1e-15  # No smaller scaled step survives rounding.
_WIDEST_GROUP = 40  # In a wider one, a single series could never be heard.
_NEW_SCALE = 1000  # A knee that grows by this factor belongs to a constant that has begun to vary.
_RELEASE = 0.9  # A held series must come this far inside its band, so that it does not flap at the edge.
_ALLOWANCE_MEMORIES_S = np.array([DAY_S, c.WEEK_S])[:, None, None]
_LARGEST_SCORE = 1e6


class AdaptiveSettings(DetectorSettings, frozen=True, tag="adaptive"):
    epsilon: Literal["auto"] = "auto"
    evidence_memory: Duration = Duration(c.LASTING_MEMORY_S)
    spike_memory: Duration = Duration(c.PEAK_MEMORY_S)  # 0 remembers no highest spike

    def build(self, layout: Layout, live: bool) -> "Adaptive":
        return Adaptive(self, layout)

    def calibrated(self) -> bool:
        return True

    def margin(self) -> None:
        return None


class _Evidence(Slots):
    """Everything here is scaled, and relative to the baseline's present level."""

    averages: Floats  # [average]: of the residual
    anchor: Floats  # The level's own average, over about a week.
    level: Floats  # The baseline's level and knee when these were last brought in line with it.
    knee: Floats
    held: Bools  # [kind]: whether the series is in an incident, and whether that began with a jump
    anomalous: Bools  # In its latest sample.
    drifting: Bools  # In its latest block.
    size: Floats  # Of the incident.
    peaks: Floats  # [test, side]: of the open hour
    hour_s: Floats  # The time that the open hour has been seen for, and anomalous for.
    anomalous_s: Floats
    step_s: Floats
    sums: Floats  # [sum]: of the open block: squared onset residuals, steps, and how many of each

    def __init__(self) -> None:
        super().__init__(
            averages=np.zeros(3),
            level=np.nan,
            knee=np.nan,
            held=np.zeros(2, bool),
            anomalous=False,
            drifting=False,
            peaks=np.zeros((3, 2)),
            sums=np.zeros(3),
            **dict.fromkeys(("anchor", "size", "hour_s", "anomalous_s", "step_s"), 0.0),
        )


class _Allowance(Slots):
    """It widens the band toward the level from before an accepted change, so that going back is no alert."""

    size: Floats  # [for the drift test or the others, side]

    def __init__(self) -> None:
        super().__init__(size=np.zeros((2, 2)))


class _Carry(NamedTuple):
    """What some rows change."""

    averages: Floats
    held: Bools
    anomalous: Bools
    anomalous_s: Floats | float
    peaks: Floats  # [side, test]: of the onset and lasting tests
    sums: Floats
    highest: Floats
    lowest: Floats
    pooled: tuple[Floats, Floats]


class Adaptive(Detector):
    """With r the scaled residual, a series is anomalous by any of three tests, on either side:

    - onset: r has jumped away from its average over the last minutes;
    - lasting: r has stayed off, on average, for a quarter of an hour;
    - drift: the baseline's level has crept away from its own average over the last week.

    The first two hold the series: its baseline stands still, and it stays anomalous until it is back in its
    band. A group's score is the highest of its series' and of the pooled test's.
    """

    def __init__(self, settings: AdaptiveSettings, layout: Layout) -> None:
        self._layout = layout
        self._memories_s = np.array([[_NOW_S], [c.ONSET_MEMORY_S], [max(settings.evidence_memory, 1e-9)]])
        self._state = layout.series.add("adaptive.evidence", _Evidence())
        self._allowance = layout.series.add("adaptive.allowance", _Allowance())
        self._clock = layout.series.add("adaptive.clock", HourClock())
        self._thresholds = Thresholds(layout, settings.spike_memory)
        self._records = layout.series.add("adaptive.records", Records())
        self._activity = Activity(layout)
        self._pooled = Pooled(layout, settings.spike_memory or c.PEAK_MEMORY_S)

    def open(self, forecast: Forecast, sensitivity: Sensitivity) -> None:
        layout, state, ready = self._layout, self._state, forecast.sigma == forecast.sigma
        group_width = np.minimum(np.maximum(layout.total(ready[None])[0], 1), _WIDEST_GROUP)
        size, knee = np.abs(forecast.expected[0]), forecast.knee
        slack = np.fmax(distance(forecast, forecast.slack), _FINEST)
        context = Context(
            forecast, group_width[layout.group], np.hypot(size, knee), slack, sensitivity.rarity
        )
        self._sensitivity = sensitivity
        self._follow_level(forecast)
        if turn := self._clock.turn(forecast.hour):
            self._end_hour(turn, context)

        if sensitivity.novelty_s:
            limits = self._records.current(context)
        else:
            limits = self._thresholds.current(context, self._activity.jobs.expected(forecast.hour))
        # After a gap, the series may have gone anywhere that it could have gone gradually.
        limits[:DRIFT] += self._allowance.size[0] + forecast.staleness * np.minimum(limits[LASTING], 1)
        limits[DRIFT] = np.fmax(limits[DRIFT] + self._allowance.size[1], sensitivity.noise / context.per_step)
        limits = np.where(ready, np.fmin(limits * sensitivity.factor[layout.group], OFF), OFF)
        judged = layout.harms & ready
        self._limits, self._inverse = limits, judged / limits
        self._pooled_limit = self._pooled.open(forecast, group_width, sensitivity.rarity) * sensitivity.factor

        drift = -SIGNS * state.anchor
        self._drift = np.maximum.reduce(drift * self._inverse[DRIFT])
        # An unusual drift is not learned. Under a stated `min_change`, it thus adds up until it matters.
        unusual = (
            layout.stated_change & (drift > self._thresholds.usual[DRIFT]) & (self._inverse[DRIFT] > 1 / OFF)
        )
        self._drifting = (self._drift > 1) | unusual[RISE] | unusual[FALL]
        # A move back toward the anchor is a recovery, so a lasting one counts only from there.
        lasting_edge = limits[LASTING] - np.minimum(drift, 0)
        self._held_edge = np.minimum(limits[ONSET], lasting_edge)
        self._edges = Edges(
            onset=limits[ONSET],
            lasting=lasting_edge,
            drift=limits[DRIFT],
            anchor=state.anchor.copy(),
            drifting=self._drift > 1,
            joint=self._pooled.sigma * self._pooled_limit[layout.group],
            group=layout.group,
        )
        # Wild values are clipped where no test would hold them back.
        wild = np.where(judged, np.inf, c.LARGEST_RESIDUAL)
        pull = 1 + c.LASTING_PULL / np.where(layout.known_harm, 1, context.width)
        pull = limits[LASTING] * (PULL if sensitivity.novelty_s else pull)
        self._wild, self._pull = (-wild[FALL], wild[RISE]), (-pull[FALL], pull[RISE])
        sigma = self._thresholds.sigma()
        noise_clip = 2 * c.CLIP_SIGMAS * np.maximum(sigma, slack / c.NOISE_SIGMAS)
        self._noise_clip = np.where(ready & (sigma > 0), noise_clip, c.LARGEST_RESIDUAL)

    def score(self, rows: Rows) -> Evidence:
        state = self._state
        residual, counts = self._residual(rows)
        averages = self._averages(rows, residual, counts)
        before = np.concatenate([state.averages[:_SLOW, None], averages[:_SLOW, :-1]], axis=1)

        # Each statistic is the least of several measures of one move, all taken in the residual's direction.
        rising = residual >= 0
        sign = np.where(rising, 1.0, -1.0)
        size, (now, fast, slow) = np.abs(residual), sign * averages
        recent = before[_FAST] * (not self._sensitivity.novelty_s)
        onset = np.minimum(size, now) - np.maximum(sign * recent, 0)
        lasting = np.minimum(size - np.maximum(sign * state.anchor, 0), np.minimum(fast, slow))
        statistics = np.maximum(np.array([onset, lasting]), 0)
        inverse = self._inverse[:DRIFT, :, None]
        scores = statistics * np.where(rising, inverse[:, RISE], inverse[:, FALL])
        np.minimum(scores[ONSET], rows.sample_excess, out=scores[ONSET])
        score = np.maximum(scores[ONSET], np.minimum(scores[LASTING], rows.excess))

        held = None
        if not self._sensitivity.novelty_s and (state.held.any() or score.max(initial=0.0) > 1):
            held = self._hold(
                scores[ONSET], score, np.maximum(size, np.abs(fast)), averages[_FAST] >= 0, counts
            )
            edge = np.where(rising, *self._held_edge)
            score = np.maximum(score, np.minimum(size / edge, rows.excess) * held[0])
        # The level's distance from the anchor counts as far as the sample bears it out.
        borne_out = np.minimum(1 - residual / np.where(self._drift > 0, state.anchor, np.inf), 1)
        score = np.maximum(score, self._drift * borne_out * rows.known)
        anomalous, marks = (score > 1) & counts, None
        if held is not None or anomalous.any():
            marks = anomalous * ANOMALOUS | (0 if held is None else held[0] * HELD | held[1] * SUDDEN)

        mean, scored_s, z = self._pooled.statistic(rows)
        pooled = mean / self._pooled_limit
        group_score, blame = self._combine(score, pooled, z)
        values = rows.values if rows.muted is None else np.where(rows.muted, np.nan, rows.values)
        highest, lowest, stopped = self._activity.follow(values, rows.forecast.knee)
        signed = statistics * (sign * counts)
        if held is not None:  # A spike that is known to be harmful must not teach the lasting test.
            signed[LASTING] *= ~(held[1] & np.where(rising, *self._layout.known_harm))
        carry = _Carry(
            averages=averages[:, -1],
            held=state.held if held is None else held[:, -1],
            anomalous=np.where(counts[-1], anomalous[-1], state.anomalous),
            anomalous_s=0.0 if marks is None else rows.step_s @ anomalous,
            peaks=np.array([np.maximum.reduce(signed, axis=1), -np.minimum.reduce(signed, axis=1)]),
            sums=self._noise_sums(residual - before, counts if held is None else counts & ~held[0]),
            highest=highest,
            lowest=lowest,
            pooled=(mean, scored_s),
        )
        band = partial(self._edges.band, rows.forecast, recent, held, pooled)
        return Evidence(group_score * self._sensitivity.factor, blame, 1.0, carry, marks, stopped, band)

    def advance(self, evidence: Evidence) -> None:
        state, carry = self._state, evidence.carry
        state.averages, state.held, state.anomalous = (
            carry.averages.copy(),
            carry.held.copy(),
            carry.anomalous,
        )
        state.anomalous_s += carry.anomalous_s
        np.maximum(state.peaks[:DRIFT], carry.peaks.swapaxes(0, 1), out=state.peaks[:DRIFT])
        state.sums += carry.sums
        self._activity.highest, self._activity.lowest = carry.highest, carry.lowest
        self._pooled.advance(*carry.pooled)

    def marks(self, block: Block, so_far: Marks) -> Marks:
        """A weekly or monthly job is held too, or the day's profile would expect some of it tomorrow."""
        return so_far | self._activity.jobs.rare_is_due(block.forecast.hour) * (HELD | SUDDEN)

    def learn(self, block: Block) -> None:
        state, seen, row_s = self._state, block.all_seen(), block.span_s / len(block.values)
        seen_s = np.add.reduce(seen == seen) * block.weight_s
        free_s = state.sums[2] * row_s
        means = state.sums[:2] / np.maximum(state.sums[2], 1)
        means[1] *= self._layout.stride  # A slower source's value repeats until its next sample.
        self._thresholds.learn_noise(means, free_s, seen_s)
        state.sums.fill(0)
        state.hour_s += seen_s
        np.copyto(state.step_s, block.weight_s, where=seen_s > 0)
        np.maximum(state.peaks[DRIFT], -SIGNS * state.anchor * (seen_s > 0), out=state.peaks[DRIFT])
        memory_s = np.maximum(np.minimum(self._thresholds.age_s, c.WEEK_S), np.maximum(free_s, 1e-9))
        state.anchor *= 1 - free_s / memory_s * ~self._drifting
        state.drifting = self._drifting
        self._allowance.size *= np.exp(seen_s / -_ALLOWANCE_MEMORIES_S)
        state.size.fill(0)
        if novelty_s := self._sensitivity.novelty_s:
            self._records.learn(state.peaks * ~np.isnan(block.forecast.sigma), block.span_s, novelty_s)
            state.peaks.fill(0)
        else:
            self._activity.learn(block)
            self._clock.stamp(block.forecast.hour)
        self._pooled.stamp(block.forecast.hour)

    def drift(self) -> Floats | None:
        drifting, stopped = self._drift > 1, self._activity.awaited > 0
        if not (drifting | stopped).any():
            return None
        return np.where(drifting, -self._state.anchor, -1.0 * stopped)

    def hold(self, size: Floats) -> None:
        self._state.size = size.copy()

    def patience_s(self, departure: Floats) -> Floats:
        """Small steps are common where nobody has said which way is harmful, and are soon accepted."""
        size = np.minimum(np.abs(departure), c.LARGEST_RESIDUAL)
        edges = np.minimum(np.abs(departure) / np.where(departure > 0, *self._held_edge), _LARGEST_SCORE)
        return np.maximum(c.PATIENCE_S * size * size * edges, JITTER * HOUR_S)  # type: ignore[no-any-return]

    def accept(self, slots: Ints, by: Floats) -> None:
        state = self._state
        moved = np.where(by != 0, by, -state.anchor[slots] * (self._drift[slots] > 1))
        toward_former = np.minimum(-SIGNS * moved, c.LARGEST_RESIDUAL)
        self._allowance.size[..., slots] = np.maximum(self._allowance.size[..., slots], toward_former)
        state.anchor[slots] = state.averages[:, slots] = state.size[slots] = 0
        state.held[:, slots], state.level[slots] = False, np.nan
        self._thresholds.settled_s[slots] *= moved == 0
        self._activity.accept(slots)

    def _follow_level(self, forecast: Forecast) -> None:
        """The averages stay where they were when the baseline's level moves under them."""
        state, knee = self._state, forecast.knee
        moved = scaled(forecast.level, knee) - scaled(state.level, knee)
        moved[np.isnan(moved)] = 0
        state.averages -= moved
        state.anchor -= moved
        if (rescaled := np.flatnonzero(knee > _NEW_SCALE * state.knee)).size:
            state.averages[:, rescaled] = state.anchor[rescaled] = state.peaks[..., rescaled] = 0
            self._thresholds.forget(rescaled)
        state.level, state.knee = forecast.level.copy(), knee.copy()

    def _end_hour(self, turn: Turn, context: Context) -> None:
        """An hour teaches nothing if it begins or ends in an incident, or spent half of its time in one."""
        state, peaks = self._state, self._state.peaks
        calm = turn.complete & ~state.anomalous & (state.anomalous_s <= HOUR_S / 2)
        hours = np.maximum(state.step_s / HOUR_S, 1) * (calm & (state.hour_s >= HOUR_S / 4))
        whole = (state.anomalous_s == 0) & (state.hour_s >= 0.75 * HOUR_S)
        onset = np.maximum(peaks[ONSET, RISE], peaks[ONSET, FALL])
        self._activity.end_hour(turn, context.forecast, onset, whole, context.width)
        self._thresholds.learn_peaks(context, turn.ended, peaks.copy(), hours, state.drifting)
        for sums in (peaks, state.hour_s, state.anomalous_s):
            sums *= ~turn.turning
        state.anomalous_s += HOUR_S * (state.anomalous & turn.turning)

    def _residual(self, rows: Rows) -> tuple[Floats, Bools]:
        """The scaled residual, which is 0 where there is none, and where it counts as evidence."""
        forecast = rows.forecast
        residual = scaled(rows.values, forecast.knee) - forecast.scaled
        counts = residual == residual
        if (forecast.step == 0).any():  # The first sample that leaves a constant may be a blip.
            counts &= ~((forecast.step == 0) & (np.abs(rows.z) > 1) & (rows.excess == 0))
        if not counts.all():
            residual[~counts] = 0
        return clip(residual, *self._wild), counts if rows.muted is None else counts & ~rows.muted

    def _averages(self, rows: Rows, residual: Floats, counts: Bools) -> Floats:
        """[average, row, series]. The slow one takes little from one sample, so only what lasts moves it."""
        decay = (rows.step_s / self._memories_s)[..., None]
        # The first remembers two samples at most, and the last at least two.
        decay[_NOW], decay[_SLOW] = np.maximum(decay[_NOW], 0.5), np.minimum(decay[_SLOW], 0.5)
        if not counts.all():
            decay = decay * np.array([rows.values == rows.values, counts, counts])
        return ewma(self._state.averages, np.array([residual, residual, clip(residual, *self._pull)]), decay)

    def _hold(self, onset: Floats, score: Floats, distance: Floats, above: Bools, counts: Bools) -> Bools:
        """[kind, row, series]: the incident lasts until the series and its fast average are back.

        The level may be stale after a long one, so shrinking to a small part of its size also counts as back.
        """
        state = self._state
        shrunk = np.minimum(self._limits[LASTING], c.RECOVERED * state.size)
        back = np.maximum(_RELEASE * self._held_edge, shrunk)
        resets = counts & (score <= 1) & (distance < np.where(above, *back))
        sets = counts & (score > 1), counts & (onset > 1)
        return np.array([latch(start, kind, resets) for start, kind in zip(state.held, sets, strict=True)])

    def _combine(self, score: Floats, pooled: Floats, z: Floats) -> tuple[Floats, Floats]:
        """Each group's score, and each series' blame. In an anomalous row, only causes have any."""
        group = self._layout.group
        group_score = np.minimum(np.maximum(self._layout.peak(score), pooled), _LARGEST_SCORE)
        if group_score.max(initial=0.0) <= 1:
            return group_score, z
        joint = (pooled > 1)[:, group] & (z > self._pooled_limit[group])
        return group_score, np.where((score > 1) | joint, z + score, z * (group_score <= 1)[:, group])

    def _noise_sums(self, changes: Floats, free: Bools) -> Floats:
        """From the residual less its latest average and less its fast average, outside incidents."""
        sizes = np.minimum(np.abs(changes), self._noise_clip) * free
        sizes[_FAST] *= sizes[_FAST]
        return np.array([*np.add.reduce(sizes, axis=1)[::-1], np.add.reduce(free, dtype=np.float64)])
