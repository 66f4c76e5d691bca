"""The week's profile: how each hour of the week differs from that hour on the other days."""

import numpy as np
from numpy.typing import NDArray

from monitord.core.arrays import Bools, Floats
from monitord.core.slots import Slots
from monitord.model.clock import Turn
from monitord.model.rows import clip, mean_of

HOURS = 168

_DAYS = 24 * np.arange(7)
_AROUND = (_DAYS[:, None] + np.arange(-1, 2)).ravel()
# The offsets of the hour before, this hour and the next stand at their middles. These weights join them.
_TO_KNOTS = np.array([[2, 2, 0], [1, 3, 0], [0, 4, 0], [0, 3, 1], [0, 2, 2]]) / 4


def lesser(one: Floats, other: Floats) -> Floats:
    """The one that is nearer to 0, or 0 where they differ in sign."""
    return clip(one, np.minimum(other, 0), np.maximum(other, 0))


class WeekProfile(Slots):
    """An hour's offset is its mean less the median of that hour over the last seven days.

    Of two weeks' offsets the smaller counts, and none if they differ in sign. So the table can learn from
    incidents too: one outage is not expected again, but a weekend that begins as abruptly is.
    """

    means: NDArray[np.float16]  # [hour of the week]: the latest, scaled; NaN until seen
    offsets: NDArray[np.float16]
    total: Floats  # Of the open hour.
    count: Floats
    disturbed: Bools  # Whether the open hour has had a sudden incident.
    ended: Floats  # The offset that the last hour had, before it was learned.
    blur: Floats  # The largest change of the offsets from the open hour to a neighbour.
    low: Floats  # The lowest mean within an hour of the open one, on any of the last seven days.

    def __init__(self) -> None:
        means, offsets = np.full(HOURS, np.nan, np.float16), np.zeros(HOURS, np.float16)
        super().__init__(
            means=means,
            offsets=offsets,
            total=0.0,
            count=0.0,
            disturbed=False,
            low=np.nan,
            blur=0.0,
            ended=0.0,
        )

    def learn(self, values: Floats, disturbed: Bools) -> None:
        mean, count = mean_of(values)
        self.total += mean * count
        self.count += count
        self.disturbed |= disturbed

    def end_hour(self, turn: Turn, trend: Floats) -> tuple[Floats, Bools]:
        """Return the hour's mean, which is NaN without samples, and whether it was disturbed.

        One week alone cannot tell a weekday from growth, so the hourly `trend` is taken out of the first.
        """
        seen, cell, disturbed = turn.complete & (self.count > 0), turn.ended % HOURS, self.disturbed
        mean = self.total / np.where(seen, self.count, np.nan)
        before = self.means[cell].astype(np.float64)
        np.copyto(self.means[cell], mean, where=seen)
        days = np.sort(self.means[(cell + _DAYS) % HOURS].astype(np.float64), axis=0)
        known, series = np.add.reduce(days == days), np.arange(len(mean))
        median = (days[known // 2, series] + days[(known - 1) // 2, series]) / 2
        now, before = mean - median, before - median
        agreed = lesser(now, before)
        first = lesser(now, now - trend * 24 * (known - 1) / 2) * ((known > len(_DAYS) // 2) & ~disturbed)
        np.copyto(self.ended, self.offsets[cell], where=turn.turning)
        np.copyto(self.offsets[cell], np.where(before == before, agreed, first), where=seen)
        self.total *= ~turn.turning
        self.count *= ~turn.turning
        self.disturbed = disturbed & ~turn.turning
        return mean, disturbed

    def begin_hour(self, hour: int, adjacent: bool) -> Floats:
        """The offsets at the hour's knots."""
        self.low = np.fmin.reduce(self.means[(hour + _AROUND) % HOURS].astype(np.float32)).astype(np.float64)
        offsets: Floats = self.offsets[np.arange(hour - 1, hour + 2) % HOURS].astype(np.float64)
        if adjacent:  # What has just happened is no forecast.
            offsets[0] = self.ended
        self.blur = np.maximum(np.abs(offsets[0] - offsets[1]), np.abs(offsets[2] - offsets[1]))
        return _TO_KNOTS @ offsets  # type: ignore[no-any-return]
