"""Gives each series a row and a column in its group's matrices, for as long as it stays."""

import math

import numpy as np

from monitord.core.arrays import Bools, Floats, Ints
from monitord.model.detectors.joint import MAX_GROUP_SERIES, NOBODY, Identities, Ids, Limits
from monitord.model.layout import Layout
from monitord.stats.covariance import Covariance

MAX_CELLS = 10_000_000  # groups × (series in the largest)²


class SeatedCovariance(Covariance):
    """A covariance, who its variables are, and what scoring needs of it."""

    ids: Ids  # [seat, group]
    joint: Bools  # whether the seat is in `correlation`; any other is taken to be independent
    correlation: Floats  # shrunk
    precision: Floats  # its inverse
    log_determinant: Floats
    stale_s: Floats  # time learned since these were worked out

    def __init__(self) -> None:
        super().__init__(
            ids=(1, NOBODY),
            joint=(1, False),
            correlation=(2, 0.0),
            precision=(2, 0.0),
            log_determinant=(0, 0.0),
            stale_s=(0, 0.0),
        )

    def resize(self, size: int) -> None:
        if self.width > widest(size):
            self.set_width(widest(size))
            self.stale_s.fill(np.inf)
        super().resize(size)


def widest(groups: int) -> int:
    return min(MAX_GROUP_SERIES, math.isqrt(MAX_CELLS // max(groups, 1)))


class Seats:
    def __init__(self, layout: Layout, state: SeatedCovariance, live: bool) -> None:
        self._layout, self._state = layout, state
        self._identities, self._limits = Identities(layout), Limits(live)
        self._seen = (-1, state.ids)
        self._slots = np.empty((0, 0), np.intp)
        self.refused: Bools = np.empty(0, bool)  # [group], as of the latest call of `slots`

    def slots(self) -> Ints:
        """[group, seat]: the slot of the series in it, or -1."""
        layout, ids = self._layout, self._state.ids
        if self._seen[0] != layout.version or not np.array_equal(self._seen[1], ids):
            self._seen = layout.version, ids.copy()
            self._slots = self._identities.slots(ids.T, np.arange(layout.groups.size)[:, None])
            self.refused = self._identities.group_sizes() > widest(layout.groups.size)
            if self.refused.any():
                self._limits.refuse(
                    f"mahalanobis takes at most {widest(layout.groups.size)} series in a group here "
                    f"({MAX_GROUP_SERIES}, or fewer where groups × series² would pass {MAX_CELLS:,}): "
                    "narrow `series`, add a `by` label or choose another detector"
                )
        return self._slots

    def fill(self) -> Ints:
        """Seat the series that have joined, and return `slots`."""
        layout, state, slots = self._layout, self._state, self.slots()
        ids = self._identities.current()
        waiting = (ids != NOBODY) & ~self.refused[layout.group]
        waiting[slots[slots >= 0]] = False
        if not waiting.any():
            return slots
        state.set_width(max(state.width, int(self._identities.group_sizes()[~self.refused].max())))
        joining = np.flatnonzero(waiting)
        joining = joining[np.argsort(layout.group[joining], kind="stable")]
        group = layout.group[joining]
        free_group, free_seat = np.nonzero(self.slots() < 0)
        turn = np.arange(joining.size) - np.searchsorted(group, group)
        seat = free_seat[np.searchsorted(free_group, group) + turn]
        state.ids[seat, group], state.joint[seat, group] = ids[joining], False
        for matrix in (state.weight, state.matrix):
            matrix[seat, :, group] = matrix[:, seat, group] = 0
        state.stale_s[group] = np.inf
        return self.slots()
