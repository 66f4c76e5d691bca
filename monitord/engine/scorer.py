"""A monitor's model: baseline, detector and threshold, block by block."""

import math
from typing import NamedTuple

import numpy as np

from monitord.core.arrays import Bools, Floats, Ints
from monitord.core.slots import Slots
from monitord.engine.pace import Pace
from monitord.engine.policy import Policy
from monitord.engine.settings import MonitorSettings
from monitord.engine.threshold import Threshold
from monitord.engine.warmup import Warmup
from monitord.model.baselines.fixed import FixedSettings
from monitord.model.rows import BLOCK_ROWS, Block, Layout, Rows

BROKEN_SCORE = 2.0  # the least score of a group with a broken limit
_LARGEST_Z = 1e9
_UNSCALED_Z = 200.0
_BROKEN_BLAME = 1e3  # times the strongest other blame, so that a broken limit is the cause


class Scored(NamedTuple):
    rows: Rows
    score: Floats  # [row, group]
    blame: Floats  # [row, series]
    broken: Bools  # [row, series]: beyond a limit, or at a standstill
    threshold: Floats  # [group]

    def through(self, row: int) -> "Scored":
        """Only one of its rows."""
        one = slice(row, row + 1)
        step_s, values, known, z, matters, forecast, thresholds = self.rows
        rows = Rows(step_s[one], values[one], known[one], z[one], matters[one], forecast, thresholds)
        return Scored(rows, self.score[one], self.blame[one], self.broken[one], self.threshold)


class _Samples(Slots):
    block: Floats  # of the open block
    last_z: Floats

    def __init__(self) -> None:
        super().__init__(block=np.full(BLOCK_ROWS, np.nan), last_z=0.0)


class _Alarms(Slots):
    block: Bools

    def __init__(self) -> None:
        super().__init__(block=np.zeros(BLOCK_ROWS, bool))


