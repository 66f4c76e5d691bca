"""A monitor's alerts: their states row by row, and the story of each change."""

import math

import msgspec
import numpy as np

from monitord.alerting.bands import BandDrawer, main_causes
from monitord.alerting.causes import Bands, Cause, causes
from monitord.alerting.events import Reason, Transition
from monitord.alerting.incidents import Incidents
from monitord.alerting.states import FIRING, MUTED, NO_DATA, OK, PENDING, Alerts, State, States, Timing
from monitord.core.arrays import Bools, Floats, Ints
from monitord.core.slots import Slots
from monitord.model.layout import Layout
from monitord.model.learning import Learning
from monitord.model.scored import Finding, Scored
from monitord.model.thresholds.threshold import Threshold

_WEEK_S = 604800
_RATE_MEMORY_S = 4 * _WEEK_S
_NEW_PEAK = 1.02  # smaller rises of the score are not worth a new explanation
_MOST_SEPARATE = 20  # transitions of one kind in one row; beyond that they are counted


class Rate(msgspec.Struct):
    """The alerts that a monitor has raised."""

    total: int = 0
    recent: float = 0.0
    recent_s: float = 0.0

    def age(self, elapsed_s: float) -> None:
        kept = math.exp(-elapsed_s / _RATE_MEMORY_S)
        self.recent, self.recent_s = self.recent * kept, self.recent_s * kept + elapsed_s

    def per_week(self) -> float:
        """In its first week, simply the count so far."""
        return self.recent * _WEEK_S / max(self.recent_s, _WEEK_S)


class _Suspects(Slots):
    suspect: Bools  # a main cause in its group's latest anomalous row

    def __init__(self) -> None:
        super().__init__(suspect=False)


class _Standing(Slots):
    peak_score: Floats
    by_limit: Bools  # in its latest anomalous row
    muted_until: Floats

    def __init__(self) -> None:
        super().__init__(peak_score=0.0, by_limit=False, muted_until=0.0)


