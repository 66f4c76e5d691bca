"""Round numbers and round times to put along a chart's edges."""

import math
from datetime import datetime, tzinfo
from typing import NamedTuple

import numpy as np

from monitord.core.arrays import Floats
from monitord.core.units import quantity

_DAY_S = 86400
_TIME_STEPS_S = [
    *(1, 2, 5, 10, 15, 30),
    *(60 * minutes for minutes in (1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720)),
    *(_DAY_S * days for days in (1, 2, 4, 7, 14, 28, 56, 91, 182, 364, 1820, 7280, 36400, 728000)),
]
_SCORE_TOPS = 2, 5, 10, 20, 50, 100, 200, 500, 1000
_MOST_TIMES = 5  # as many as fit on a phone
_EDGE_SHARE = 0.06  # a label any closer to the edge would be cut off
_FINEST_SHARE = 1e-13  # of a value, beyond which its digits are rounding noise


class Tick(NamedTuple):
    share: float  # of the way along its axis
    text: str


class Scale(NamedTuple):
    """A vertical axis. That of a score is logarithmic above 1, so that the threshold stays in sight."""

    bottom: float
    top: float
    ticks: list[Tick]
    logarithmic: bool = False

    def share(self, values: Floats) -> Floats:
        values = np.clip(values, self.bottom, self.top)
        if self.logarithmic:
            return np.log1p(values) / math.log1p(self.top)
        return (values - self.bottom) / (self.top - self.bottom)


def value_scale(low: float, high: float, unit: str) -> Scale:
    """
    >>> [tick.text for tick in value_scale(0.035, 0.48, "seconds").ticks]
    ['0 s', '200 ms', '400 ms', '600 ms']
    """
    size = max(abs(low), abs(high))
    if high - low <= max(size * _FINEST_SHARE, 1e-300):
        low, high = (min(low, 0.0), max(high, 0.0)) if size > 1e-300 else (0.0, 1.0)
    rough = (high - low) / 3
    base = 1024.0 ** math.floor(math.log(max(rough, 1), 1024)) if unit.startswith("bytes") else 1.0
    power = base * 10.0 ** math.floor(math.log10(rough / base))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough * 0.999)
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    ticks = [
        Tick((n - first) / (last - first), quantity(n * step, unit, step)) for n in range(first, last + 1)
    ]
    return Scale(first * step, last * step, ticks)


def score_scale(high: float) -> Scale:
    """
    >>> [tick.text for tick in score_scale(40).ticks]
    ['0', '1', '10', '50']
    """
    top = next((top for top in _SCORE_TOPS if top >= high), _SCORE_TOPS[-1])
    ticks = [Tick(1.0, quantity(top) + "+" * int(high > top))]
    for mark in (mark for mark in (1, 0, 10, 100) if mark < top):
        share = math.log1p(mark) / math.log1p(top)
        if all(abs(share - tick.share) > 0.17 for tick in ticks):
            ticks.append(Tick(share, quantity(mark)))
    return Scale(0.0, top, sorted(ticks), logarithmic=True)


def time_ticks(since: float, until: float, zone: tzinfo) -> list[Tick]:
    """
    >>> from zoneinfo import ZoneInfo
    >>> [tick.text for tick in time_ticks(0, 86400, ZoneInfo("Asia/Kolkata"))]
    ['12:00', '18:00', 'Jan 2']
    """
    span_s = until - since
    step_s = next(step_s for step_s in _TIME_STEPS_S if span_s / step_s <= _MOST_TIMES)
    clock_s = datetime.fromtimestamp(since, zone).replace(tzinfo=None) - datetime(1970, 1, 1)
    offset_s = clock_s.total_seconds() - since
    ticks = []
    for n in range(math.ceil((since + offset_s) / step_s), math.floor((until + offset_s) / step_s) + 1):
        time = round(n * step_s - offset_s)
        when, share = datetime.fromtimestamp(time, zone), (time - since) / span_s
        if step_s > 56 * _DAY_S:
            text = f"{when:%Y-%m-%d}"
        elif step_s >= _DAY_S or (step_s >= 3600 and when.hour == when.minute == 0):
            text = f"{when:%b} {when.day}"
        else:
            text = f"{when:%H:%M}" if step_s >= 60 else f"{when:%H:%M:%S}"
        if _EDGE_SHARE < share < 1 - _EDGE_SHARE:
            ticks.append(Tick(share, text))
    return ticks
