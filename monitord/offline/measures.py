"""Alerts against labels, counted as the person on call would count them.

An incident is a run of rows labelled 1; runs within 15 minutes are one. It is caught if an alert is firing
during it or within 10 minutes after. Away from incidents (10 minutes before to an hour after), each run of
clock hours with any firing costs one false page for every four hours started.

    incident F1 = 2 caught / (caught + false pages + incidents)
"""

from typing import NamedTuple

import numpy as np

from monitord.core.arrays import Bools, Floats, Ints
from monitord.offline.replay import Judged, Observer

MERGE_S = 900
SLACK_S = 600
SETTLE_S = 3600
_REPEAT_HOURS = 4  # Alertmanager's default repeat_interval
_HOUR_S = 3600


class Trace(NamedTuple):
    """Some or all of a replay's rows."""

    row: Ints
    time: Floats  # never goes back
    label: Floats
    firing: Bools


class Outcome(NamedTuple):
    """What became of one labelled incident."""

    start: float
    end: float
    caught: bool
    delay_s: float | None
    covered: float  # the share of its rows spent firing


class Measures(NamedTuple):
    outcomes: list[Outcome]
    false_pages: int
    clear_hours: int

    @property
    def caught(self) -> int:
        return sum(outcome.caught for outcome in self.outcomes)

    @property
    def f1(self) -> float:
        return 2 * self.caught / max(self.caught + self.false_pages + len(self.outcomes), 1)

    @property
    def false_pages_per_week(self) -> float:
        return 168 * self.false_pages / max(self.clear_hours, 1)

    def figures(self) -> dict[str, float | None]:
        delays = [outcome.delay_s for outcome in self.outcomes if outcome.delay_s is not None]
        covered = [outcome.covered for outcome in self.outcomes if outcome.covered]
        return {
            "incidents": len(self.outcomes),
            "caught": self.caught,
            "missed": len(self.outcomes) - self.caught,
            "false_pages": self.false_pages,
            "false_pages_per_week": self.false_pages_per_week,
            "incident_f1": self.f1,
            "median_delay_seconds": float(np.median(delays)) if delays else None,
            "covered": float(np.mean(covered)) if covered else None,
        }


class Tally(Observer):
    """Keeps the rows that the measures turn on, which in quiet times are two an hour."""

    def __init__(self) -> None:
        self._kept: list[Trace] = []
        self._rows = 0
        self._latest_s = self._labelled_s = -np.inf

    def on_chunk(self, judged: Judged) -> None:
        label, firing = judged.chunk.labels, judged.firing
        time = np.maximum(np.maximum.accumulate(judged.chunk.times), self._latest_s)
        labelled_s = np.maximum.accumulate(np.where(label == 1, time, self._labelled_s))
        # Past this, no hour can lie partly after one incident's margin and partly before the next one's.
        keep = time <= labelled_s + SETTLE_S + _HOUR_S
        edge = (np.diff(time // _HOUR_S) != 0) | (np.diff(np.isnan(label) + 2 * firing) != 0)
        keep |= np.r_[True, edge] | np.r_[edge, True]
        self._kept.append(Trace(self._rows + np.flatnonzero(keep), time[keep], label[keep], firing[keep]))
        self._rows, self._latest_s, self._labelled_s = self._rows + time.size, time[-1], labelled_s[-1]

    def measures(self) -> Measures:
        return measure(Trace._make(map(np.concatenate, zip(*self._kept, strict=True))))


def _runs(places: Ints, apart: Bools) -> list[tuple[int, int]]:
    if not places.size:
        return []
    cuts = np.flatnonzero(apart)
    return list(zip(places[np.r_[0, cuts + 1]].tolist(), places[np.r_[cuts, -1]].tolist(), strict=True))


def incident_spans(trace: Trace) -> list[tuple[int, int]]:
    """The first and last position of each labelled incident."""
    at = np.flatnonzero(trace.label == 1)
    return _runs(at, (np.diff(trace.row[at]) > 1) & (np.diff(trace.time[at]) > MERGE_S))


def measure(trace: Trace, since: float = -np.inf, before: float = np.inf) -> Measures:
    """Over the incidents that start, and the hours that lie, between two Unix times."""
    time, firing = trace.time, trace.firing
    clear = ~np.isnan(trace.label) & (time >= since) & (time < before)
    outcomes = []
    for first, last in incident_spans(trace):
        start, end = float(time[first]), float(time[last])
        clear[time.searchsorted(start - SLACK_S) : time.searchsorted(end + SETTLE_S, "right")] = False
        if since <= start < before:
            heard = firing[first : time.searchsorted(end + SLACK_S, "right")]
            delay_s = float(time[first + heard.argmax()] - start) if heard.any() else None
            covered = float(firing[first : last + 1].mean())
            outcomes.append(Outcome(start, end, delay_s is not None, delay_s, covered))
    hour_starts = np.flatnonzero(np.diff(time[clear] // _HOUR_S, prepend=-1))
    loud = np.flatnonzero(np.logical_or.reduceat(firing[clear], hour_starts))
    pages = sum((last - first) // _REPEAT_HOURS + 1 for first, last in _runs(loud, np.diff(loud) > 1))
    return Measures(outcomes, pages, hour_starts.size)
