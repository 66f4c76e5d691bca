"""A monitor's model: baseline, detector and threshold, block by block."""

import math
from functools import partial

import numpy as np

from monitord.core.arrays import Bools, Floats, Ints
from monitord.core.settings import JITTER
from monitord.core.slots import Slots
from monitord.engine.pace import Pace
from monitord.engine.settings import MonitorSettings
from monitord.model.baselines.fixed import FixedSettings
from monitord.model.departures import Departures
from monitord.model.layout import SIGNS, Layout
from monitord.model.learning import Learning
from monitord.model.limits import Limits
from monitord.model.rows import BLOCK_ROWS, DAY_S, HOUR_S, Block, Forecast, Marks, Rows, Sensitivity
from monitord.model.scored import Finding, Findings, Scored
from monitord.model.thresholds.calibration import rarity
from monitord.model.thresholds.threshold import Threshold
from monitord.model.warmup import Warmup

FINDING_SCORE = 2.0  # The least score of a group with a finding, such as a broken limit.

_FINDING_BLAME = 1e3  # This factor on the strongest other blame makes a broken limit the cause.
_WIDEST_SIGMAS = 1e6  # This is the band where no value of one series alone would alert.
_OUTAGE_S = 2 * HOUR_S  # Briefer holds are still learned by a calibration, in case they are a habit.


class _Samples(Slots):
    VERSION = 2

    block: Floats  # Of the open block.
    marks: Marks

    def __init__(self) -> None:
        super().__init__(block=np.full(BLOCK_ROWS, np.nan), marks=np.zeros(BLOCK_ROWS, np.uint8))


class _Alarms(Slots):
    VERSION = 2

    block: Bools

    def __init__(self) -> None:
        super().__init__(block=np.zeros(BLOCK_ROWS, bool))


