"""`replay --report`: one HTML file, of bounded size and made in bounded memory however long the input."""

import math
from collections import Counter
from datetime import UTC
from functools import partial
from pathlib import PurePath
from typing import NamedTuple

import numpy as np

from monitord.alerting.events import Incident
from monitord.engine.engine import Engine
from monitord.engine.view import Verdicts
from monitord.offline.measures import SETTLE_S, SLACK_S, Measures, Outcome
from monitord.offline.recording import MOST_CLOSE_UPS, Recording
from monitord.offline.replay import Observer, Replayed
from monitord.offline.tables.table import Chunk, Table
from monitord.outputs.charts import html
from monitord.outputs.charts.chart import Span, Window, span_of
from monitord.outputs.charts.panels import Panel, Plot, around, story
from monitord.outputs.charts.trace import WORST

_MOST_LISTED = 200
_MOST_OVERVIEWS = 12
_OVERVIEW_SERIES = 6
_CAUSES_DRAWN = 3
_WIDE_COLUMNS = 700


class Overview(NamedTuple):
    monitor: str
    series: int
    panels: list[Panel]


class Alert(NamedTuple):
    incident: Incident
    verdict: str  # against the labels, if there are any
    panels: list[Panel]


class Miss(NamedTuple):
    anchor: str
    outcome: Outcome
    monitor: str
    group: str
    panels: list[Panel]


