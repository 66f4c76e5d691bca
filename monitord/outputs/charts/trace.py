"""Values over time, in buckets that keep their extremes, so that no spike is lost however coarse they get."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from monitord.core.arrays import Floats

LOW, LOWER, HIGH, UPPER = range(4)  # the least value and band edge in a bucket, and the greatest


class Line(NamedTuple):
    """One thing that can be drawn: a series, a group's score, or the highest score of any group."""

    kind: Literal["worst", "score", "series"]
    key: str = ""


WORST = Line("worst")


class Trace(NamedTuple):
    """Buckets in time order. NaN is missing."""

    lines: tuple[Line, ...] = ()
    start: Floats = np.empty(0)  # the time of each bucket's first sample
    end: Floats = np.empty(0)  # and of its last
    cells: Floats = np.empty((0, 0, 4))  # [bucket, line, LOW ... UPPER]

    def pick(self, lines: Sequence[Line]) -> "Trace":
        """A line that it does not have is missing throughout."""
        if tuple(lines) == self.lines:
            return self
        known = {line: at for at, line in enumerate(self.lines)}
        found = [at for at, line in enumerate(lines) if line in known]
        cells = np.full((len(self.start), len(lines), 4), np.nan)
        cells[:, found] = self.cells[:, [known[lines[at]] for at in found]]
        return self._replace(lines=tuple(lines), cells=cells)

    def between(self, since: float, until: float) -> "Trace":
        """The buckets that reach into this time."""
        return self._rows(slice(self.end.searchsorted(since), self.start.searchsorted(until, "right")))

    def after(self, time: float) -> "Trace":
        return self._rows(slice(self.start.searchsorted(time, "right"), None))

    def then(self, later: "Trace") -> "Trace":
        """Followed by `later`, with its lines. Where they overlap, as after a clock step, `later` wins."""
        kept = self.end.searchsorted(later.start[0], "right") if len(later.start) else None
        earlier = self._rows(slice(kept)).pick(later.lines)
        return Trace(
            later.lines, *(np.concatenate(pair) for pair in zip(earlier[1:], later[1:], strict=True))
        )

    def overlaid(self, finer: "Trace") -> "Trace":
        return self.then(finer).then(self.after(finer.end[-1])) if len(finer.start) else self

    def merged(self, bucket: Floats) -> "Trace":
        """Neighbours with the same number in `bucket` become one."""
        firsts = np.flatnonzero(np.diff(bucket, prepend=np.nan) != 0)
        if len(firsts) == len(bucket):
            return self
        lasts = np.append(firsts[1:], len(bucket)) - 1
        cells = self.cells[firsts]
        if len(self.lines) < 8:
            cells[..., :HIGH] = np.fmin.reduceat(self.cells[..., :HIGH], firsts)
            cells[..., HIGH:] = np.fmax.reduceat(self.cells[..., HIGH:], firsts)
        else:  # reduceat walks a wide table column by column, and would visit the untouched buckets too
            for at in np.flatnonzero(lasts > firsts).tolist():
                run = self.cells[firsts[at] : lasts[at] + 1]
                cells[at] = np.fmax.reduce(run)
                cells[at, :, :HIGH] = np.fmin.reduce(run)[:, :HIGH]
        return Trace(self.lines, self.start[firsts], self.end[lasts], cells)

    def fitting_step_s(self, most: int) -> float:
        """A power of two, so that buckets made earlier with a shorter step fall whole into the new ones."""
        return math.ldexp(1, math.ceil(math.log2(max((self.end[-1] - self.start[0]) / (most - 2), 1e-3))))

    def fitted(self, most: int) -> "Trace":
        """In at most so many buckets. Once some hold several samples, all are made as wide."""
        if len(self.start) <= most and (self.start == self.end).all():
            return self
        return self.merged(self.start // self.fitting_step_s(most))

    def _rows(self, rows: slice) -> "Trace":
        return Trace(self.lines, self.start[rows], self.end[rows], self.cells[rows])
