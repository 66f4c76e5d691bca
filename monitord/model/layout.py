"""Which series a monitor has, how they are grouped, and what is known of them in advance."""

import numpy as np

from monitord.core.arrays import Bools, Floats, Ints
from monitord.core.slots import Slots, Store

RISE, FALL = 0, 1
SIGNS = np.array([[1.0], [-1.0]])
"""Arrays with a `side` axis hold the rise first, and the fall second."""

UNCOUNTED, EVENT_RATE, EVENT_RATIO, EVENT_AVERAGE = range(4)
"""How a series rests on events: not at all, as their rate, as a share of them, or as a measure of each."""


class Layout(Slots):
    """A slot that is not in use has no key, belongs to group 0 and is always missing."""

    group: Ints
    harms: Bools  # [side]: whether a move that way can alert
    known_harm: Bools  # [side]: whether it is known to be trouble, as a rise in latency is
    proportional: Bools  # The unit has a true zero, so changes are judged by their share.
    min_change: Floats
    min_share: Floats  # A smaller departure, as a share of the expected value, never counts.
    stated_change: Bools  # A source or the config gave `min_change`; it is not just the unit's.
    min: Floats
    max: Floats
    ceiling: Floats  # The most that the unit allows, such as 1 for a ratio.
    counted: Ints
    events: Ints  # The slot of the rate that the series rests on, or -1.
    stride: Floats  # The ticks between two samples: above 1 for a slower source.

    def __init__(self) -> None:
        super().__init__(
            group=np.intp(0),
            harms=np.ones(2, bool),
            known_harm=np.zeros(2, bool),
            proportional=False,
            min_change=0.0,
            min_share=0.0,
            stated_change=False,
            min=-np.inf,
            max=np.inf,
            ceiling=np.inf,
            counted=np.int8(UNCOUNTED),
            events=np.int32(-1),
            stride=1.0,
        )
        self.series = Store()
        self.groups = Store()
        self.keys: list[str | None] = []
        self.units: list[str] = []
        self.group_keys: list[str | None] = []
        self.version = 0  # It changes whenever a series comes or goes.
        self._sorted: tuple[int, Ints, Ints] | None = None

    def failures(self) -> Bools:
        """[side, series]: the moves that mean requests are being lost, which no habit makes normal."""
        return self.known_harm & ((self.counted == EVENT_RATIO) | (SIGNS < 0))  # type: ignore[no-any-return]

    def slots_of(self, group: int) -> Ints:
        """The slots of one group's series."""
        if self._sorted is None or self._sorted[0] != self.version:
            used = np.flatnonzero([key is not None for key in self.keys])
            slots = used[np.argsort(self.group[used], kind="stable")]
            self._sorted = (
                self.version,
                slots,
                np.searchsorted(self.group[slots], np.arange(self.groups.size + 1)),
            )
        _, slots, starts = self._sorted
        return slots[starts[group] : starts[group + 1]]

    def total(self, values: Floats | Bools) -> Floats:
        """The sum over each group's series, row by row."""
        rows, size = len(values), self.groups.size
        if size == 1:
            return np.asarray(np.add.reduce(values, axis=1, dtype=np.float64, keepdims=True))
        return np.bincount(self._cells(rows), values.ravel(), rows * size).reshape(rows, size)  # type: ignore[return-value]

    def peak(self, values: Floats) -> Floats:
        """The largest of each group's values, or 0 if that is more, row by row."""
        if self.groups.size == 1:
            return np.asarray(np.maximum.reduce(values, axis=1, keepdims=True, initial=0.0))
        peaks = np.zeros((len(values), self.groups.size))
        np.maximum.at(peaks.ravel(), self._cells(len(values)), values.ravel())
        return peaks

    def any(self, flags: Bools) -> Bools:
        """Whether any of each group's series is flagged, row by row."""
        if self.groups.size == 1:
            return np.asarray(np.logical_or.reduce(flags, axis=1, keepdims=True))
        return self.total(flags) > 0

    def _cells(self, rows: int) -> Ints:
        if rows == 1:
            return self.group
        return (np.arange(rows)[:, None] * self.groups.size + self.group).ravel()