class Report(Observer):
    def __init__(self) -> None:
        self._recordings: dict[str, Recording] = {}
        self._judged: list[Verdicts] = []
        self._monitors = 0
        self._chunk: Chunk | None = None
        self._times = np.full(1, -math.inf)
        self._steps_s: Counter[float] = Counter()
        self._step_s = 1.0  # the commonest

    def on_verdicts(self, engine: Engine, chunk: Chunk, verdicts: Verdicts) -> None:
        if chunk is not self._chunk:
            self._begin(chunk)
        self._monitors = self._monitors or len(engine.view().monitors)
        self._judged.append(verdicts)
        if len(self._judged) < self._monitors:  # one view serves them all
            return
        view = engine.view()
        for judged in self._judged:
            if judged.monitor not in self._recordings:
                self._recordings[judged.monitor] = Recording(self._monitors)
            self._recordings[judged.monitor].add(view, chunk, self._times[judged.rows], judged, self._step_s)
        self._judged.clear()

    def render(self, table: Table, result: Replayed, measures: Measures | None) -> bytes:
        monitors = result.engine.view().monitors
        zones = {monitor.settings.zone() for monitor in monitors.values()}
        outcomes = measures.outcomes if measures else []
        window = Window(
            result.first_time,
            result.last_time,
            self._step_s,
            zone=zones.pop() if len(zones) == 1 else UTC,
            labelled=[Span(outcome.start, outcome.end) for outcome in outcomes],
        )
        alerts = self._alerts(result.incidents, window, measures)
        misses = self._misses(outcomes[:_MOST_LISTED], window)
        anchors = {miss.outcome: miss.anchor for miss in misses}
        for outcome in outcomes[:_MOST_LISTED]:
            if catchers := [a.incident.id for a in alerts if a.panels and _heard(a.incident, outcome)]:
                anchors[outcome] = f"alert-{catchers[0]}"
        loudness = Counter(incident.monitor for incident in result.incidents)
        loudest = sorted(self._recordings, key=lambda name: -loudness[name])[:_MOST_OVERVIEWS]
        return html.render(
            "report.html",
            name=PurePath(table.name).name,
            notes=table.notes,
            zone=window.zone,
            result=result,
            measures=measures,
            monitors=len(self._recordings),
            overviews=[self._overview(name, result.incidents, window) for name in loudest],
            labelled=[(outcome, anchors.get(outcome)) for outcome in outcomes[:_MOST_LISTED]],
            alerts=alerts,
            misses=misses,
        )

    def _begin(self, chunk: Chunk) -> None:
        """A row whose time goes back is drawn at the latest time so far."""
        times = np.maximum.accumulate(np.append(self._times[-1], chunk.times))
        waits_s = np.diff(times)
        if (waits_s := waits_s[(waits_s > 0) & (waits_s < math.inf)]).size:
            self._steps_s[float(f"{np.median(waits_s):.2g}")] += waits_s.size
        self._chunk, self._times = chunk, times[1:]
        self._step_s = max(self._steps_s, key=self._steps_s.__getitem__, default=1.0)

    def _overview(self, name: str, incidents: list[Incident], window: Window) -> Overview:
        recording, own = self._recordings[name], [i for i in incidents if i.monitor == name]
        window = window._replace(firing=[span_of(i, window.until) for i in own], columns=_WIDE_COLUMNS)
        blame: Counter[str] = Counter()
        for incident in own:
            blame.update({cause.series: 2 ** (5 - rank) for rank, cause in enumerate(incident.causes)})
        units = recording.units
        panels = [
            Panel("worst" if recording.grouped else "score", "", Plot(recording.tape.trace(WORST), window))
        ]
        for key in sorted(units, key=lambda key: -blame[key])[:_OVERVIEW_SERIES]:
            panels.append(Panel("series", key, Plot(recording.overview(key), window, units[key])))
        return Overview(name, recording.series, panels)

    def _alerts(self, incidents: list[Incident], whole: Window, measures: Measures | None) -> list[Alert]:
        alerts, drawn = [], 0
        for incident in sorted(incidents, key=lambda incident: -incident.peak_score)[:_MOST_LISTED]:
            span, tape, panels = span_of(incident, whole.until), self._recordings[incident.monitor].tape, []
            if drawn < MOST_CLOSE_UPS and incident.id in tape.clips:
                drawn += 1
                own = (i for i in incidents if (i.monitor, i.group) == (incident.monitor, incident.group))
                window = _close_up(span, whole)._replace(firing=[span_of(i, whole.until) for i in own])
                causes = incident.causes[:_CAUSES_DRAWN]
                panels = story(incident.group, causes, window, partial(tape.trace, clip=incident.id))
            alerts.append(Alert(incident, _verdict(incident, measures.outcomes) if measures else "", panels))
        return sorted(alerts, key=lambda alert: alert.incident.id)

    def _misses(self, outcomes: list[Outcome], whole: Window) -> list[Miss]:
        """Each as the monitor that came closest saw it."""
        misses: list[Miss] = []
        for outcome in outcomes:
            seen = [
                (sighting.score, name, clip)
                for name, recording in self._recordings.items()
                for clip, sighting in recording.sightings.items()
                if outcome.start <= sighting.time <= outcome.end
                and outcome.scope.covers(name, sighting.group)
            ]
            if seen and outcome.result == "missed" and len(misses) < MOST_CLOSE_UPS:
                _, name, clip = max(seen)
                tape, sighting = self._recordings[name].tape, self._recordings[name].sightings[clip]
                window = _close_up(Span(outcome.start, outcome.end), whole)
                panels = story(sighting.group, sighting.suspects, window, partial(tape.trace, clip=clip))
                for panel in panels:
                    panel.reading = None
                misses.append(Miss(f"miss-{len(misses) + 1}", outcome, name, sighting.group, panels))
        return misses


def _close_up(span: Span, whole: Window) -> Window:
    since, until = around(*span, whole.step_s)
    return whole._replace(since=max(since, whole.since), until=min(until, whole.until))


def _overlaps(alert: Incident, outcome: Outcome, before_s: float, after_s: float) -> bool:
    ended_at = math.inf if alert.ended_at is None else alert.ended_at
    in_time = alert.started_at <= outcome.end + after_s and ended_at > outcome.start - before_s
    return in_time and outcome.scope.covers(alert.monitor, alert.group)


def _heard(alert: Incident, outcome: Outcome) -> bool:
    is_new = alert.started_at >= outcome.start - SLACK_S
    return is_new == outcome.caught and _overlaps(alert, outcome, 0, SLACK_S)


def _verdict(alert: Incident, outcomes: list[Outcome]) -> str:
    if any(outcome.caught and _heard(alert, outcome) for outcome in outcomes):
        return "hit"
    return "near a label" if any(_overlaps(alert, o, SLACK_S, SETTLE_S) for o in outcomes) else "no label"
