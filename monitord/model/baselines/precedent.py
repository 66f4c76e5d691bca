"""What each series did at this hour on earlier days."""

import numpy as np
from numpy.typing import NDArray

from monitord.core.arrays import Bools, Floats, Ints
from monitord.core.slots import Slots

Singles = NDArray[np.float32]

_DAY, _WEEK = 24, 168  # in hours
_HOURS = 2 * _WEEK + 2
_LAGS = np.array([_DAY, 2 * _DAY, 3 * _DAY, _WEEK, 2 * _WEEK])
_DAYS_BACK = _DAY * np.arange(1, 15)
_SIGNS = np.array([[1.0], [-1.0]], np.float32)  # lows are kept negated, so that one maximum serves both
_LARGEST = 1e38


def _pack(values: Singles) -> NDArray[np.uint16]:
    """The upper half of a float32: all of its range and 8 bits of precision, rounded to the nearest."""
    return ((values.view(np.uint32) + 0x8000) >> 16).astype(np.uint16)


def _unpack(packed: NDArray[np.uint16]) -> Singles:
    return (packed.astype(np.uint32) << 16).view(np.float32)


_UNSEEN = _pack(np.full((_HOURS, 2), np.nan, np.float32))


class Precedent(Slots):
    """The highest and the lowest mean of a block in each hour of the last two weeks, incidents included.

    A level has a precedent if it was reached at this hour on each of the last three days (two, while only two
    are known), or on this weekday in both of the last two weeks. One outage is therefore no precedent, nor is
    a weekend one for Monday, but a nightly backup is.
    """

    ring: NDArray[np.uint16]  # [hour, side]
    hour: Ints  # the open one, counted from the epoch on the monitor's clock
    reached: Singles  # [side]: the level that has a precedent now; NaN if none
    weekly: Singles  # how this weekday differs from the others at this hour

    def __init__(self) -> None:
        reached = np.full(2, np.nan, np.float32)
        super().__init__(ring=_UNSEEN, hour=np.intp(0), reached=reached, weekly=np.float32(0))

    def turn(self, quarter: int, fine: Bools) -> None:
        """Look up a new quarter of an hour. `fine` marks the series with several samples an hour."""
        hour, part = divmod(quarter, 4)
        if (self.hour != hour).any():
            self._open(hour)
        past = self._read(hour - _LAGS)
        if part in (0, 3):  # a job may start a few minutes early or end a few late
            np.fmax(past, self._read(hour - _LAGS + (1 if part else -1)), out=past, where=fine)
        days = np.where((past[:3] == past[:3]).sum(axis=0) >= 2, np.fmin.reduce(past[:3]), np.nan)
        self.reached = np.fmax(days, np.minimum(past[3], past[4])).astype(np.float32)

    def learn(self, hour: int, mean: Floats) -> None:
        sides = _SIGNS * np.minimum(np.maximum(mean, -_LARGEST), _LARGEST).astype(np.float32)
        self.ring[hour % _HOURS] = _pack(np.fmax(_unpack(self.ring[hour % _HOURS]), sides))

    def rebase(self, slots: Ints, by: Floats) -> None:
        """The origin of these series' values has moved."""
        sides = _SIGNS * np.clip(by, -_LARGEST, _LARGEST).astype(np.float32)
        self.ring[..., slots] = _pack(_unpack(self.ring[..., slots]) - sides)
        self.reached[:, slots] -= sides

    def _read(self, hours: Ints) -> Singles:
        return _unpack(self.ring[hours % _HOURS])

    def _open(self, hour: int) -> None:
        """Clear the hours that have passed, and take the lesser of two weeks' differences, if they agree."""
        behind = np.where(self.hour > 0, hour - self.hour, 0)
        for back in range(min(int(behind.max()), _HOURS)):
            np.copyto(self.ring[(hour - back) % _HOURS], _UNSEEN[0, 0], where=behind > back)
        self.hour.fill(hour)
        past = self._read(hour - _DAYS_BACK)
        middles = (past[:, 0] / 2 - past[:, 1] / 2).reshape(2, 7, -1)
        seen = middles == middles
        usual = middles.sum(axis=1, where=seen, dtype=np.float64) / np.maximum(seen.sum(axis=1), 1)
        last, before = middles[:, 6] - usual
        agreed = np.maximum(np.minimum(last, before), np.minimum(np.maximum(last, before), 0))
        self.weekly = np.where(agreed == agreed, agreed, 0).astype(np.float32)
