"""The one engine behind the daemon, replay, backfill and tuning."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from monitord.alerting.events import Incident, Transition
from monitord.alerting.incidents import Incidents
from monitord.alerting.labels import is_excused
from monitord.alerting.states import FIRING, OK, State
from monitord.core.arrays import Floats, Ints
from monitord.core.errors import UserError
from monitord.core.keys import make_key, split_key
from monitord.engine.catalogue import Catalogue, Describe, Entry, Origin
from monitord.engine.intake import Intake
from monitord.engine.members import Members
from monitord.engine.monitor import Monitor
from monitord.engine.pace import Pace
from monitord.engine.selector import Selector, choices, selects
from monitord.engine.settings import EngineSettings
from monitord.engine.snapshot import Record, Snapshot
from monitord.engine.view import Verdicts, View
from monitord.series import Reading, Shard

_WHOLE = Shard()


class Labelled(NamedTuple):
    incident: Incident
    excused: list[str]  # The series among its causes whose like will now pass without an alert.


class Engine:
    """The same samples give the same verdicts, however many come at once.

    >>> from monitord.engine.settings import MonitorSettings
    >>> engine = Engine(EngineSettings(monitors={"api": MonitorSettings()}))
    >>> latency = np.random.default_rng(0).normal(50, 2, (300, 1))
    >>> latency[250:] += 400
    >>> for verdicts in engine.step(np.arange(300) * 5.0, {"file": Reading(["latency"], latency)}):
    ...     for transition in verdicts.transitions:
    ...         print(transition.new.label)
    ok
    pending
    firing
    """

    def __init__(
        self,
        settings: EngineSettings,
        describe: Describe = lambda name: Origin(),
        shard: Shard = _WHOLE,
        live: bool = False,
    ) -> None:
        """`live` lets a detector fit in the background; otherwise it is waited for, which is repeatable."""
        self._settings = settings
        self._pace = Pace()
        self._incidents = Incidents()
        self._intake = Intake(Catalogue(settings, describe), settings.max_series, self._joined)
        self._monitors = {
            name: Monitor(name, m, Members(name, m.by, settings.interval, shard), self._incidents, live)
            for name, m in settings.monitors.items()
        }

    def step(self, times: Floats, readings: Mapping[str, Reading]) -> Iterator[Verdicts]:
        """Judge rows at these Unix times, a few at a time, as the result is iterated over.

        `readings` is by source. One that has nothing new is left out; a series that it lacks is missing.
        """
        pace = self._pace
        times, steps_s = pace.follow(times, self._settings.interval)
        for rows, opens in pace.chunks(times):
            expired = self._turn(float(times[rows.start])) if opens else {}
            fresh = self._intake.table(readings, rows, pace.elapsed_s)
            held = self._intake.hold(fresh, steps_s[rows], pace.elapsed_s)
            judged = [
                m.step(pace, rows, times[rows], steps_s[rows], held, fresh) for m in self._monitors.values()
            ]
            pace.fill(times[rows], steps_s[rows])
            for verdicts in judged:
                verdicts.transitions[:0] = expired.get(verdicts.monitor, ())
                yield verdicts

    def tick(self, time: float, readings: Mapping[str, Reading]) -> list[Transition]:
        """Judge one row."""
        return [
            change for verdicts in self.step(np.array([time]), readings) for change in verdicts.transitions
        ]

    def view(self) -> View:
        """It costs about as much as a tick, so ask only when someone looks."""
        monitors = {name: monitor.view(self._pace) for name, monitor in self._monitors.items()}
        return View(
            self._pace.last_time, monitors, self.incidents(), self._intake.tracked, self._intake.refused
        )

    def incidents(self) -> list[Incident]:
        return list(self._incidents.by_id.values())

    @property
    def refused_series(self) -> int:
        return self._intake.refused

    def accept(self, name: str, labels: Selector | None = None) -> list[Transition]:
        """Take the present values as normal, in the groups that have these labels or in all."""
        return self._monitor(name).accept(self._groups(name, labels), self._pace)

    def reset(self, name: str, labels: Selector | None = None) -> list[Transition]:
        """Forget, and learn again. That includes what the labels of these groups' incidents did."""
        monitor, groups = self._monitor(name), self._groups(name, labels)
        ended = monitor.reset(groups, self._pace.last_time or 0.0)
        keys = monitor.members.groups.keys
        self._incidents.forget(name, {keys[group] or "" for group in groups.tolist()} if labels else None)
        monitor.excuse(self._incidents.excuses(name))
        return ended

    def mute(
        self, name: str, until: float, labels: Selector | None = None, now: float | None = None
    ) -> list[Transition]:
        """No alerts and no learning before a Unix time. A time in the past ends a mute.

        `now` is by the clock that `until` was read from. The engine's own goes back to it, if it ran ahead.
        """
        monitor, groups = self._monitor(name), self._groups(name, labels) if labels else None
        if now is not None and now < (self._pace.last_time or 0.0):
            self._pace.last_time = now
        return monitor.mute(groups, self._pace.last_time or 0.0, until)

    def label(self, number: int, label: Literal["real", "noise"]) -> Labelled:
        incident = self._incidents.label(number, label)
        excuses = self._incidents.excuses(incident.monitor)
        if incident.monitor in self._monitors:
            self._monitors[incident.monitor].excuse(excuses)
        return Labelled(incident, [cause.series for cause in incident.causes if is_excused(cause, excuses)])

    def snapshot(self) -> Snapshot:
        saved = {name: monitor.save() for name, monitor in self._monitors.items()}
        records = {name: record for name, (record, _) in saved.items()}
        roster = self._intake.roster
        record = Record(
            copy.copy(self._pace), roster.keys[:], records, self.incidents(), self._incidents.next_id
        )
        return Snapshot(record, roster.store.arrays(), {name: arrays for name, (_, arrays) in saved.items()})

    def restore(self, snapshot: Snapshot, dormant: Sequence[Snapshot] = ()) -> list[Transition]:
        """In a new engine, take over whatever still applies. Alerts of groups that are gone are resolved.

        `dormant` is state from earlier configs, oldest first. It fills in what the snapshot lacks.
        """
        record, intake = snapshot.record, self._intake
        self._pace = copy.copy(record.pace)
        intake.restore(record.keys, snapshot.intake, record.pace.elapsed_s)
        for old in reversed(dormant):
            wanted = set(old.record.keys)
            for name, saved in old.record.monitors.items():
                intake.track(
                    [key for key in saved.keys if key and key in wanted], record.pace.elapsed_s, name
                )
        revived: dict[str, set[str]] = {name: set() for name in self._monitors}  # the keys of groups
        for old in dormant:
            for name in old.monitors.keys() & self._monitors.keys():
                saved = old.record.monitors[name]
                if not self._monitors[name].revive(saved, old.monitors[name], revived[name]):
                    continue
                if old.record.keys:
                    revived[name].update(key for key in saved.group_keys if key is not None)
                if old.record.pace.block_time != record.pace.block_time:
                    # Its open block holds samples of another time, which must not be learned as this one's.
                    self._pace.end_block()
        self._incidents.restore(record.incidents, record.next_incident)
        for name, monitor in self._monitors.items():
            if name in record.monitors:
                monitor.restore(record.monitors[name], snapshot.monitors[name], True, revived[name])
            monitor.excuse(self._incidents.excuses(name))
        time, ended = record.pace.last_time or 0.0, []
        for name, group in list(self._incidents.open):
            kept = self._monitors.get(name)
            slot = kept.members.group_slots.get(group) if kept else None
            if kept is None or slot is None or kept.tracker.alerts.state[slot] != FIRING:
                incident = self._incidents.end(name, group, time, "removed")
                ended.append(Transition(time, name, group, State.FIRING, State.NO_DATA, incident=incident))
            elif not kept.tracker.blaming(
                kept.members.layout.slots_of(slot)
            ).size:  # its causes are not watched now
                ended += kept.tracker.resolve(np.array([slot]), time, "removed", OK)
        return ended

    def adopt(self, other: "Engine", taken: Mapping[str, set[str]]) -> None:
        """Take over what another engine learned from history, but none of its alerts.

        `taken` has, by monitor, the keys of the series and of the groups to take.
        """
        for engine in (self, other):
            engine._close()
        record, _, arrays = other.snapshot()
        for name, keys in taken.items():
            saved = record.monitors[name]
            saved.keys = [key if key in keys else None for key in saved.keys]
            saved.group_keys = [key if key in keys else None for key in saved.group_keys]
            self._intake.track([key for key in saved.keys if key], self._pace.elapsed_s)
            parts = arrays[name] if keys.intersection(saved.group_keys) else arrays[name]._replace(groups={})
            self._monitors[name].restore(saved, parts, alerts=False)

    def _close(self) -> None:
        if self._pace.block_rows:
            for monitor in self._monitors.values():
                monitor.close(self._pace)
        self._pace.end_block()

    def _turn(self, time: float) -> dict[str, list[Transition]]:
        """Learn the open block, let old series go, and start the next block."""
        self._close()
        self._pace.block_time = time
        self._incidents.prune()
        expired = self._intake.expire(self._pace.elapsed_s - self._settings.expire_after)
        ended = {name: m.expire(expired, time) for name, m in self._monitors.items()} if expired.size else {}
        for monitor in self._monitors.values():
            monitor.begin_block()
        return ended

    def _joined(self, keys: list[str], columns: Ints, entries: list[Entry]) -> None:
        for name, monitor in self._monitors.items():
            mine = [at for at, entry in enumerate(entries) if name in entry.monitors]
            monitor.members.add(
                [keys[at] for at in mine], columns[mine].tolist(), [entries[at].origin for at in mine]
            )

    def _monitor(self, name: str) -> Monitor:
        if name not in self._monitors:
            raise UserError(f"there is no monitor {name!r}; there are: {', '.join(self._monitors)}")
        return self._monitors[name]

    def _groups(self, name: str, labels: Selector | None) -> Ints:
        """Every value must pick a group, or a mistyped one would pass unnoticed."""
        slots, wanted = self._monitor(name).members.group_slots, choices(labels or {})
        found = [key for key in slots if selects(wanted, key)]
        for label, values in wanted.items():
            picked = {split_key(key)[1][label] for key in found}
            if lacking := [value for value in values if value not in picked]:
                named = {other: "|".join(some) for other, some in (wanted | {label: lacking}).items()}
                raise UserError(f"no group of {name!r} has the labels {make_key('', named)}")
        return np.array([slots[key] for key in found], np.intp)