class Scorer:
    """`open`, then `score` and `keep` for each run of rows, then `close`."""

    def __init__(self, settings: MonitorSettings, layout: Layout, live: bool) -> None:
        self._for_s = settings.for_
        self._prefitted = isinstance(settings.baseline, FixedSettings)
        self.layout = layout
        self.baseline = settings.baseline.build(layout, settings.zone())
        self.detector = settings.detector.build(layout, live)
        self.policy = Policy(layout, self.baseline, self.detector, settings)
        # Named for what they describe, so that a reload which changes the model starts them afresh.
        baseline, detector = (part.__struct_config__.tag for part in (settings.baseline, settings.detector))
        self.warmup = layout.series.add(
            f"warmup.{baseline}", Warmup(0 if self._prefitted else settings.warmup_samples)
        )
        self.threshold = Threshold(settings, layout.groups, f"threshold.{baseline}.{detector}")
        self._samples = layout.series.add("samples", _Samples())
        self._alarms = layout.groups.add("alarms", _Alarms())
        self.tolerance = 1.0

    def open(self, time: float, fleet_groups: int) -> None:
        """Fix the parameters of the block that starts at `time`."""
        self._provisional = forecast = self.baseline.forecast(time)
        unready = np.where(self.warmup.progress() >= 1, 0.0, np.nan)
        sides = None if forecast.sides is None else forecast.sides + unready
        self.forecast = forecast._replace(sigma=forecast.sigma + unready, sides=sides)
        self._rise_beyond = np.where(self.layout.rise_harms, forecast.slack, np.inf)
        self._fall_beyond = np.where(self.layout.fall_harms, -forecast.slack, -np.inf)
        self._unscaled = np.flatnonzero((forecast.slack + unready == 0) & (not self._prefitted))
        layout = self.layout
        unknown = (layout.min_change + unready == 0) & np.isinf(layout.min) & np.isinf(layout.max)
        self._factors = self.threshold.factors(fleet_groups, self.tolerance, layout.any(unknown[None])[0])

    def score(self, steps_s: Floats, values: Floats, fresh: Floats) -> Scored:
        """`fresh` is the values less those repeated from a slower source."""
        layout, rows = self.layout, self._rows(steps_s, values)
        evidence = self.detector.score(rows)
        self.detector.advance(evidence)
        tests = evidence.strangeness[:, None] if evidence.tests is None else evidence.tests
        self._tests = tests / np.where(layout.any(rows.known), evidence.threshold, np.nan)[:, None]
        score, blame = (self._tests / self._factors).max(axis=1), evidence.blame
        broken, still = self.policy.beyond(values), self.policy.standstill.follow(fresh, self.forecast)
        if still is not None:
            broken |= still & (values == 0)
        if broken.any():
            score = np.where(layout.any(broken), np.fmax(score, BROKEN_SCORE), score)
            blame = np.where(broken, _BROKEN_BLAME * (1 + layout.peak(blame)[:, layout.group]), blame)
        return Scored(rows, score, blame, broken, self._factors[0] * evidence.threshold)

    def keep(self, at: int, fresh: Floats, alarmed: Bools, muted: Bools | None) -> None:
        """Put the rows just scored in the open block, from its row `at`."""
        tests = self._tests
        if muted is not None:
            fresh = np.where(muted[:, self.layout.group], np.nan, fresh)
            tests = np.where(muted[:, None], np.nan, tests)
        self._samples.block[at : at + len(fresh)] = fresh
        self._alarms.block[at : at + len(fresh)] = alarmed
        self.threshold.keep(at, tests)

    def close(self, pace: Pace) -> None:
        """Learn the open block."""
        rows, span_s, layout = pace.block_rows, pace.block_span_s, self.layout
        values, step_s = self._samples.block[:rows], span_s / rows
        for_rows = max(math.ceil(0.98 * self._for_s / step_s), 1)
        alarmed = self._alarms.block[:rows]
        block = Block(
            pace.block_time, span_s, values, layout.stride * step_s, self.forecast, alarmed, None, for_rows
        )
        block = self.policy.screen(self.warmup.tame(block, self._provisional), self.warmup.samples)
        self.detector.learn(block)
        self.baseline.learn(block)
        self.warmup.learn(block)
        self.threshold.learn(block, layout.any(self.policy.outage(self.warmup.learned_s)[None]))
        self.policy.accept_due()
        values.fill(np.nan)

    def rows_left(self) -> Floats:
        """How many more rows each series' warm-up should take."""
        waiting = (self._samples.block == self._samples.block).sum(axis=0)
        return self.warmup.samples_left(waiting) * self.layout.stride

    def blank(self, step_s: float) -> Scored:
        """A row in which every series is missing."""
        zeros = np.zeros((1, self.layout.series.size))
        rows = Rows(
            np.array([step_s]), zeros + np.nan, zeros > 0, zeros, zeros > 0, self.forecast, self._factors
        )
        score = np.full((1, self.layout.groups.size), np.nan)
        return Scored(rows, score, zeros, rows.known, self._factors[0] * self.detector.score(rows).threshold)

    def accept(self, slots: Ints, rows: int, latest: Scored) -> None:
        """Take these series' present values as normal. The open block has so many rows."""
        recent = np.concatenate([self._samples.block[: max(rows - 1, 0)], latest.rows.values])
        self.policy.accept(slots, recent, self.forecast)
        self._samples.block[:, slots] = np.nan

    def _rows(self, steps_s: Floats, values: Floats) -> Rows:
        forecast = self.forecast
        departure = values - forecast.expected
        z = departure / (
            forecast.sigma if forecast.sides is None else np.where(departure > 0, *forecast.sides)
        )
        known = z == z
        z = np.where(known, np.minimum(np.maximum(z, -_LARGEST_Z), _LARGEST_Z), 0.0)
        matters = known & ((departure > self._rise_beyond) | (departure < self._fall_beyond))
        if (slots := self._unscaled).size:
            # A series that has never varied has no scale to tell a blip from a jump by, but a jump stays.
            z[:, slots] = now = np.minimum(np.maximum(z[:, slots], -_UNSCALED_Z), _UNSCALED_Z)
            before = np.concatenate([self._samples.last_z[None, slots], now[:-1]])
            matters[:, slots] &= (before * now > 0) & (np.abs(before) > 1)
            self._samples.last_z[slots] = now[-1]
        return Rows(steps_s, values, known, z, matters, forecast, self._factors)