class Scorer:
    """For each block: `open`, then `score` and `keep` for each run of rows, then `close`."""

    def __init__(self, settings: MonitorSettings, layout: Layout, live: bool) -> None:
        self._settings, self.layout = settings, layout
        self.baseline = settings.baseline.build(layout, settings.zone())
        self.detector = settings.detector.build(layout, live)
        self.limits = Limits(layout)
        self.learning = Learning(layout, self.baseline, self.detector, self.limits, settings.accept_after)
        # These are named for what they describe, so that a reload which changes the model starts them afresh.
        baseline, detector = (part.__struct_config__.tag for part in (settings.baseline, settings.detector))
        wanted = 0 if isinstance(settings.baseline, FixedSettings) else settings.warmup_samples
        self.warmup = layout.series.add(f"warmup.{baseline}", Warmup(wanted))
        name = f"threshold.{baseline}.{detector}"
        self.threshold = Threshold(settings.detector, settings.novelty, layout.groups, name)
        self._departures = layout.series.add("departures", Departures(layout))
        self._samples = layout.series.add("samples", _Samples())
        self._alarms = layout.groups.add("alarms", _Alarms())

    def open(self, time: float, fleet_groups: int, excuses: Floats | None = None) -> None:
        """Fix the parameters of the block that starts at `time`.

        Labels excuse a departure of `excuses[0] + excuses[1] × expected`, each by side and series.
        """
        layout, settings, ready = self.layout, self._settings, self.warmup.progress() >= 1
        self._provisional = self.baseline.open(time)
        self._sigma = np.where(ready, self.detector.sigma(self._provisional), np.nan)
        forecast = self._provisional._replace(sigma=self._sigma)
        noise = 0.0 if excuses is None else np.nan_to_num(excuses[0] + excuses[1] * np.abs(forecast.expected))
        vague = ready & ~layout.stated_change & np.isinf(layout.min) & np.isinf(layout.max)
        rare = rarity(settings.false_alerts_per_week / fleet_groups)
        self._factor = settings.threshold_scale * self.threshold.factors(rare, layout.any(vague[None])[0])
        self.limits.open(forecast.hour)
        self._departures.open(forecast, noise)
        self.detector.open(forecast, Sensitivity(self._factor, rare, noise, settings.novelty))

    def score(self, at: int, times: Floats, steps_s: Floats, values: Floats, muted: Bools | None) -> Scored:
        """Judge rows of the open block, from its row `at`. `muted` is by row and group."""
        layout = self.layout
        rows = self._departures.rows(
            steps_s, values, self._forecast(times), None if muted is None else muted[:, layout.group]
        )
        evidence = self.detector.score(rows)
        self._departures.advance(rows)
        self.detector.advance(evidence)
        if evidence.marks is not None:
            self._samples.marks[at : at + len(values)] = evidence.marks
        own = evidence.strangeness / np.where(layout.any(rows.known), evidence.threshold, np.nan)
        self.threshold.keep(at, own if muted is None else np.where(muted, np.nan, own))

        score, blame, threshold = own / self._factor, evidence.blame, self._factor * evidence.threshold
        if (findings := self._findings(values, evidence.stopped)) is not None:
            strongest = 1 + layout.peak(blame)[:, layout.group]
            plain = (findings == Finding.BROKEN_LIMIT) | (findings > 0) & ~(score > 1)[:, layout.group]
            blame = np.where(plain, _FINDING_BLAME * strongest, np.where(findings, strongest, blame))
            score = np.where(layout.any(findings > 0), np.fmax(score, FINDING_SCORE), score)
        return Scored(
            rows, score, blame, findings, threshold, evidence.band or partial(self._band, rows, threshold)
        )

    def keep(self, at: int, fresh: Floats, alarmed: Bools, muted: Bools | None) -> None:
        """Put the rows just scored in the open block. `fresh` lacks values repeated from a slower source."""
        if muted is not None:
            fresh = np.where(muted[:, self.layout.group], np.nan, fresh)
        self._samples.block[at : at + len(fresh)] = fresh
        self._alarms.block[at : at + len(fresh)] = alarmed

    def close(self, pace: Pace) -> None:
        """Learn the open block."""
        rows, layout, times = pace.block_rows, self.layout, np.array(pace.block_times)
        values, marks, step_s = (
            self._samples.block[:rows],
            self._samples.marks[:rows],
            pace.block_span_s / rows,
        )
        block = Block(
            times=times,
            span_s=pace.block_span_s,
            values=values,
            weight_s=layout.stride * step_s,
            forecast=self._forecast(times),
            alarmed=self._alarms.block[:rows],
            for_rows=max(math.ceil(JITTER * self._settings.for_ / step_s), 1),
        )
        self.limits.learn(block)
        block = self.learning.screen(
            self.warmup.tame(block, self._provisional), self.detector.marks(block, marks)
        )
        self.detector.learn(block)
        self.baseline.learn(block)
        self.warmup.learn(block)
        self.learning.learn(block, self.warmup.samples)
        # At first even a brief hold is kept from a calibration, since one such hour would outweigh the rest.
        outage = self.learning.held_s > _OUTAGE_S * (self.warmup.learned_s > DAY_S)
        self.threshold.learn(block, layout.any(outage[None])[0])
        values.fill(np.nan)
        marks.fill(0)

    def rows_left(self) -> Floats:
        """How many more rows each series' warm-up should take."""
        left = np.zeros(self.layout.series.size)
        if (self.warmup.progress() < 1).any():
            left = self.warmup.samples_left((self._samples.block == self._samples.block).sum(axis=0))
        return left * self.layout.stride

    def blank(self, time: float, step_s: float) -> Scored:
        """A row in which every series is missing."""
        missing = np.full((1, self.layout.series.size), np.nan)
        rows = self._departures.rows(np.array([step_s]), missing, self._forecast(np.array([time])))
        evidence = self.detector.score(rows)
        score, threshold = np.full((1, self.layout.groups.size), np.nan), self._factor * evidence.threshold
        return Scored(
            rows, score, rows.z, None, threshold, evidence.band or partial(self._band, rows, threshold)
        )

    def accept(self, slots: Ints, pace: Pace, latest: Floats) -> None:
        """Take these series' present values as normal."""
        times = np.array(pace.block_times or [pace.last_time or 0.0])
        recent = np.concatenate([self._samples.block[: len(times) - 1], latest[None]])
        self.learning.accept(slots, recent, self._forecast(times))
        self._samples.block[:, slots], self._samples.marks[:, slots] = np.nan, 0

    def _forecast(self, times: Floats) -> Forecast:
        return self.baseline.forecast(times)._replace(sigma=self._sigma)

    def _findings(self, values: Floats, stopped: Bools | None) -> Findings | None:
        broken, near = self.limits.broken(values), self.limits.near
        if broken is None and stopped is None and not near.any():
            return None
        findings = np.zeros(values.shape, np.int8)
        for finding, where in zip(
            list(Finding)[1:], (stopped, near & (values == values), broken), strict=True
        ):
            if where is not None:
                findings[where] = finding
        return findings

    def _band(self, rows: Rows, threshold: Floats, some: slice) -> Floats:
        """For a detector that says how far one series alone may go."""
        rows = rows.row(some)
        reach = np.minimum(self.detector.reach(rows, threshold), _WIDEST_SIGMAS) * rows.forecast.sigma
        expected = np.broadcast_to(rows.forecast.expected, rows.values.shape)
        return np.array([*(expected + SIGNS[:, None] * reach), expected])