class AlertTracker:
    def __init__(
        self,
        name: str,
        timing: Timing,
        layout: Layout,
        incidents: Incidents,
        drawer: BandDrawer,
        learning: Learning,
        threshold: Threshold,
    ) -> None:
        self._name, self._layout, self._incidents = name, layout, incidents
        self._drawer, self._learning, self._threshold = drawer, learning, threshold
        self.alerts = layout.groups.add("alerts", Alerts(timing))
        self.standing = layout.groups.add("alerts.standing", _Standing())
        self._suspects = layout.series.add("alerts.suspects", _Suspects())
        self.rate = Rate()

    def follow(self, times: Floats, scored: Scored, muted: Bools | None) -> tuple[States, list[Transition]]:
        """The state of each group after each row, and the changes."""
        if muted is None and self.alerts.rest(scored.score):
            return np.full(scored.score.shape, OK, np.int8), []
        layout, alerts = self._layout, self.alerts
        states = np.empty(scored.score.shape, np.int8)
        transitions: list[Transition] = []
        missing = np.isnan(scored.rows.values)
        present, over = layout.any(~missing), scored.score > 1
        main, by_limit = main_causes(layout, scored.blame), np.zeros_like(over)
        if scored.findings is not None:
            by_limit = layout.any(scored.findings == Finding.BROKEN_LIMIT)
        anomalous = over[:, layout.group]
        muted = np.zeros_like(over) if muted is None else muted
        calm = np.logical_and.reduce((scored.score <= 1) & ~muted, axis=1).tolist()
        resting = False
        for row, step_s in enumerate(scored.rows.step_s.tolist()):
            if resting := calm[row] and (resting or alerts.rest(scored.score[row])):
                states[row] = OK
                continue
            was, score, heard = alerts.state, scored.score[row], present[row]
            np.copyto(self._suspects.suspect, main[row], where=anomalous[row])
            lost = self._suspects.suspect & missing[row]
            if lost.any():  # its other series may look fine, but the trouble was not in them
                heard = heard & ~(layout.any(lost[None])[0] & (was == FIRING) & ~over[row])
            np.copyto(self.standing.by_limit, by_limit[row], where=over[row])
            if (unjudged := np.isnan(score)).any():  # a model that is learning again has not seen it end
                heard = heard & ~(unjudged & (was == FIRING) & ~self.standing.by_limit)
            alerts.step(step_s, score, heard, muted[row])
            states[row] = state = alerts.state
            peaked = (state == FIRING) & (score > self.standing.peak_score * _NEW_PEAK)
            if (peaked | (state != was)).any():
                transitions += self._tell(float(times[row]), was, peaked, scored.through(row))
        return states, transitions

    def blaming(self, slots: Ints) -> Ints:
        """The groups whose alerts are about these series."""
        return self._layout.group[slots[self._suspects.suspect[slots]]]

    def resolve(self, groups: Ints, time: float, reason: Reason, state: int) -> list[Transition]:
        """End these groups' alerts now."""
        state_now = self.alerts.state[groups]
        active = np.flatnonzero(np.bincount(groups[(state_now == PENDING) | (state_now == FIRING)]))
        ended = [self._end(g, time, reason, state) for g in active.tolist() if self.alerts.state[g] == FIRING]
        self.alerts.clear(active)
        self.alerts.state[active] = state
        return ended

    def _tell(self, time: float, was: States, peaked: Bools, scored: Scored) -> list[Transition]:
        state, score, keys = self.alerts.state, scored.score[0], self._layout.group_keys
        changed = state != was
        drawn = self._drawer.bands(scored) if (peaked | (changed & (state == PENDING))).any() else None
        told = []
        for group in np.flatnonzero(peaked).tolist():
            key, peak, why = keys[group] or "", float(score[group]), self._causes(drawn, group)
            self.standing.peak_score[group] = peak
            if not changed[group]:
                self._incidents.peak(self._name, key, peak, why)
                continue
            incident = self._incidents.start(self._name, key, time, peak, why)
            told.append(Transition(time, self._name, key, State(was[group]), State.FIRING, why, incident))
            self.rate.total += 1
            self.rate.recent += 1
        for group in np.flatnonzero(changed & (was == FIRING)).tolist():
            told.append(self._end(group, time, self._reason(group, scored), int(state[group])))

        others = np.flatnonzero(changed & (was != FIRING) & (state != FIRING))
        others = others[[keys[group] is not None for group in others.tolist()]]
        kinds = was[others] * len(State) + state[others]
        for kind in sorted(set(kinds.tolist())):
            groups, (old, new) = others[kinds == kind].tolist(), map(State, divmod(kind, len(State)))
            if len(groups) > _MOST_SEPARATE:
                told.append(Transition(time, self._name, keys[groups[0]] or "", old, new, count=len(groups)))
                continue
            for group in groups:
                why = self._causes(drawn if new == PENDING else None, group)
                told.append(Transition(time, self._name, keys[group] or "", old, new, why))
        return told

    def _causes(self, drawn: Bands | None, group: int) -> tuple[Cause, ...]:
        if drawn is None:
            return ()
        slots = self._layout.slots_of(group)
        return causes(drawn, slots, self._layout.keys, self._layout.units)

    def _reason(self, group: int, scored: Scored) -> Reason:
        state = self.alerts.state[group]
        if state in (NO_DATA, MUTED):
            return "data lost" if state == NO_DATA else "muted"
        slots = self._layout.slots_of(group)
        slots = slots[self._suspects.suspect[slots]]
        return "accepted" if self._learning.was_accepted(slots, scored.rows) else "recovered"

    def _end(self, group: int, time: float, reason: Reason, state: int) -> Transition:
        key = self._layout.group_keys[group] or ""
        self.standing.peak_score[group] = 0
        self._suspects.suspect[self._layout.slots_of(group)] = False
        incident = self._incidents.end(self._name, key, time, reason)
        if reason in ("recovered", "accepted") and not incident.broke_limit:
            self._threshold.count_alert(group)
        return Transition(time, self._name, key, State.FIRING, State(state), incident=incident)
