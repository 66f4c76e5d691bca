"""The recording of one monitor: some of its lines, thinned as they age, with close-ups of its incidents."""

import math
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from monitord.alerting.causes import Cause
from monitord.core.arrays import Floats, Ints
from monitord.engine.view import MonitorView, Roll
from monitord.outputs.charts.trace import HIGH, LOW, LOWER, UPPER, WORST, Line, Trace

FINE_ROWS = 180  # the latest rows stay as they came
LEAD_ROWS = 60  # of a close-up, before its incident
TAIL_ROWS = 20  # and after
_CLIP_BUCKETS = 200
_CLIP_LINES = 8


def lines_of(group: str, causes: Iterable[Cause]) -> list[Line]:
    """What explains an alert."""
    return [Line("score", group), *(Line("series", cause.series) for cause in causes)]


@dataclass
class Clip:
    """A close-up, which is spared the thinning."""

    since: float
    until: float = math.inf
    traces: dict[Line, Trace] = field(default_factory=dict)

    def show(self, lines: Iterable[Line]) -> None:
        """The lines shown last are the last to go."""
        for line in reversed(list(lines)):
            self.traces[line] = self.traces.pop(line, Trace((line,), cells=np.empty((0, 1, 4))))
        for line in list(self.traces)[:-_CLIP_LINES]:
            del self.traces[line]

    def extend(self, whole: Trace) -> None:
        during = whole.between(self.since, self.until)
        for line, trace in self.traces.items():
            if line in whole.lines:
                fresh = during.after(trace.end[-1]) if len(trace.end) else during
                self.traces[line] = trace.then(fresh.pick([line])).fitted(_CLIP_BUCKETS)


class _Rows(NamedTuple):
    times: Floats
    worst: Floats  # [row]
    score: Floats  # [row, followed group]
    values: Floats  # [row, followed series]
    lower: Floats
    upper: Floats


class Tape:
    """Recording only sets rows aside; they are worked in a batch at a time, or when someone looks.

    `thin` gives each of a trace's older buckets a number: neighbours with the same one are merged, and those
    at the start with NaN are forgotten.
    """

    def __init__(self, thin: Callable[[Trace], Floats], batch_rows: int) -> None:
        self._thin, self._batch_rows = thin, batch_rows
        self._trace = Trace()
        self._waiting: list[_Rows] = []
        self._waiting_rows = 0
        self._followed: frozenset[Line] = frozenset()
        self._roll: Roll | None = None
        self._groups: Ints = np.empty(0, np.intp)
        self._series: Ints = np.empty(0, np.intp)
        self._moved = True
        self._glimpses: deque[tuple[Floats, Floats]] = deque(maxlen=0)
        self.clips: dict[int, Clip] = {}

    def follow(self, lines: Iterable[Line]) -> None:
        """Record these from the next rows on, and forget the others."""
        lines = frozenset(lines)
        self._moved |= lines != self._followed
        self._followed = lines

    def glimpse(self, recordings: int) -> None:
        """Keep so many recordings of every line, for one that is followed later to show what came before."""
        if recordings != self._glimpses.maxlen:
            self._glimpses = deque(self._glimpses, recordings)

    def record(
        self,
        monitor: MonitorView,
        times: Floats,
        score: Floats,
        values: Floats,
        edges: tuple[Floats, Floats] | None = None,
    ) -> None:
        """`score[row, group]` and `values[row, series]` are in the order of the monitor's roll.

        So are the band's `edges`, which a single row takes from the monitor.
        """
        if self._moved or monitor.roll is not self._roll:
            self._locate(monitor.roll)
        series, (lower, upper) = self._series, edges or (monitor.bands.lower[None], monitor.bands.upper[None])
        worst = np.fmax.reduce(score, axis=1, initial=np.nan)
        followed = score.take(self._groups, axis=1), values.take(series, axis=1)
        self._waiting.append(_Rows(times, worst, *followed, lower[:, series], upper[:, series]))
        self._waiting_rows += len(times)
        if self._glimpses.maxlen:
            with np.errstate(over="ignore"):
                self._glimpses.append((score.astype(np.float32), values.astype(np.float32)))
        if self._waiting_rows >= self._batch_rows:
            self._work_in()

    def trace(self, line: Line, clip: int | None = None) -> Trace:
        if self._moved and self._roll:
            self._locate(self._roll)
        self._work_in()
        trace = self._trace.pick([line])
        finer = self.clips[clip].traces.get(line) if clip in self.clips else None
        return trace.overlaid(finer) if finer else trace

    def _locate(self, roll: Roll) -> None:
        self._work_in()
        if roll is not self._roll:
            self._glimpses.clear()
        self._roll, self._moved = roll, False
        lines, places = [WORST], []
        for kind, keys in (("score", roll.group_keys), ("series", roll.keys)):
            wanted = {line.key: line for line in self._followed if line.kind == kind}
            places.append([at for at, key in enumerate(keys) if key in wanted])
            lines += [wanted[keys[at]] for at in places[-1]]
        self._groups, self._series = (np.array(found, np.intp) for found in places)
        known = set(self._trace.lines)
        self._trace = self._trace.pick(lines)
        if self._glimpses and (new := [at for at, line in enumerate(lines) if at and line not in known]):
            rows = [np.hstack([s[:, self._groups], v[:, self._series]]) for s, v in self._glimpses]
            past = np.concatenate(rows)[-min(FINE_ROWS, len(self._trace.start)) :, np.subtract(new, 1)]
            self._trace.cells[-len(past) :, new, LOW] = self._trace.cells[-len(past) :, new, HIGH] = past

    def _work_in(self) -> None:
        if not self._waiting:
            return
        whole = self._trace.then(self._batch())
        for clip in self.clips.values():
            if clip.until >= self._waiting[0].times[0]:
                clip.extend(whole)
        self._waiting, self._waiting_rows = [], 0
        bucket = self._thin(whole)
        bucket[-FINE_ROWS:] = -0.5 - np.arange(len(bucket[-FINE_ROWS:]))
        kept = slice(np.count_nonzero(np.isnan(bucket)), None)
        self._trace = Trace(whole.lines, whole.start[kept], whole.end[kept], whole.cells[kept]).merged(
            bucket[kept]
        )

    def _batch(self) -> Trace:
        assert self._roll is not None
        times, worst, score, values, lower, upper = zip(*self._waiting, strict=True)
        time = np.concatenate(times)
        first = 1 + len(self._groups)
        cells = np.full((len(time), first + len(self._series), 4), np.nan)
        cells[..., LOW] = cells[..., HIGH] = np.column_stack(
            list(map(np.concatenate, (worst, score, values)))
        )
        cells[:, first:, LOWER], cells[:, first:, UPPER] = np.concatenate(lower), np.concatenate(upper)
        # Rows from before a clock stepped back would lie in the future.
        kept = time <= np.minimum.accumulate(time[::-1])[::-1]
        rows = slice(None) if kept.all() else kept
        return Trace(self._trace.lines, time[rows], time[rows], cells[rows])
