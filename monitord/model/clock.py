"""Tells a part that learns hour by hour when an hour has ended."""

from datetime import datetime, tzinfo
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitord.core.arrays import Bools
from monitord.core.slots import Slots

_NEW = -1


def utc_offset_s(time: float, zone: tzinfo) -> float:
    offset = datetime.fromtimestamp(time, zone).utcoffset()
    return offset.total_seconds() if offset else 0.0


class Turn(NamedTuple):
    ended: int  # The hour that has ended.
    turning: Bools  # The slots that were in another hour than the new one.
    complete: Bools  # Those among them whose sums are of the hour that has ended, and not of an older one.


class HourClock(Slots):
    """Each slot has an hour of its own, since state from a backfill or another run joins the rest."""

    hour: NDArray[np.int32]

    def __init__(self) -> None:
        super().__init__(hour=np.int32(_NEW))

    def turn(self, hour: int) -> Turn | None:
        """Move to an hour. A slot that has learned nothing yet has no hour to end."""
        turning = (self.hour != hour) & (self.hour != _NEW)
        if not turning.any():
            return None
        ended = int(self.hour[turning].max())
        complete = self.hour == ended
        self.hour[turning] = hour
        return Turn(ended, turning, complete)

    def stamp(self, hour: int) -> None:
        """Every slot has now learned a block of this hour."""
        self.hour.fill(hour)
