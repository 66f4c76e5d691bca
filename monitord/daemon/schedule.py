"""When ticks are due."""

import math


class Schedule:
    """Ticks fall on a fixed grid of the monotonic clock: lateness never adds up, and is never made up for.

    >>> schedule = Schedule(5.0, start=100.0)
    >>> schedule.take(100.2), schedule.take(105.1), schedule.take(127.0), schedule.due, schedule.missed
    (100.0, 105.0, 125.0, 130.0, 3)
    """

    def __init__(self, interval_s: float, start: float) -> None:
        self.interval_s = interval_s
        self.due = start
        self.missed = 0

    def take(self, now: float) -> float:
        """The latest tick that is due. Those before it are dropped."""
        behind = max(math.floor((now - self.due) / self.interval_s), 0)
        self.missed += behind
        tick = self.due + behind * self.interval_s
        self.due = tick + self.interval_s
        return tick

    def change(self, interval_s: float, now: float) -> None:
        if interval_s != self.interval_s:
            self.due = max(self.due - self.interval_s + interval_s, now)
            self.interval_s = interval_s
