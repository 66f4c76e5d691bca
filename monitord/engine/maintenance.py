"""Recurring windows in which a monitor neither alerts nor learns."""

import re
from collections.abc import Sequence
from datetime import tzinfo
from typing import Literal, get_args

import msgspec
import numpy as np

from monitord.core.arrays import Bools, Floats
from monitord.core.settings import Duration, Settings
from monitord.model.clock import utc_offset_s

Day = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]

_DAY_S = 86400
_WEEK_S = 7 * _DAY_S
_FIRST_MONDAY = 4 * _DAY_S  # 1970 began on a Thursday


class Window(Settings, frozen=True):
    start: str  # on the monitor's clock, like "02:30"
    for_: Duration = msgspec.field(name="for")
    days: tuple[Day, ...] = get_args(Day)  # on which it starts

    def __post_init__(self) -> None:
        if not re.fullmatch(r"([01]?\d|2[0-3]):[0-5]\d", self.start):
            raise ValueError(f"{self.start!r} is not a time of day; write it like 02:30")

    def starts_s(self) -> list[int]:
        """In seconds from Monday's midnight."""
        hour, minute = map(int, self.start.split(":"))
        return [get_args(Day).index(day) * _DAY_S + hour * 3600 + minute * 60 for day in self.days]


def in_maintenance(windows: Sequence[Window], zone: tzinfo, times: Floats) -> Bools:
    """For the rows of one block, during which a zone's offset changes once at most."""
    inside = np.zeros(len(times), bool)
    for window in windows:
        first, last = (utc_offset_s(time, zone) for time in (times[0], times[-1]))
        local = (
            times + (first if first == last else [utc_offset_s(time, zone) for time in times]) - _FIRST_MONDAY
        )
        inside |= ((local[:, None] - window.starts_s()) % _WEEK_S < window.for_).any(axis=1)
    return inside
