"""Alerts against labels, counted as the person on call would count them.

An incident is a run of rows labelled 1, or a listed period; those of one scope within 15 minutes are one. It
is caught if an alert in its scope starts during it, or within 10 minutes before or after. An alert that was
firing earlier tells nobody of it, and is counted apart. Away from the incidents that cover an alert (from 10
minutes before to an hour after), each run of clock hours with any firing costs one false page for every four
hours started.

    incident F1 = 2 caught / (caught + false pages + incidents)
"""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from monitord.alerting.events import Incident
from monitord.core.arrays import Bools, Floats, Ints
from monitord.offline.periods import Period, Scope
from monitord.offline.replay import Judged, Observer, Replayed

MERGE_S = 900
SLACK_S = 600
SETTLE_S = 3600
_REPEAT_HOURS = 4  # Alertmanager's default repeat_interval
_HOUR_S = 3600


class Trace(NamedTuple):
    """Some or all of a replay's rows, in the order of their times."""

    row: Ints
    time: Floats
    label: Floats


class Alerts(NamedTuple):
    start: Floats
    end: Floats  # the time of the first row that no longer fires; infinite if there is none
    group: Ints  # a position in `groups`
    groups: list[tuple[str, str]]  # each monitor's name with each of its groups' keys


class Outcome(NamedTuple):
    """What became of one labelled incident."""

    start: float
    end: float
    scope: Scope
    result: Literal["caught", "already firing", "missed"]
    delay_s: float | None  # if it was caught
    covered: float  # the share of its rows spent firing

    @property
    def caught(self) -> bool:
        return self.result == "caught"

    def figures(self) -> dict[str, object]:
        figures = self._asdict() | self.scope._asdict() | {"caught": self.caught}
        return {name: figure for name, figure in figures.items() if name != "scope"}


class Measures(NamedTuple):
    outcomes: list[Outcome]
    false_pages: int
    clear_hours: int  # with a labelled row in which an alert could be a false page

    def counted(self, result: str) -> int:
        return sum(outcome.result == result for outcome in self.outcomes)

    @property
    def caught(self) -> int:
        return self.counted("caught")

    @property
    def f1(self) -> float:
        return 2 * self.caught / max(self.caught + self.false_pages + len(self.outcomes), 1)

    @property
    def false_pages_per_week(self) -> float | None:
        return 168 * self.false_pages / self.clear_hours if self.clear_hours else None

    def figures(self) -> dict[str, float | None]:
        delays = [outcome.delay_s for outcome in self.outcomes if outcome.delay_s is not None]
        covered = [outcome.covered for outcome in self.outcomes if outcome.caught and outcome.covered]
        return {
            "incidents": len(self.outcomes),
            "caught": self.caught,
            "already_firing": self.counted("already firing"),
            "missed": self.counted("missed"),
            "false_pages": self.false_pages if self.clear_hours else None,
            "false_pages_per_week": self.false_pages_per_week,
            "incident_f1": self.f1 if self.outcomes else None,
            "median_delay_seconds": float(np.median(delays)) if delays else None,
            "covered": float(np.mean(covered)) if covered else None,
        }


