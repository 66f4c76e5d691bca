"""What each page says. The same values fill its template and make its JSON."""

import math
from collections.abc import Sequence
from datetime import UTC, tzinfo
from typing import NamedTuple

import msgspec
import numpy as np

from monitord.alerting.causes import Cause, cause_at, strongest
from monitord.alerting.events import Incident
from monitord.alerting.states import FIRING, LEARNING, MUTED, PENDING, State
from monitord.core.arrays import Ints
from monitord.engine.view import MonitorView, View
from monitord.outputs.charts.chart import Window, span_of
from monitord.outputs.charts.panels import Panel, Plot, around, story
from monitord.outputs.charts.trace import WORST, Line
from monitord.outputs.page.history import History
from monitord.outputs.ranking import RANK, WORST_FIRST, open_first, state_counts, worst_first

ROWS_A_PAGE = 50
CHARTS_A_PAGE = 24
RANGES_S = {"15m": 900, "2h": 7200, "24h": 86400}
_RECENT_INCIDENTS = 10
_MOST_SORTED = 10_000  # series by name; more stay in the order in which they came


class NotFound(Exception):
    """Its message is for the visitor."""


class Scene(NamedTuple):
    """The daemon at one moment."""

    view: View
    history: History
    interval_s: float
    problems: Sequence[str] = ()  # with the daemon itself, such as a source that is down

    @property
    def now(self) -> float:
        return self.view.time or 0.0


class Query(NamedTuple):
    page: int = 1
    find: str = ""
    range: str = "15m"


class Paging(msgspec.Struct):
    page: int
    pages: int
    total: int


class Standing(msgspec.Struct):
    """Of a group, or of a monitor by its worst group."""

    monitor: str
    group: str
    state: str
    score: float | None
    causes: tuple[Cause, ...] = ()
    learning_left_seconds: float | None = None
    muted_until: float | None = None


class Summary(msgspec.Struct):
    worst: Standing
    series: int
    groups: dict[str, int] | None  # by state; None without `by`
    history: Plot


def overview(scene: Scene, query: Query) -> dict[str, object]:
    orders = {name: worst_first(monitor) for name, monitor in scene.view.monitors.items()}

    def severity(monitor: MonitorView) -> tuple[int, float]:
        order = orders[monitor.name]
        if not order.size:
            return RANK[State.NO_DATA], 0.0
        state = monitor.state[order[0]]
        # Calm monitors keep their place, so that the list does not reshuffle at every look.
        return RANK[state], -(_finite(monitor.score[order[0]]) or 0) if state in (FIRING, PENDING) else 0.0

    monitors = sorted(scene.view.monitors.values(), key=severity)
    shown, paging = _paged(len(monitors), query.page, ROWS_A_PAGE)
    summaries = []
    for monitor in monitors[shown]:
        order, (trace,) = orders[monitor.name], scene.history.traces(monitor.name, [WORST])
        summaries.append(
            Summary(
                _standing(monitor, int(order[0]) if order.size else None),
                len(monitor.roll.keys),
                state_counts(monitor.state) if monitor.settings.by else None,
                Plot(trace, _window(scene, monitor, None, query)._replace(columns=80)),
            )
        )
    states = [WORST_FIRST[severity(monitor)[0]] for monitor in monitors]
    return {
        "zone": _common_zone(scene),
        "problems": list(scene.problems),
        "states": {state.label: states.count(state) for state in WORST_FIRST if state in states},
        "tracked_series": scene.view.tracked_series,
        "monitors": summaries,
        "paging": paging,
    } | _recent(scene.view.incidents)


def monitor_page(scene: Scene, name: str, group: str | None, query: Query) -> dict[str, object]:
    """A monitor with `by` lists its groups. One without, or one of the groups, shows its series."""
    if name not in scene.view.monitors:
        raise NotFound(f"There is no monitor named {name}.")
    monitor = scene.view.monitors[name]
    if group is None and not monitor.settings.by and monitor.roll.group_keys:
        group = ""
    window = _window(scene, monitor, group, query)
    common = {
        "zone": window.zone,
        "monitor": name,
        "group": group,
        "severity": monitor.settings.severity,
        "alerts_per_week": monitor.alerts_per_week,
    } | _recent(_incidents_of(scene, name, group))
    if group is not None:
        return common | _series(scene, monitor, group, window, query)
    order = _matching(worst_first(monitor), monitor.roll.group_keys, query.find)
    shown, paging = _paged(len(order), query.page, ROWS_A_PAGE)
    return common | {
        "states": state_counts(monitor.state),
        "score": Panel(*WORST, Plot(scene.history.traces(name, [WORST])[0], window)),
        "groups": [_standing(monitor, at) for at in order[shown].tolist()],
        "paging": paging,
    }


