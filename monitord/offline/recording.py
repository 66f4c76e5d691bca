"""What a report keeps of one monitor while the rows go by."""

import math
from itertools import islice
from typing import NamedTuple

import numpy as np

from monitord.alerting.causes import Cause
from monitord.alerting.events import Incident
from monitord.alerting.states import FIRING
from monitord.core.arrays import Floats, Ints
from monitord.engine.view import MonitorView, Roll, Verdicts, View
from monitord.model.rows import BLOCK_ROWS
from monitord.offline.measures import MERGE_S
from monitord.offline.tables.table import Chunk
from monitord.outputs.charts.tape import LEAD_ROWS, TAIL_ROWS, Clip, Tape, lines_of
from monitord.outputs.charts.trace import Line, Trace

MOST_CLOSE_UPS = 30
_STANDING_LINES = 200  # over all monitors; beyond them, a line is recorded only around its incidents
_FEWEST_LINES = 8
_BUCKETS = 1000
_BATCH_ROWS = 1024
_GLIMPSE_VALUES = 2_000_000
_SUSPECTS = 3


class Sighting(NamedTuple):
    """The highest score during a labelled incident."""

    time: float
    score: float
    group: str
    suspects: tuple[Cause, ...]


def _thin(trace: Trace) -> Floats:
    return trace.start // trace.fitting_step_s(_BUCKETS)