class Tally(Observer):
    """Keeps the rows that the measures turn on, which in quiet times are two an hour."""

    def __init__(self) -> None:
        self._kept: list[Trace] = []
        self._rows, self._labelled_s = 0, -np.inf

    def on_chunk(self, judged: Judged) -> None:
        time, label = judged.chunk.times, judged.chunk.labels
        labelled_s = np.maximum.accumulate(np.where(label == 1, time, self._labelled_s))
        # Past this, no hour can lie partly after one incident's margin and partly before the next one's.
        keep = (time <= labelled_s + SETTLE_S + _HOUR_S) | judged.firing
        edge = (np.diff(time // _HOUR_S) != 0) | np.diff(np.isnan(label))
        keep |= np.r_[True, edge] | np.r_[edge, True]
        self._kept.append(Trace(self._rows + np.flatnonzero(keep), time[keep], label[keep]))
        self._rows, self._labelled_s = self._rows + time.size, labelled_s[-1]

    def trace(self) -> Trace:
        row, time, label = map(np.concatenate, zip(*self._kept, strict=True))
        order = np.argsort(time, kind="stable")
        return Trace(row[order], time[order], label[order])

    def measures(self, result: Replayed, periods: Sequence[Period] | None) -> Measures:
        trace = self.trace()
        return measure(trace, incident_spans(trace, periods), alerts_of(result))


def alerts_of(result: Replayed) -> Alerts:
    monitors = result.engine.view().monitors
    return alerts_from(result.incidents, ((n, key) for n, m in monitors.items() for key in m.roll.group_keys))


def alerts_from(incidents: Sequence[Incident], quiet_groups: Iterable[tuple[str, str]]) -> Alerts:
    owners = [(incident.monitor, incident.group) for incident in incidents]
    place = {group: n for n, group in enumerate(dict.fromkeys([*owners, *quiet_groups]))}
    return Alerts(
        np.array([incident.started_at for incident in incidents]),
        np.array([np.inf if incident.ended_at is None else incident.ended_at for incident in incidents]),
        np.array([place[owner] for owner in owners], np.intp),
        list(place),
    )


def incident_spans(trace: Trace, periods: Sequence[Period] | None = None) -> list[tuple[int, int, Scope]]:
    """The first and last position of each labelled incident, and its scope."""
    time = trace.time
    if periods is None:
        pieces = [(Scope(), at, at) for at in np.flatnonzero(trace.label == 1).tolist()]
    else:
        within = [p for p in periods if p.end >= time[0] and p.start <= time[-1]]
        firsts = time.searchsorted([p.start for p in within])
        lasts = np.maximum(time.searchsorted([p.end for p in within], "right") - 1, firsts)
        pieces = sorted(zip([p.scope for p in within], firsts.tolist(), lasts.tolist(), strict=True))
    spans: list[tuple[int, int, Scope]] = []
    for scope, first, last in pieces:
        if spans and spans[-1][2] == scope:
            since, until, _ = spans[-1]
            if time[first] - time[until] <= MERGE_S or trace.row[first] - trace.row[until] == 1:
                spans[-1] = since, max(until, last), scope
                continue
        spans.append((first, last, scope))
    return sorted(spans)


def measure(
    trace: Trace,
    spans: list[tuple[int, int, Scope]],
    alerts: Alerts,
    since: float = -np.inf,
    before: float = np.inf,
) -> Measures:
    """Over the incidents that start, and the hours that lie, between two Unix times."""
    time = trace.time
    fired = time.searchsorted(alerts.start)
    ended = np.minimum(np.maximum(time.searchsorted(alerts.end), fired + 1), time.size)
    clear = ~np.isnan(trace.label) & (time >= since) & (time < before)
    groups_of = {s: np.array([s.covers(*g) for g in alerts.groups], bool) for s in {s for *_, s in spans}}
    outcomes, excused = [], dict[int, list[slice]]()
    for first, last, scope in spans:
        start, end, own = float(time[first]), float(time[last]), groups_of[scope][alerts.group]
        margin = slice(time.searchsorted(start - SLACK_S), time.searchsorted(end + SETTLE_S, "right"))
        near = np.flatnonzero(own & (fired < margin.stop) & (ended > margin.start))
        if groups_of[scope].all():
            clear[margin] = False
        else:
            for alert in near.tolist():
                excused.setdefault(alert, []).append(margin)
        if since <= start < before:
            heard = near[(ended[near] > first) & (alerts.start[near] <= end + SLACK_S)]
            covered = _firing(fired[heard] - first, ended[heard] - first, last + 1 - first).mean()
            outcomes.append(_outcome(start, end, scope, alerts.start[heard], float(covered)))
    loud = _firing(np.delete(fired, list(excused)), np.delete(ended, list(excused)), time.size)
    for alert, margins in excused.items():
        rows = np.arange(fired[alert], ended[alert])
        loud[rows[np.all([(rows < m.start) | (rows >= m.stop) for m in margins], axis=0)]] = True
    hour_starts = np.flatnonzero(np.diff(time[clear] // _HOUR_S, prepend=-1))
    loud_hours = np.logical_or.reduceat(loud[clear], hour_starts)
    run_edges = np.flatnonzero(np.diff(loud_hours, prepend=False, append=False))
    pages = np.ceil((run_edges[1::2] - run_edges[::2]) / _REPEAT_HOURS).sum()
    return Measures(outcomes, int(pages), hour_starts.size)


def _firing(fired: Ints, ended: Ints, size: int) -> Bools:
    """For each of `size` rows, whether any of the alerts is firing."""
    up, down = (np.bincount(rows.clip(0, size), minlength=size + 1) for rows in (fired, ended))
    return np.cumsum(up - down)[:size] > 0


def _outcome(start: float, end: float, scope: Scope, alert_starts: Floats, covered: float) -> Outcome:
    if (new := alert_starts[alert_starts >= start - SLACK_S]).size:
        return Outcome(start, end, scope, "caught", max(float(new.min()) - start, 0.0), covered)
    return Outcome(start, end, scope, "already firing" if alert_starts.size else "missed", None, covered)
