"""The usual value at each quarter of an hour of the day."""

import numpy as np
from numpy.typing import NDArray

from monitord.core.arrays import Floats, Ints
from monitord.core.slots import Slots

QUARTERS = 96
_MEMORY_DAYS = 7


class DailyProfile(Slots):
    """A quarter joins the table only when it is over, so that the table never predicts from the present."""

    table: NDArray[np.float32]  # NaN until a quarter has been seen
    quarter: Ints  # the open one, counted from the epoch on the monitor's clock
    total: Floats
    count: Floats
    quarters_seen: Floats

    def __init__(self) -> None:
        table = np.full(QUARTERS, np.nan, np.float32)
        super().__init__(table=table, quarter=np.intp(0), total=0.0, count=0.0, quarters_seen=0.0)

    def turn(self, quarter: int, step_s: Floats) -> bool:
        """Close the open quarter, if this is another; say whether it is."""
        turning = self.quarter != quarter
        if not turning.any():
            return False
        slots = np.flatnonzero(turning & (self.count > 0))
        cells = self.quarter[slots] % QUARTERS, slots
        mean, old = self.total[slots] / self.count[slots], self.table[cells]
        days = np.minimum(self.quarters_seen[slots] // QUARTERS + 1, _MEMORY_DAYS)
        self.table[cells] = np.where(old == old, old + (mean - old) / days, mean)
        self.quarters_seen[slots] += np.maximum(step_s[slots] / 900, 1)
        self.total[slots] = self.count[slots] = 0
        self.quarter.fill(quarter)
        return True

    def learn(self, mean: Floats, count: Floats) -> None:
        self.total += mean * count
        self.count += count
