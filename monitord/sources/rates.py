"""Counters become rates here, for every source."""

import math
import time

import numpy as np

from monitord.core.arrays import Floats

_CLOCKS_AGREE_S = 0.25


class Stopwatch:
    """The time between samples, or NaN where no rate should be taken over it."""

    def __init__(self, interval_s: float) -> None:
        # A late sample and a punctual one can come close together, and so short a span is mostly noise.
        self._shortest_s = interval_s / 4
        self.forget()

    def forget(self) -> None:
        """The next lap is NaN, like the first."""
        self._monotonic = self._wall = math.nan

    def lap(self) -> float:
        monotonic, wall = time.monotonic(), time.time()
        elapsed_s, wall_elapsed_s = monotonic - self._monotonic, wall - self._wall
        self._monotonic, self._wall = monotonic, wall
        # The monotonic clock stops during a suspend while other machines count on. From here that looks
        # just like a step of the wall clock, so either costs one sample.
        agree = abs(wall_elapsed_s - elapsed_s) <= max(_CLOCKS_AGREE_S, elapsed_s / 100)
        return elapsed_s if agree and elapsed_s >= self._shortest_s else math.nan


def increase(before: Floats, after: Floats) -> Floats:
    """How far counters rose. One that fell was reset or has wrapped, and how far it got is unknown.

    >>> increase(np.array([5.0, 9.0, np.nan]), np.array([7.0, 2.0, 4.0]))
    array([ 2., nan, nan])
    """
    with np.errstate(invalid="ignore", over="ignore"):
        rise = after - before
    rise[(rise < 0) | (rise == np.inf)] = np.nan
    return rise


class NamedCounters:
    """`increase` for a few counters that come and go. One that was absent starts afresh."""

    def __init__(self) -> None:
        self._last: dict[str, float] = {}

    def increases(self, totals: dict[str, float]) -> dict[str, float]:
        before = np.array([self._last.get(name, math.nan) for name in totals], dtype=float)
        self._last = totals
        rises = increase(before, np.array(list(totals.values()), dtype=float))
        return dict(zip(totals, rises.tolist(), strict=True))
