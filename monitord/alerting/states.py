"""From scores to alert states, for all the groups of a monitor at once."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitord.core.arrays import Bools, Floats
from monitord.core.settings import JITTER
from monitord.core.slots import Slots

States = NDArray[np.int8]

_NO_DATA_ROWS = 3  # one or two lost samples are no change of state
_CALM_ROWS = 2  # in coarse data, one calm sample says little


class State(IntEnum):
    LEARNING = 0
    OK = 1
    PENDING = 2
    FIRING = 3
    MUTED = 4
    NO_DATA = 5

    @property
    def label(self) -> str:
        return self.name.lower()


# Plain integers, which numpy compares several times faster than members of an enum.
LEARNING, OK, PENDING, FIRING, MUTED, NO_DATA = map(int, State)


class Timing(NamedTuple):
    for_s: float
    keep_firing_for_s: float
    resolve_below: float
    lost_after_s: float


class Alerts(Slots):
    """A row stands for the time before it, so one sample of five minutes satisfies `for: 1m`.

    Missing data never resolves an alert as recovered: it keeps firing until the data returns, or is given
    up after `lost_after_s`.
    """

    state: States
    breach_s: Floats  # time above the threshold, without a break
    calm_s: Floats  # time at or below `resolve_below`, while firing
    silent_s: Floats
    silent_rows: Floats

    def __init__(self, timing: Timing) -> None:
        super().__init__(state=np.int8(LEARNING), breach_s=0.0, calm_s=0.0, silent_s=0.0, silent_rows=0.0)
        self._timing = timing

    def rest(self, score: Floats) -> bool:
        """Pass over rows in which every group is ok and stays so, if these are such rows."""
        if not ((score <= 1).all() and (self.state == OK).all()):
            return False
        self.silent_s.fill(0)
        self.silent_rows.fill(0)
        return True

    def step(self, step_s: float, score: Floats, present: Bools, muted: Bools) -> None:
        """One row. A group that is present but has no score is learning."""
        timing, was = self._timing, self.state
        over, firing = score > 1, was == FIRING
        self.silent_s = np.where(present, 0.0, self.silent_s + step_s)
        self.silent_rows = np.where(present, 0.0, self.silent_rows + 1)
        heard_s = present * step_s
        self.breach_s = np.where(over | ~present, self.breach_s + heard_s, 0.0)
        calm = firing & ~(score > timing.resolve_below)
        self.calm_s = (self.calm_s + heard_s) * calm

        state = np.where(np.isnan(score), LEARNING, OK + over).astype(np.int8)
        keep_s = timing.keep_firing_for_s and max(timing.keep_firing_for_s, _CALM_ROWS * step_s)
        resolved = calm & (self.calm_s >= keep_s * JITTER)
        state[np.where(firing, ~resolved, over & (self.breach_s >= timing.for_s * JITTER))] = FIRING
        if not present.all():
            gone = np.where(firing, self.silent_s >= timing.lost_after_s, self.silent_rows >= _NO_DATA_ROWS)
            np.copyto(state, np.where(gone | (was == MUTED), np.int8(NO_DATA), was), where=~present)
        state[muted] = MUTED
        self.breach_s *= state == PENDING
        self.state = state
