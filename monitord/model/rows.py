"""What a monitor hands to its baseline, detector and threshold.

Arrays are indexed `[row, series]` or `[row, group]`. Time is cut into blocks of at most `BLOCK_ROWS` rows
that never span a quarter of an hour. Nothing is learned within a block, so its rows get the same verdicts
whether they come one by one, as in the daemon, or all at once, as in a replay.
"""

from typing import NamedTuple

import numpy as np

from monitord.core.arrays import Bools, Floats, Ints
from monitord.core.slots import Slots, Store

BLOCK_ROWS = 16
BLOCK_S = 900
PRECEDENT_Z = 2.0  # of a value that just has a precedent, by the σ of its side


class Layout(Slots):
    """Which series a monitor has, how they are grouped, and their traits.

    A slot that is not in use has no key, belongs to group 0 and is always missing.
    """

    group: Ints
    rise_harms: Bools
    fall_harms: Bools
    min_change: Floats
    min: Floats
    max: Floats
    stride: Floats  # ticks between two samples: above 1 for a slower source

    def __init__(self) -> None:
        super().__init__(
            group=np.intp(0),
            rise_harms=True,
            fall_harms=True,
            min_change=0.0,
            min=-np.inf,
            max=np.inf,
            stride=1.0,
        )
        self.series = Store()
        self.groups = Store()
        self.keys: list[str | None] = []
        self.group_keys: list[str | None] = []
        self.version = 0  # changes whenever a series comes or goes

    def total(self, values: Floats | Bools) -> Floats:
        """The sum over each group's series, row by row."""
        rows, size = len(values), self.groups.size
        return np.bincount(self._cells(rows), values.ravel(), rows * size).reshape(rows, size)  # type: ignore[return-value]

    def peak(self, values: Floats) -> Floats:
        """The largest of each group's values, which must not be negative, row by row."""
        if self.groups.size == 1:
            return np.asarray(values.max(axis=1, keepdims=True, initial=0.0))
        peaks = np.zeros((len(values), self.groups.size))
        np.maximum.at(peaks.ravel(), self._cells(len(values)), values.ravel())
        return peaks

    def any(self, flags: Bools) -> Bools:
        """Whether any of each group's series is flagged, row by row."""
        if self.groups.size == 1:
            return flags.any(axis=1, keepdims=True)  # type: ignore[return-value]
        return self.total(flags) > 0

    def _cells(self, rows: int) -> Ints:
        if rows == 1:
            return self.group
        return (np.arange(rows)[:, None] * self.groups.size + self.group).ravel()


class Forecast(NamedTuple):
    """The normal distribution that each series is expected to follow during one block."""

    expected: Floats
    sigma: Floats  # positive; NaN while the series is being learned
    slack: Floats  # a departure no larger than this is noise, such as one step of the series' resolution
    sides: Floats | None = None  # [side, series]: σ above and below, where a precedent makes one wider
    absent: tuple[float, ...] = ()  # σ of series that the model has, but that have not been seen

    def sided(self) -> Floats:
        return np.array([self.sigma, self.sigma]) if self.sides is None else self.sides


class Margin(NamedTuple):
    """How far above its usual hourly peak `auto` puts a threshold, in logarithms."""

    fixed: float
    spreads: float
    fatigue: float = 0.5  # the power of a group's excess of recent alerts that raises it further
    least_peak: float = 0.1  # of the least threshold: how much quieter an hour is than this says nothing


class Rows(NamedTuple):
    """Consecutive rows of one block, ready to be scored."""

    step_s: Floats  # [row]: the time that each row stands for
    values: Floats  # NaN where missing
    known: Bools  # present, and its series is past its warm-up
    z: Floats  # (value - expected) / σ of that side; 0 where not known
    matters: Bools  # known, in a harmful direction, and beyond the slack
    forecast: Forecast
    thresholds: Floats | None = None  # [test, group]: those in force, in units of the detector's own


class Block(NamedTuple):
    """A closed block, to be learned."""

    time: float  # of its first row
    span_s: float
    values: Floats  # NaN where missing, repeated from a slower source, muted, or held back as an incident
    weight_s: Floats  # [series]: the time that one sample stands for
    forecast: Forecast  # the one that it was scored with
    alarmed: Bools  # [row, group]: anomalous or firing
    seen: Floats | None = None  # the values with those held back, if any are
    for_rows: int = 1  # how many anomalous rows on end it takes to fire

    def all_seen(self) -> Floats:
        return self.values if self.seen is None else self.seen


def mean_of(values: Floats) -> tuple[Floats, Floats]:
    """The mean and the number of each series' samples; 0 and 0 where it has none."""
    present = values == values
    count = present.sum(axis=0, dtype=np.float64)
    return values.sum(axis=0, where=present) / np.maximum(count, 1), count
