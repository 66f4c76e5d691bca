"""A monitor's model: baseline, detector and threshold, block by block."""

from typing import NamedTuple

import numpy as np

from monitord.baselines.fixed import FixedSettings
from monitord.engine.policy import Policy
from monitord.engine.settings import MonitorSettings
from monitord.rows import BLOCK_ROWS, Block, Forecast, Layout, Rows
from monitord.series import Bools, Floats, Ints
from monitord.slots import Slots
from monitord.thresholds.calibration import Calibration

BROKEN_SCORE = 2.0  # the least score of a group with a broken limit
_LARGEST_Z = 1e9
_BROKEN_BLAME = 1e3  # times the strongest other blame, so that a broken limit is the cause
_COARSE_WARMUP_SAMPLES = 24  # hourly data need not wait four days
_COARSE_WARMUP_S = 86400


class Scored(NamedTuple):
    rows: Rows
    score: Floats  # [row, group]
    blame: Floats  # [row, series]
    threshold: Floats  # [group]

    def through(self, row: int) -> "Scored":
        """Only one of its rows."""
        one = slice(row, row + 1)
        step_s, values, known, z, matters, forecast = self.rows
        rows = Rows(step_s[one], values[one], known[one], z[one], matters[one], forecast)
        return Scored(rows, self.score[one], self.blame[one], self.threshold)


class _History(Slots):
    samples: Floats
    learned_s: Floats
    lowest: Floats
    block: Floats  # the open block's samples

    def __init__(self) -> None:
        super().__init__(samples=0.0, learned_s=0.0, lowest=np.inf, block=np.full(BLOCK_ROWS, np.nan))


class _Alarms(Slots):
    block: Bools

    def __init__(self) -> None:
        super().__init__(block=np.zeros(BLOCK_ROWS, bool))


class Scorer:
    def __init__(self, settings: MonitorSettings, layout: Layout, live: bool) -> None:
        self._settings = settings
        self.layout = layout
        self.baseline = settings.baseline.build(layout, settings.zone())
        self.detector = settings.detector.build(layout, live)
        self.policy = Policy(layout, self.baseline, settings.accept_after)
        # Named for what they describe, so that a reload which changes the model starts them afresh.
        baseline, detector = (part.__struct_config__.tag for part in (settings.baseline, settings.detector))
        self._history = layout.series.add(f"history.{baseline}", _History())
        self._alarms = layout.groups.add("alarms", _Alarms())
        self._calibration = Calibration(layout.groups, f"calibration.{baseline}.{detector}")
        self._calibrated = settings.detector.calibrated()
        self._prefitted = isinstance(settings.baseline, FixedSettings)
        self.tolerance = 1.0
        self.open(0.0, 1)

    def open(self, time: float, fleet_groups: int) -> None:
        """Fix the parameters of the block that starts at `time`."""
        self._time = time
        expected, sigma, slack = self.baseline.forecast(time)
        self.forecast = Forecast(expected, np.where(self.progress() >= 1, sigma, np.nan), slack)
        self._rise_beyond = np.where(self.layout.rise_harms, slack, np.inf)
        self._fall_beyond = np.where(self.layout.fall_harms, -slack, -np.inf)
        self._auto: Floats | float = 0.0
        if self._calibrated:
            self._auto = self._calibration.threshold(self._settings.false_alerts_per_week / fleet_groups)

    def progress(self) -> Floats:
        """Of each series' warm-up, from 0 to 1."""
        history = self._history
        if self._prefitted:
            return np.ones_like(history.samples)
        wanted = self._settings.warmup_samples
        coarse = np.minimum(history.samples / _COARSE_WARMUP_SAMPLES, history.learned_s / _COARSE_WARMUP_S)
        return np.minimum(np.maximum(history.samples / wanted, coarse), 1.0)

    def samples_left(self) -> Floats:
        """How many more rows each series' warm-up should take."""
        waiting = np.count_nonzero(~np.isnan(self._history.block), axis=0)
        left = np.ceil((1 - self.progress()) * self._settings.warmup_samples - waiting) * self.layout.stride
        return np.where(self.progress() < 1, np.maximum(left, 1), 0.0)

    def lowest(self) -> Floats:
        return self._history.lowest

    def score(self, steps_s: Floats, values: Floats) -> Scored:
        layout = self.layout
        departure = values - self.forecast.expected
        z = departure / self.forecast.sigma
        known = z == z
        z = np.where(known, np.minimum(np.maximum(z, -_LARGEST_Z), _LARGEST_Z), 0.0)
        matters = known & ((departure > self._rise_beyond) | (departure < self._fall_beyond))
        rows = Rows(steps_s, values, known, z, matters, self.forecast)
        evidence = self.detector.score(rows)
        self.detector.advance(evidence)

        strangeness = np.where(layout.any(known), evidence.strangeness, np.nan)
        threshold = self._threshold(evidence.threshold)
        self._strangeness = strangeness
        score, blame = strangeness / threshold, evidence.blame
        broken = self.policy.broken(values)
        if broken.any():
            score = np.where(layout.any(broken), np.fmax(score, BROKEN_SCORE), score)
            blame = np.where(broken, _BROKEN_BLAME * (1 + layout.peak(blame)[:, layout.group]), blame)
        return Scored(rows, score, blame, threshold)

    def keep(self, at: int, fresh: Floats, alarmed: Bools, muted: Bools | None) -> None:
        """Put the rows just scored in the open block, from its row `at`."""
        strangeness = self._strangeness
        if muted is not None:
            fresh = np.where(muted[:, self.layout.group], np.nan, fresh)
            strangeness = np.where(muted, np.nan, strangeness)
        self._history.block[at : at + len(fresh)] = fresh
        self._alarms.block[at : at + len(fresh)] = alarmed
        if self._calibrated:
            self._calibration.observe(strangeness)

    def blank(self, step_s: float) -> Scored:
        """A row in which every series is missing."""
        zeros = np.zeros((1, self.layout.series.size))
        rows = Rows(np.array([step_s]), zeros + np.nan, zeros > 0, zeros, zeros > 0, self.forecast)
        score = np.full((1, self.layout.groups.size), np.nan)
        return Scored(rows, score, zeros, self._threshold(self.detector.score(rows).threshold))

    def accept(self, slots: Ints, latest: Scored) -> None:
        """Take these series' present values as normal."""
        self.policy.accept(slots, (latest.rows.values[0] - self.forecast.expected)[slots])
        self._history.block[:, slots] = np.nan

    def _threshold(self, given: Floats | float) -> Floats:
        scale = np.full(self.layout.groups.size, self._settings.threshold_scale * self.tolerance)
        scale *= np.maximum(self._auto, given)
        return scale

    def close(self, rows: int, span_s: float) -> None:
        """Learn the open block."""
        history = self._history
        weight_s = self.layout.stride * (span_s / rows)
        block = Block(
            self._time, span_s, history.block[:rows], weight_s, self.forecast, self._alarms.block[:rows]
        )
        block = self.policy.screen(block)
        self.detector.learn(block)
        self.baseline.learn(block)
        if self._calibrated:
            self._calibration.learn(span_s)
        samples = (block.values == block.values).sum(axis=0)
        history.samples += samples
        history.learned_s += samples * weight_s
        np.fmin(history.lowest, np.fmin.reduce(block.values, axis=0), out=history.lowest)
        history.block[:rows] = np.nan
