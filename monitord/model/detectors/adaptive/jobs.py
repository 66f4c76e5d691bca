"""Recurring work: bursts of like height at a regular period, from two hours to a month."""

import numpy as np
from numpy.typing import NDArray

from monitord.core.arrays import Bools, Floats, Ints
from monitord.core.slots import Slots
from monitord.model import constants

EDGE_SHARE = 1 / 3  # A forecast drawn in quarters of an hour misses the edge of a burst by at least this.

_KEPT = 8
_RUNS_TO_EXPECT = 3
_RUNS_TO_MISS = 7  # A job that runs on weekdays has shown by then that it skips the weekend.
_DAY, _WEEK, _SHORTEST_MONTH, _LONGEST_MONTH = 24, 168, 28 * 24, 35 * 24  # These are in hours.


class Jobs(Slots):
    """Each series remembers a few bursts. Two of like height that are a usual period apart make a job.

    A usual period is up to 12 hours, or whole days; 28 to 35 days are a month. A run may be an hour early or
    late, and a daily job may skip three days. After three runs, the next is expected.
    """

    height: NDArray[np.float32]  # [job]: scaled, and negative for a dip; 0 in an unused place
    last: NDArray[np.int32]  # The hour of the latest run.
    period: NDArray[np.int16]  # In hours; 0 until the second run.
    runs: NDArray[np.int16]
    skips: Bools  # Whether it has ever skipped a run.
    stirred: Bools  # Whether the series has risen at all while the next run was due.

    def __init__(self) -> None:
        zeros = np.zeros(_KEPT)
        super().__init__(
            height=zeros.astype(np.float32),
            last=zeros.astype(np.int32),
            period=zeros.astype(np.int16),
            runs=zeros.astype(np.int16),
            skips=zeros.astype(bool),
            stirred=zeros.astype(bool),
        )

    def expected(self, hour: int) -> Floats | None:
        """[side, series]: how far the jobs that are due may move each series; None if there are none."""
        jobs, series = np.nonzero(self.runs >= _RUNS_TO_EXPECT)
        if not jobs.size:
            return None
        gap = hour - self.last[jobs, series]
        height = self.height[jobs, series] * ((gap <= 2) | _due(gap, self.period[jobs, series], late=2))
        moves = np.zeros((2, self.runs.shape[1]))
        np.maximum.at(moves, ((height < 0).astype(np.intp), series), np.abs(height))
        return moves

    def rare_is_due(self, hour: int) -> Bools:
        """[series]: whether a job that runs less often than daily is due."""
        due = np.zeros(self.runs.shape[1], bool)
        at = _, series = np.nonzero((self.runs >= _RUNS_TO_EXPECT) & (self.period > _DAY))
        if series.size:
            gap = hour - self.last[at]
            due[series[(gap <= 2) | _due(gap, self.period[at], late=2)]] = True
        return due

    def overdue(self, hour: int, rise: Floats) -> Floats:
        """[series]: the height of a job whose time has passed with this hour; 0 where there is none."""
        heights = np.zeros(len(rise))
        enough = np.where(self.period > _DAY, _RUNS_TO_EXPECT + 1, _RUNS_TO_MISS)
        at = jobs, series = np.nonzero((self.runs >= enough) & (self.height > 0) & ~self.skips)
        if jobs.size:
            gap, period, height = hour - self.last[at], self.period[at], self.height[at]
            self.stirred[at] |= _due(gap, period, late=1) & ~(rise[series] < EDGE_SHARE * height)
            missed = (gap == np.where(period >= _SHORTEST_MONTH, _LONGEST_MONTH, period) + 1) & ~self.stirred[
                at
            ]
            np.maximum.at(heights, series, height * missed)
        return heights

    def learn(self, hour: int, slots: Ints, bursts: Floats, daily_at_most: Bools | bool = False) -> None:
        """These series have each had a burst of this height in this hour. Some may not recur within a day."""
        height, period, runs = self.height[:, slots], self.period[:, slots], self.runs[:, slots]
        gap, share = hour - self.last[:, slots], height / bursts
        alike = (share < constants.JOB_MARGIN) & (share > 1 / constants.JOB_MARGIN)
        whole_days = ((gap + 1) % _DAY <= 2) & (gap <= _LONGEST_MONTH + 1)
        going_on, on_time = gap <= 1, _due(gap, period, late=1)
        pairs = (runs < _RUNS_TO_EXPECT) & (((gap <= _DAY // 2) & np.logical_not(daily_at_most)) | whole_days)
        fit = alike * np.where(
            going_on, 300, np.where(on_time, 200 + np.minimum(runs, 50), pairs * (100 - gap // _DAY))
        )
        # A burst that fits nothing replaces the oldest and smallest, sparing jobs that are still running.
        running = (runs >= _RUNS_TO_EXPECT) & (gap <= 4 * period.astype(np.int32))
        worth = np.abs(height) / (1 + np.abs(gap) / _WEEK) * np.where(running, 100, 1)
        matched = fit.any(axis=0)
        jobs = np.where(matched, fit.argmax(axis=0), worth.argmin(axis=0))

        chosen, at = (jobs, np.arange(len(slots))), (jobs, slots)
        going_on, gap, height, period = (
            matched & going_on[chosen],
            gap[chosen],
            height[chosen],
            period[chosen],
        )
        on_time = matched & on_time[chosen] & ~going_on
        new_period = np.where(gap <= _DAY // 2, gap, (gap + 1) // _DAY * _DAY) * matched
        higher = np.where(np.abs(bursts) > np.abs(height), bursts, height)
        self.height[at] = np.where(
            going_on, higher, np.where(matched, height + (bursts - height) / 3, bursts)
        )
        self.period[at] = np.where(going_on | on_time, period, new_period)
        self.runs[at] = np.where(going_on | on_time, np.minimum(runs[chosen] + on_time, 1000), 1 + matched)
        self.skips[at] = (self.skips[at] & matched) | (on_time & (period == _DAY) & (gap > _DAY + 1))
        self.last[at] = np.where(going_on, hour - gap, hour)
        self.stirred[at] = False


def _due(gap: NDArray[np.int32], period: NDArray[np.int16], late: int) -> Bools:
    """Whether a run is due so many hours after the last. It may be an hour early, or `late` hours late."""
    monthly = period >= _SHORTEST_MONTH
    cycle, first = np.where(monthly, _DAY, np.maximum(period, 1)), np.where(monthly, _SHORTEST_MONTH, period)
    last = np.where(monthly, _LONGEST_MONTH, np.where(period == _DAY, 4 * _DAY, period))
    return (period > 0) & (gap >= first - 1) & (gap <= last + late) & ((gap + 1) % cycle <= late + 1)
