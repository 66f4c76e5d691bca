"""The engine's sense of time: how long each row stands for, and where blocks end."""

from collections.abc import Iterator

import msgspec
import numpy as np

from monitord.core.arrays import Floats
from monitord.model.rows import BLOCK_ROWS, HOUR_S

_GAP_STEPS = 1.5  # A longer wait is a gap in the data, which no timer counts.
_STRAY_ROWS = 16
_YOUNG_ROWS, YOUNG_BLOCK_ROWS = 1024, 16  # A young engine learns more often, to end its warm-up on time.
_LONGEST_FIRST_STEP_S = 86400


class Pace(msgspec.Struct):
    """Timers run on the sum of the rows' steps, so a clock that repeats, jumps or goes back upsets none."""

    last_time: float | None = None
    last_wait_s: float | None = None
    rows_behind: int = 0
    elapsed_s: float = 0.0
    block_time: float = 0.0  # of the open block's first row
    block_rows: int = 0
    block_span_s: float = 0.0
    block_times: tuple[float, ...] = ()
    rows: int = 0  # Before the open block.

    def follow(self, times: Floats, interval_s: float) -> tuple[Floats, Floats]:
        """Each row's time, and how long it stands for; the first ever stands for `interval_s`.

        A time that goes back is taken for a stray, and replaced by the latest, until many more follow it.
        """
        clock, steps, last, usual = [], [], self.last_time, self.last_wait_s
        for time in times.tolist():
            step = usual
            if last is not None and time > last:
                wait, longest = time - last, _GAP_STEPS * usual if usual else _LONGEST_FIRST_STEP_S
                usual = min(wait, longest)
                step = usual if wait <= longest or not step else step
                self.rows_behind = 0
            else:
                self.rows_behind += last is not None and time < last
            if last is None or time > last or self.rows_behind > _STRAY_ROWS:
                last = time
            clock.append(last)
            steps.append(step or interval_s)
        self.last_time, self.last_wait_s = last, usual
        return np.array(clock), np.array(steps)

    def chunks(self, times: Floats) -> Iterator[tuple[slice, bool]]:
        """Runs of rows within one block, each with whether it opens a new one. Call `fill` after each."""
        hours = times // HOUR_S
        start = 0
        for end in [*(np.flatnonzero(hours[1:] != hours[:-1]) + 1).tolist(), len(times)]:
            while start < end:
                opens = not 0 < self.block_rows < self._most_rows(self.rows)
                opens = opens or hours[start] != self.block_time // HOUR_S
                room = self._most_rows(self.rows + self.block_rows * opens) - self.block_rows * (not opens)
                stop = min(end, start + room)
                yield slice(start, stop), bool(opens)
                start = stop

    def fill(self, times: Floats, steps_s: Floats) -> None:
        self.block_times = (*self.block_times, *times.tolist())
        self.block_rows += len(steps_s)
        for step_s in steps_s.tolist():  # In this order, so that the sums do not depend on the chunks.
            self.block_span_s += step_s
            self.elapsed_s += step_s

    def end_block(self) -> None:
        self.rows += self.block_rows
        self.block_rows, self.block_span_s, self.block_times = 0, 0.0, ()

    def _most_rows(self, rows_before: int) -> int:
        return YOUNG_BLOCK_ROWS if rows_before < _YOUNG_ROWS else BLOCK_ROWS