def incident_page(scene: Scene, number: int) -> dict[str, object]:
    incident = next((incident for incident in scene.view.incidents if incident.id == number), None)
    if incident is None:
        raise NotFound(f"There is no incident {number}. Only the latest thousand are kept.")
    name, monitor = incident.monitor, scene.view.monitors.get(incident.monitor)
    since, until = around(*span_of(incident, scene.now), scene.interval_s)
    firing = [span_of(other, scene.now) for other in _incidents_of(scene, name, incident.group)]
    zone = monitor.settings.zone() if monitor else UTC
    window = Window(since, min(until, max(scene.now, incident.started_at)), scene.interval_s, zone, firing)
    panels = story(
        incident.group, incident.causes, window, lambda line: scene.history.traces(name, [line], number)[0]
    )
    return {"zone": zone, "incident": incident, "panels": panels}


def incident_list(scene: Scene, name: str | None, group: str | None, query: Query) -> dict[str, object]:
    incidents = open_first(scene.view.incidents if name is None else _incidents_of(scene, name, group))
    shown, paging = _paged(len(incidents), query.page, ROWS_A_PAGE)
    return {
        "zone": _common_zone(scene),
        "monitor": name,
        "group": group,
        "incidents": incidents[shown],
        "paging": paging,
    }


def _series(
    scene: Scene, monitor: MonitorView, group: str, window: Window, query: Query
) -> dict[str, object]:
    roll, bands = monitor.roll, monitor.bands
    if group not in roll.group_keys:
        raise NotFound(f"The monitor {monitor.name} has no group {group} at present.")
    at = roll.group_keys.index(group)
    members = np.flatnonzero(roll.group == at)
    if len(members) <= _MOST_SORTED:
        members = np.array(sorted(members.tolist(), key=roll.keys.__getitem__), np.intp)
    blamed = members[strongest(bands.blame[members])] if monitor.score[at] > 1 else members[:0]
    # While an alert waits out `keep_firing_for`, what caused it is still what the visitor came for.
    open_causes = (i.causes for i in _incidents_of(scene, monitor.name, group) if i.ended_at is None)
    earlier = {cause.series for causes in open_causes for cause in causes}
    first = [*blamed.tolist(), *(m for m in (members.tolist() if earlier else ()) if roll.keys[m] in earlier)]
    first_places = np.array(list(dict.fromkeys(first)), np.intp)
    order = np.concatenate([first_places, members[~np.isin(members, first_places)]])
    order = _matching(order, roll.keys, query.find)
    shown, paging = _paged(len(order), query.page, CHARTS_A_PAGE)
    places = order[shown].tolist()
    lines = [Line("score", group), *(Line("series", roll.keys[place]) for place in places)]
    score, *traces = scene.history.traces(monitor.name, lines)
    panels = []
    for place, trace in zip(places, traces, strict=True):
        key, unit = roll.keys[place], roll.units[place]
        reading = cause_at(bands, place, key, unit)
        panels.append(Panel("series", key, Plot(trace, window, unit), reading, place in blamed))
    return {
        "standing": _standing(monitor, at),
        "score": Panel(*lines[0], Plot(score, window)),
        "series": panels,
        "paging": paging,
    }


def _standing(monitor: MonitorView, at: int | None) -> Standing:
    if at is None:
        return Standing(monitor.name, "", State.NO_DATA.label, None)
    state, score = State(monitor.state[at]), _finite(monitor.score[at])
    return Standing(
        monitor.name,
        monitor.roll.group_keys[at],
        state.label,
        score,
        monitor.causes(at) if state in (FIRING, PENDING) and (score or 0) > 1 else (),
        _finite(monitor.learning_left_s[at]) if state == LEARNING else None,
        (float(monitor.muted_until[at]) or None) if state == MUTED else None,
    )


def _window(scene: Scene, monitor: MonitorView, group: str | None, query: Query) -> Window:
    """A daemon that has just started fills its charts with what it has."""
    recorded = scene.history.traces(monitor.name, [WORST])[0].start
    since = max(scene.now - RANGES_S[query.range], recorded[0] if recorded.size else scene.now)
    firing = [span_of(incident, scene.now) for incident in _incidents_of(scene, monitor.name, group)]
    since = min(since, scene.now - 20 * scene.interval_s)
    return Window(float(since), scene.now, scene.interval_s, monitor.settings.zone(), firing)


def _matching(places: Ints, keys: list[str], text: str) -> Ints:
    text = text.lower()
    return np.array([at for at in places.tolist() if text in keys[at].lower()], np.intp) if text else places


def _paged(total: int, page: int, size: int) -> tuple[slice, Paging]:
    pages = max(math.ceil(total / size), 1)
    page = min(max(page, 1), pages)
    return slice((page - 1) * size, page * size), Paging(page, pages, total)


def _incidents_of(scene: Scene, name: str, group: str | None) -> list[Incident]:
    return [i for i in scene.view.incidents if i.monitor == name and group in (None, i.group)]


def _recent(incidents: list[Incident]) -> dict[str, object]:
    return {"incidents": open_first(incidents)[:_RECENT_INCIDENTS], "incidents_total": len(incidents)}


def _common_zone(scene: Scene) -> tzinfo:
    zones = {monitor.settings.zone() for monitor in scene.view.monitors.values()}
    return zones.pop() if len(zones) == 1 else UTC


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
