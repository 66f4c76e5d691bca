"""The last day or so of the daemon, in a few megabytes however many series it watches.

The first `STANDING_LINES` are shared out among the monitors and always recorded. `PASSING_LINES` more go to
whatever alerts or is looked at. History is held by name, so it outlives a reload; it is not saved.
"""

import math
from collections.abc import Iterable
from itertools import chain, islice

import numpy as np

from monitord.alerting.events import Incident
from monitord.alerting.states import PENDING
from monitord.core.arrays import Floats
from monitord.engine.view import MonitorView, Roll, View
from monitord.outputs.charts.tape import LEAD_ROWS, TAIL_ROWS, Clip, Tape, lines_of
from monitord.outputs.charts.trace import Line, Trace

STANDING_LINES = 160
PASSING_LINES = 96
MOST_CLIPS = 40
SPAN_S = 26 * 3600
_MOST_ALERTING = 12  # groups of one monitor that are followed at once; the first to fire have them
_BUCKETS_AN_OCTAVE = 48  # between one age and twice that
_LONGEST_STEP_S = 512
_GLIMPSE_VALUES = 500_000
_BATCH_ROWS = 60


def _thin(trace: Trace) -> Floats:
    age_s = trace.end[-1] - trace.end
    step_s = 2 ** np.floor(np.log2(np.clip(age_s / _BUCKETS_AN_OCTAVE, 2**-7, _LONGEST_STEP_S)))
    return np.where(age_s < SPAN_S, trace.start // step_s * step_s, np.nan)


class History:
    def __init__(self) -> None:
        self._tapes: dict[str, Tape] = {}
        self._rolls: dict[str, Roll] = {}
        self._standing: dict[str, set[Line]] = {}
        self._passing: dict[tuple[str, Line], tuple[float, float]] = {}  # when last alerting, last looked at
        self._clips: dict[int, str] = {}  # each one's monitor, oldest first
        self._incidents: list[Incident] = []
        self._open: dict[str, list[Incident]] = {}
        self._time = -math.inf
        self._moved = False

    def record(self, view: View, interval_s: float) -> None:
        """Call it after each tick."""
        if view.time is None or view.time == self._time:
            return
        self._time = view.time
        rolls = {name: monitor.roll for name, monitor in view.monitors.items()}
        if len(rolls) != len(self._rolls) or any(r is not self._rolls.get(n) for n, r in rolls.items()):
            self._share_out(rolls)
        if view.incidents != self._incidents:
            self._note(view.incidents, interval_s)
        for name, monitor in view.monitors.items():
            if len(self._standing[name]) < len(monitor.roll.keys) + len(monitor.roll.group_keys):
                self._want(name, self._alerting(monitor), alerting=True)
        self._refollow()
        times = np.array([view.time])
        for name, monitor in view.monitors.items():
            self._tapes[name].record(monitor, times, monitor.score[None], monitor.bands.value[None])

    def traces(self, monitor: str, lines: list[Line], incident: int | None = None) -> list[Trace]:
        """What there is of these lines. Those not being recorded are from now on, if there is room."""
        if monitor not in self._tapes:
            return [Trace().pick([line]) for line in lines]
        if incident is None:
            self._want(monitor, lines, alerting=False)
            self._refollow()
        return [self._tapes[monitor].trace(line, incident) for line in lines]

    def _share_out(self, rolls: dict[str, Roll]) -> None:
        """Small monitors come first, and leave what they do not need to the larger."""
        self._rolls, self._standing, self._moved = rolls, {}, True
        self._tapes = {name: self._tapes.get(name) or Tape(_thin, _BATCH_ROWS) for name in rolls}
        self._clips = {number: name for number, name in self._clips.items() if name in rolls}
        sizes = {name: len(roll.keys) + len(roll.group_keys) for name, roll in rolls.items()}
        glimpses, room = min(_GLIMPSE_VALUES // max(sum(sizes.values()), 1), LEAD_ROWS), STANDING_LINES
        for done, name in enumerate(sorted(rolls, key=sizes.__getitem__)):
            scores = (Line("score", key) for key in rolls[name].group_keys)
            series = (Line("series", key) for key in rolls[name].keys)
            self._standing[name] = set(islice(chain(scores, series), room // (len(rolls) - done)))
            room -= len(self._standing[name])
            self._tapes[name].glimpse(glimpses if len(self._standing[name]) < sizes[name] else 0)

    def _note(self, incidents: list[Incident], interval_s: float) -> None:
        """Open, widen and close the incidents' close-ups."""
        self._incidents, self._open = incidents, {}
        for incident in incidents:
            tape = self._tapes.get(incident.monitor)
            if tape is None:
                continue
            if (
                incident.ended_at is None
                and len(self._open.setdefault(incident.monitor, [])) < _MOST_ALERTING
            ):
                self._open[incident.monitor].append(incident)
                self._clips[incident.id] = incident.monitor
                clip = tape.clips.setdefault(incident.id, Clip(incident.started_at - LEAD_ROWS * interval_s))
                clip.show(lines_of(incident.group, incident.causes))
            elif incident.ended_at is not None and incident.id in tape.clips:
                tape.clips[incident.id].until = incident.ended_at + TAIL_ROWS * interval_s
        for number in list(self._clips)[:-MOST_CLIPS]:
            del self._tapes[self._clips.pop(number)].clips[number]

    def _alerting(self, monitor: MonitorView) -> list[Line]:
        firing = self._open.get(monitor.name, [])
        lines = [line for incident in firing for line in lines_of(incident.group, incident.causes)]
        pending = np.flatnonzero(monitor.state == PENDING)
        for group in pending[np.argsort(-monitor.score[pending])[: _MOST_ALERTING - len(firing)]].tolist():
            lines += lines_of(monitor.roll.group_keys[group], monitor.causes(group))
        return lines

    def _want(self, monitor: str, lines: Iterable[Line], alerting: bool) -> None:
        for line in lines:
            if line.kind != "worst" and line not in self._standing[monitor]:
                self._moved |= (monitor, line) not in self._passing
                alerted, _ = self._passing.get((monitor, line), (-math.inf, 0.0))
                self._passing[monitor, line] = self._time if alerting else alerted, self._time
        if len(self._passing) > PASSING_LINES:
            # What alerted within the hour outranks what was only looked at; otherwise the latest wins.
            ranked = sorted(self._passing.items(), key=lambda item: max(item[1][0] + 3600, item[1][1]))
            self._passing = dict(ranked[-PASSING_LINES:])

    def _refollow(self) -> None:
        if not self._moved:
            return
        self._moved = False
        for name, tape in self._tapes.items():
            tape.follow(chain(self._standing[name], (line for owner, line in self._passing if owner == name)))
