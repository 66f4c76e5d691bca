"""What a monitor hands to its baseline, detector and threshold.

Arrays are indexed `[row, series]` or `[row, group]`. Time is cut into blocks of at most `BLOCK_ROWS` rows
within one hour. Nothing is learned within a block, so its rows get the same verdicts whether they come one
by one, as in the daemon, or all at once, as in a replay.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitord.core.arrays import Bools, Floats

BLOCK_ROWS = 64
HOUR_S = 3600
DAY_S = 24 * HOUR_S

Marks = NDArray[np.uint8]
HELD, SUDDEN, ANOMALOUS = np.uint8(1), np.uint8(2), np.uint8(4)
"""The bits of a sample's mark: it is part of an incident; that began with a jump; it is anomalous itself."""


class Forecast(NamedTuple):
    """The normal distribution that each series is expected to follow in some rows of one block.

    A scaled value is asinh(value / knee); see `monitord.model.scale`.
    """

    expected: Floats  # [row, series]; a single row stands for all
    scaled: Floats  # The same, scaled.
    level: Floats  # [series], like all below: the part of `expected` that does not depend on the time
    sigma: Floats  # It is positive, or NaN while the series is being learned.
    step: Floats  # The finest step that the series takes; 0 if it has never varied.
    slack: Floats  # A departure no larger than this is too small to matter.
    knee: Floats
    hour: int = 0  # It counts from the epoch, on the monitor's clock.
    staleness: Floats | float = 0.0  # From 0 to 1: how much of the level a gap in the samples has undone.
    swing: Floats | float = 0.0  # The standard deviation of the day's profile, scaled.
    blur: Floats | float = 0.0  # How far the week's profile, known only by the hour, moves nearby; scaled.
    weekly_low: Floats | float = np.nan  # The lowest hourly mean near this hour in the last week, scaled.
    absent: tuple[float, ...] = ()  # σ of series that the model has, but that have not been seen.

    def row(self, rows: slice) -> "Forecast":
        if len(self.expected) == 1:
            return self
        return self._replace(expected=self.expected[rows], scaled=self.scaled[rows])


class Sensitivity(NamedTuple):
    """What the config says of a block's thresholds."""

    factor: Floats  # [group]: the factor on the detector's own threshold
    rarity: float = (
        1.0  # The further factor for `false_alerts_per_week`, for a detector that calibrates itself.
    )
    noise: Floats | float = 0.0  # [side, series]: the departure that the user has labelled as noise
    novelty_s: float = 0.0  # If set, only what is new within this time alerts, and no incident is held.


class Rows(NamedTuple):
    """Consecutive rows of one block, ready to be scored."""

    step_s: Floats  # [row]: the time that each row stands for
    values: Floats  # NaN where missing
    known: Bools  # It is present, and its series is past its warm-up.
    z: Floats  # (value - expected) / σ; 0 where not known
    excess: Floats  # |value - expected| / slack; 0 where not known, or in a harmless direction
    matters: Bools  # The excess is above 1.
    sample_excess: Floats  # The same as `excess`, for a verdict that rests on this sample alone.
    slack: Floats  # [side, row, series]: the forecast's, widened for few events and by labels
    forecast: Forecast
    muted: Bools | None = None

    def row(self, rows: slice) -> "Rows":
        by_row = {name: getattr(self, name)[rows] for name in self._fields[: self._fields.index("slack")]}
        slack = self.slack if self.slack.shape[1] == 1 else self.slack[:, rows]
        return Rows(**by_row, slack=slack, forecast=self.forecast.row(rows))


class Block(NamedTuple):
    """A closed block, to be learned."""

    times: Floats
    span_s: float
    values: Floats  # NaN where missing, repeated from a slower source, muted, or held back as an incident
    weight_s: Floats  # [series]: the time that one sample stands for
    forecast: Forecast  # It is the one that the block was scored with.
    alarmed: Bools  # [row, group]: anomalous or firing
    seen: Floats | None = None  # The values with those held back, if any are.
    marks: Marks | None = None  # It is given whenever `seen` is.
    for_rows: int = 1  # How many anomalous rows on end it takes to fire.

    def all_seen(self) -> Floats:
        return self.values if self.seen is None else self.seen


def mean_of(values: Floats) -> tuple[Floats, Floats]:
    """The mean and the number of each series' samples; 0 and 0 where it has none."""
    total = np.add.reduce(values)
    if not np.isnan(total).any():
        return total / len(values), np.full(total.shape, float(len(values)))
    present = values == values
    count = np.add.reduce(present, dtype=np.float64)
    return np.add.reduce(np.where(present, values, 0.0)) / np.maximum(count, 1), count


def in_any_row(flags: Bools) -> Bools:
    return np.logical_or.reduce(flags)  # type: ignore[no-any-return]


def clip(values: Floats, low: Floats | float, high: Floats | float) -> Floats:
    """`np.clip` takes several times as long on the small arrays of a block."""
    return np.minimum(np.maximum(values, low), high)
