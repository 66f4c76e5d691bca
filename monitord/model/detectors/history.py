"""What a detector that keeps a history of its own learns from: residuals, in normal times."""

import numpy as np

from monitord.core.arrays import Bools, Floats, Ints
from monitord.core.slots import Slots
from monitord.model.layout import Layout
from monitord.model.rows import Block, Forecast, clip

PATIENCE_S = 3 * 3600.0
_CLIP_SIGMAS = 10.0  # so that one wild sample cannot blind the detector for its whole memory
_HELD_STRIDES = 2


class _Series(Slots):
    origin: Floats
    expected: Floats  # in the latest block
    accepted: Bools  # whether the baseline has moved to a new level since
    last: Floats  # the latest residual of a slower source
    last_rows: Floats

    def __init__(self) -> None:
        super().__init__(origin=np.nan, expected=np.nan, accepted=False, last=np.nan, last_rows=0.0)


class _Groups(Slots):
    normal_s: Floats
    alarmed_s: Floats  # time alarmed less time not, from 0 up to the patience
    lenient_s: Floats  # how much longer alarmed rows are learned, unless another comes

    def __init__(self) -> None:
        super().__init__(normal_s=0.0, alarmed_s=0.0, lenient_s=0.0)


class History:
    """A residual is a value less an origin.

    On the rolling baseline the origin is one of the series' first samples, so residuals are raw values
    without their offset, and it moves only when the baseline accepts a new level. On any other baseline it
    is the expected value.

    Alarmed rows are not learned, until the alarm outlasts the patience or all the normal time before it.
    From then until the alarms have ceased, the detector learns whatever the baseline does, so that it cannot
    latch by itself.
    """

    def __init__(self, layout: Layout, name: str, patience_s: float = PATIENCE_S) -> None:
        self._layout, self._patience_s = layout, patience_s
        self._raw = "rolling" in layout.series.parts
        self.name = f"{name}.{'raw' if self._raw else 'residual'}"  # a prefix for what is learned from it
        self._series = layout.series.add(f"{self.name}.origin", _Series())
        self._groups = layout.groups.add(f"{self.name}.patience", _Groups())

    def origin(self, forecast: Forecast) -> Floats:
        """[row, series]; a single row stands for all."""
        if not self._raw:
            return forecast.expected
        series = self._series
        return (series.origin + np.where(series.accepted, forecast.level - series.expected, 0.0))[None]

    def accept(self, slots: Ints) -> None:
        """Follow the baseline to these series' new level, and learn how they behave there."""
        self._series.accepted[slots] = True
        self._groups.lenient_s[self._layout.group[slots]] = self._patience_s

    def learn(self, block: Block) -> Floats:
        """[row, series]: the block's residuals, NaN where they must not be learned."""
        series, expected, sigma = self._series, block.forecast.expected, block.forecast.sigma
        origin = self.origin(block.forecast)
        unseen = np.isnan(series.origin)
        reach = np.where(sigma == sigma, _CLIP_SIGMAS * sigma, np.inf)
        values = np.where(
            np.isnan(expected), block.values, clip(block.values, expected - reach, expected + reach)
        )
        if self._raw:
            series.origin = origin[0]
            series.expected[:], series.accepted[:] = block.forecast.level, False
        if unseen.any():
            np.copyto(series.origin, np.fmax.reduce(block.values, axis=0), where=unseen)
            # Nothing was expected of a series before its first block.
            origin = series.origin if self._raw else np.where(unseen, np.nan, origin)
        residuals = values - origin

        self._wait(block)
        if block.alarmed.any():
            residuals[(block.alarmed & ~self.lenient())[:, self._layout.group]] = np.nan
        return residuals

    def lenient(self) -> Bools:
        """[group]: whether alarmed rows are being learned."""
        return self._groups.lenient_s > 0

    def _wait(self, block: Block) -> None:
        groups, alarmed_s = self._groups, block.alarmed.sum(axis=0) * (block.span_s / len(block.alarmed))
        groups.normal_s += block.span_s - alarmed_s
        patience_s = np.minimum(self._patience_s, groups.normal_s)
        groups.alarmed_s = np.minimum(
            np.maximum(groups.alarmed_s + 2 * alarmed_s - block.span_s, 0), patience_s
        )
        renewed = (alarmed_s > 0) & (self.lenient() | (groups.alarmed_s >= patience_s))
        groups.lenient_s = np.where(renewed, patience_s + block.span_s, groups.lenient_s - block.span_s)

    def hold(self, residuals: Floats) -> Floats:
        """Repeat slower sources' residuals between their samples, as their values are when scored."""
        series, stride = self._series, self._layout.stride
        slow = np.flatnonzero(stride > 1)
        for row in residuals if slow.size else ():
            fresh = slow[~np.isnan(row[slow])]
            series.last_rows[slow] += 1
            series.last[fresh], series.last_rows[fresh] = row[fresh], 0
            row[slow] = np.where(
                series.last_rows[slow] < _HELD_STRIDES * stride[slow], series.last[slow], np.nan
            )
        return residuals


def deviation(variance: Floats, sigma: Floats) -> Floats:
    """The root of a variance that a detector learned, but the baseline's σ for a series that barely varied.

    σ has floors for a series' resolution. It plays no part from a variance of σ²/2 upward.
    """
    return np.sqrt(np.maximum(variance, sigma * sigma - variance))