class Recording:
    """An alert's close-up has its incident's number, and a labelled incident's has a negative one."""

    def __init__(self, monitors: int) -> None:
        self.tape = Tape(_thin, _BATCH_ROWS)
        self.sightings: dict[int, Sighting] = {}
        self.units: dict[str, str] = {}  # of the series that are recorded throughout
        self.series = 0
        self.grouped = False
        self._monitors = monitors
        self._standing: list[Line] = []
        self._departed: dict[str, Trace] = {}  # of standing series that expired, which the tape forgets
        self._whole = True
        self._peaks: dict[int, float] = {}
        self._firing: dict[int, Incident] = {}
        self._labelled, self._labelled_at = 0, -math.inf
        self._roll: Roll | None = None
        self._keys: list[str] | None = None
        self._columns: Ints = np.empty(0, np.intp)
        self._slots: Ints = np.empty(0, np.intp)
        self._groups: Ints = np.empty(0, np.intp)

    def add(self, view: View, chunk: Chunk, times: Floats, verdicts: Verdicts, step_s: float) -> None:
        monitor = view.monitors[verdicts.monitor]
        if monitor.roll is not self._roll or chunk.keys is not self._keys:
            self._locate(monitor, chunk.keys, verdicts)
        score = verdicts.score.take(self._groups, axis=1)
        if self._firing or verdicts.transitions:
            self._note_alerts(view, verdicts, step_s)
        if score.size and (labelled := np.flatnonzero(chunk.labels[verdicts.rows] == 1)).size:
            self._note_label(monitor, verdicts, times, labelled, step_s)
        if not self._whole:
            rolling = (clip for clip in self.tape.clips.values() if clip.until >= times[0])
            self.tape.follow([*self._standing, *(line for clip in rolling for line in clip.traces)])
        values = chunk.values[verdicts.rows].take(self._columns, axis=1)
        values[:, self._columns < 0] = np.nan
        lower, upper, _ = verdicts.band()
        self.tape.record(monitor, times, score, values, (lower[:, self._slots], upper[:, self._slots]))

    def overview(self, key: str) -> Trace:
        """A standing series from the first row on, even if it expired on the way."""
        latest, earlier = self.tape.trace(Line("series", key)), self._departed.get(key)
        if earlier is None or not len(earlier.end):
            return latest
        return earlier.then(latest.after(earlier.end[-1])).fitted(_BUCKETS)

    def _locate(self, monitor: MonitorView, keys: list[str], verdicts: Verdicts) -> None:
        roll, column = monitor.roll, {key: at for at, key in enumerate(keys)}
        self._roll, self._keys = roll, keys
        self._columns = np.array([column.get(key, -1) for key in roll.keys], np.intp)
        self._slots = np.flatnonzero([key is not None for key in verdicts.keys])
        self._groups = np.flatnonzero([key is not None for key in verdicts.group_keys])
        room, present = max(_STANDING_LINES // self._monitors, _FEWEST_LINES), set(roll.keys)
        for key in (line.key for line in self._standing if line.kind == "series"):
            if key not in present and (key in self._departed or len(self._departed) < room):
                self._departed[key] = self.overview(key)
        standing = dict(islice(zip(roll.keys, roll.units, strict=True), room))
        self.units = {key: self.units[key] for key in self._departed} | standing
        self.series, self.grouped = len(present.union(self._departed)), bool(monitor.settings.by)
        self._standing = [Line("series", key) for key in standing]
        self._standing += [Line("score", key) for key in roll.group_keys[: room // 4]]
        size = len(roll.keys) + len(roll.group_keys)
        self._whole = len(self._standing) == size
        self.tape.follow(self._standing)
        glimpses = _GLIMPSE_VALUES // (self._monitors * BLOCK_ROWS * max(size, 1))
        self.tape.glimpse(0 if self._whole else min(glimpses, LEAD_ROWS))

    def _note_alerts(self, view: View, verdicts: Verdicts, step_s: float) -> None:
        """Only the strongest incidents keep their close-ups."""
        latest = {t.incident.id: t.incident for t in verdicts.transitions if t.incident}
        if self._firing or latest:
            # The engine's list has the causes at each one's peak so far.
            wanted = self._firing.keys() | latest.keys()
            for incident in reversed(view.incidents):
                if incident.id in wanted:
                    latest[incident.id] = incident
                    wanted.remove(incident.id)
                if not wanted:
                    break
        for number, incident in latest.items():
            if incident is self._firing.get(number):
                continue
            clip = self.tape.clips.setdefault(number, Clip(incident.started_at - LEAD_ROWS * step_s))
            clip.show(lines_of(incident.group, incident.causes[:_SUSPECTS]))
            self._peaks[number], self._firing[number] = incident.peak_score, incident
            if incident.ended_at is not None:
                clip.until = incident.ended_at + TAIL_ROWS * step_s
                del self._firing[number]
        if len(self._peaks) > 2 * MOST_CLOSE_UPS:
            # One that is still firing may yet become the strongest.
            ranked = sorted(self._peaks, key=lambda number: -self._peaks[number])
            spared = [number for number in ranked[MOST_CLOSE_UPS:] if number in self._firing]
            for number in set(ranked[MOST_CLOSE_UPS:]).difference(spared[: MOST_CLOSE_UPS // 2]):
                del self._peaks[number], self.tape.clips[number]
                self._firing.pop(number, None)

    def _note_label(
        self, monitor: MonitorView, verdicts: Verdicts, times: Floats, rows: Ints, step_s: float
    ) -> None:
        first, last = float(times[rows[0]]), float(times[rows[-1]])
        if first - self._labelled_at > max(MERGE_S, 1.5 * step_s):
            self._labelled -= 1
            if len(self.sightings) < MOST_CLOSE_UPS:
                self.tape.clips[self._labelled] = Clip(first - LEAD_ROWS * step_s)
        self._labelled_at, number = last, self._labelled
        if number not in self.tape.clips:
            return
        if (verdicts.state[rows] == FIRING).any():  # caught, so the alert's close-up shows it
            del self.tape.clips[number]
            self.sightings.pop(number, None)
            return
        self.tape.clips[number].until = last + max(TAIL_ROWS * step_s, MERGE_S)
        score = np.nan_to_num(verdicts.score[rows][:, self._groups])
        at, group = np.unravel_index(score.argmax(), score.shape)
        if number not in self.sightings or score[at, group] > self.sightings[number].score:
            roll, row = monitor.roll, int(rows[at])
            keys = verdicts.causes(row, int(self._groups[group]))
            places = [roll.keys.index(key) for key in keys] or np.flatnonzero(roll.group == group).tolist()
            suspects = tuple(
                Cause(roll.keys[place], roll.units[place], math.nan, None, None, None)
                for place in places[:_SUSPECTS]
            )
            key = roll.group_keys[group]
            self.sightings[number] = Sighting(float(times[row]), float(score[at, group]), key, suspects)
            self.tape.clips[number].show(lines_of(key, suspects))
