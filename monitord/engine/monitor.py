"""One monitor: all its groups, from samples to verdicts."""

import copy
from collections.abc import Collection
from functools import partial

import numpy as np
from msgspec.structs import replace

from monitord.alerting.bands import BandDrawer
from monitord.alerting.causes import Bands
from monitord.alerting.events import Transition
from monitord.alerting.incidents import Incidents
from monitord.alerting.labels import Excuse
from monitord.alerting.states import FIRING, LEARNING, MUTED, NO_DATA, OK, Timing
from monitord.alerting.tracker import AlertTracker
from monitord.core.arrays import Bools, Floats, Ints
from monitord.core.slots import Slots
from monitord.engine.maintenance import in_maintenance
from monitord.engine.members import Members
from monitord.engine.pace import Pace
from monitord.engine.roster import matching
from monitord.engine.scorer import Scorer
from monitord.engine.settings import MonitorSettings
from monitord.engine.snapshot import MonitorArrays, MonitorRecord
from monitord.engine.view import MonitorView, Roll, Verdicts
from monitord.model.scored import Scored


class _Heard(Slots):
    value: Floats  # each series' latest, for an `accept` that comes just after a lost sample

    def __init__(self) -> None:
        super().__init__(value=np.nan)


class Monitor:
    def __init__(
        self, name: str, settings: MonitorSettings, members: Members, incidents: Incidents, live: bool
    ) -> None:
        self.name, self.settings, self.members = name, settings, members
        self._layout = members.layout
        self._zone = settings.zone()
        self.scorer = scorer = Scorer(settings, self._layout, live)
        self._drawer = BandDrawer(self._layout, scorer.baseline.scale, scorer.limits)
        timing = Timing(settings.for_, settings.keep_firing_for, settings.resolve_below, settings.lost_after)
        self.tracker = AlertTracker(
            name, timing, self._layout, incidents, self._drawer, scorer.learning, scorer.threshold
        )
        self._excuses: dict[tuple[str, int], Excuse] = {}
        self._fleet_groups = 1
        self._heard = self._layout.series.add("heard", _Heard()) if live else None
        self._muted_until = 0.0
        self._opened = -1  # the version of the layout that the scorer's parameters are for
        self._latest: tuple[int, Scored] | None = None
        self._roll: tuple[int, Roll, Ints, Ints] | None = None

    def reopen(self) -> None:
        """Have the block's parameters worked out again before the next row."""
        self._opened = -1

    def begin_block(self) -> None:
        """Groups that join later count from the next block, so it does not matter how the rows come."""
        self._fleet_groups = self.members.fleet_groups()
        self.reopen()

    def excuse(self, excuses: dict[tuple[str, int], Excuse]) -> None:
        self._excuses = excuses
        self.reopen()

    def step(
        self, pace: Pace, rows: slice, times: Floats, steps_s: Floats, held: Floats, fresh: Floats
    ) -> Verdicts:
        """Judge rows of the open block, given the intake's tables."""
        layout = self._layout
        self._open(pace)
        values = held.take(self.members.columns, axis=1)
        if self._heard:
            np.copyto(self._heard.value, values[-1], where=values[-1] == values[-1])
        fresh = values if fresh is held else fresh.take(self.members.columns, axis=1)
        muted = self._muted(times)
        scored = self.scorer.score(pace.block_rows, times, steps_s, values, muted)
        states, transitions = self.tracker.follow(times, scored, muted)
        self.scorer.keep(pace.block_rows, fresh, (scored.score > 1) | (states == FIRING), muted)
        self._latest = layout.version, scored
        return Verdicts(
            self.name,
            rows,
            scored.score,
            states,
            scored.blame,
            layout.group,
            layout.keys,
            layout.group_keys,
            transitions,
            partial(self._drawer.band, scored),
        )

    def close(self, pace: Pace) -> None:
        self._open(pace)
        self.scorer.close(pace)
        self.tracker.rate.age(pace.block_span_s)
        self.reopen()

    def expire(self, columns: Ints, time: float) -> list[Transition]:
        slots, emptied = self.members.leaving(columns)
        ended = self.tracker.resolve(np.r_[emptied, self.tracker.blaming(slots)], time, "data lost", NO_DATA)
        self.members.remove(columns)
        return ended

    def accept(self, groups: Ints, pace: Pace) -> list[Transition]:
        """Take these groups' present values as normal. A broken limit stays broken."""
        self._open(pace)
        latest = self._heard.value if self._heard else self._scored(pace).rows.values[-1]
        self.scorer.accept(np.flatnonzero(np.isin(self._layout.group, groups)), pace, latest)
        broken = self.scorer.limits.broken(latest[None])
        still = np.zeros(self._layout.groups.size, bool) if broken is None else self._layout.any(broken)[0]
        self.reopen()
        self._latest = None
        return self.tracker.resolve(groups[~still[groups]], pace.last_time or 0.0, "accepted", OK)

    def reset(self, groups: Ints, time: float) -> list[Transition]:
        ended = self.tracker.resolve(groups, time, "reset", LEARNING)
        muted_until = self.tracker.standing.muted_until.copy()
        self._layout.series.clear(np.flatnonzero(np.isin(self._layout.group, groups)))
        self._layout.groups.clear(groups)
        self.tracker.standing.muted_until = muted_until
        self._latest = None
        self.reopen()
        return ended

    def mute(self, groups: Ints | None, time: float, until: float) -> list[Transition]:
        """`None` is the whole monitor, groups yet to come included.

        A group is muted until the later of its own mute and the monitor's. Ending a mute ends both.
        """
        own, ends = self.tracker.standing.muted_until, until <= time
        if groups is None:
            self._muted_until, groups = 0.0 if ends else until, self.members.groups.used()
            own[ends | (own < 0)] = 0
        else:
            own[groups] = -self._muted_until if ends else until
        if ends:
            return []
        ended = self.tracker.resolve(groups, time, "muted", MUTED)
        self.tracker.alerts.state[groups] = MUTED
        return ended

    def view(self, pace: Pace) -> MonitorView:
        self._open(pace)
        layout, scorer, tracker = self._layout, self.scorer, self.tracker
        roll, series, groups = self._current_roll()
        scored = self._scored(pace)
        score, state = scored.score[-1], tracker.alerts.state
        progress = layout.peak(scorer.warmup.progress()[None])[0]
        left = scorer.rows_left()  # a group is ready with the first of its series
        left = left.max(initial=0.0) - layout.peak((left.max(initial=0.0) - left)[None])[0]
        density = scorer.detector.density(scored.rows, scored.threshold)
        p_value = scorer.detector.p_value(scored.rows)
        judged = np.where(np.isnan(score) | (progress < 1), np.nan, 0.0)
        return MonitorView(
            name=self.name,
            settings=self.settings,
            roll=roll,
            bands=Bands._make(array[series] for array in self._drawer.bands(scored)),
            score=score[groups],
            state=state[groups],
            ready=((progress >= 1) & (state != LEARNING))[groups],
            progress=progress[groups],
            learning_left_s=left[groups] * scored.rows.step_s[-1],
            muted_until=self._mute_ends()[groups],
            log_density=density and (density.log_density + judged)[groups],
            log_epsilon=density and (density.log_epsilon + judged)[groups],
            p_value=None if p_value is None else (p_value + judged)[groups],
            alerts_per_week=tracker.rate.per_week(),
            alerts_total=tracker.rate.total,
        )

    def save(self) -> tuple[MonitorRecord, MonitorArrays]:
        layout = self._layout
        rate, versions = copy.copy(self.tracker.rate), self._versions()
        record = MonitorRecord(
            layout.keys[:], layout.group_keys[:], rate, self._muted_until, versions, self._fleet_groups
        )
        return record, MonitorArrays(layout.series.arrays(), layout.groups.arrays())

    def restore(
        self, record: MonitorRecord, arrays: MonitorArrays, alerts: bool, revived: Collection[str] = ()
    ) -> bool:
        """Take over what applies to the series and groups that it has now, and say whether anything did.

        What groups have learned goes with their series: none of it applies if none of those is here, and a
        group that was `revived` keeps what it has unless one of its series is in the record.
        """
        layout, matched, versions = self._layout, False, self._versions()
        for axis, parts in arrays._asdict().items():
            for path in (f"{axis}/{name}" for name in parts.keys() & getattr(layout, axis).parts.keys()):
                if (saved_version := record.versions.get(path, 1)) != versions.get(path, 1):
                    raise ValueError(f"{path} has version {saved_version}, from which there is no migration")
        series, groups = matching(record.keys, layout.keys), matching(record.group_keys, layout.group_keys)
        taken = np.isin(groups[1], layout.group[series[1]])
        if series[1].size or not any(record.keys):
            taken |= np.array([layout.group_keys[at] not in revived for at in groups[1].tolist()], bool)
        own_mutes = self.tracker.standing.muted_until.copy()
        for store, saved, learned, alerting in (
            (layout.series, arrays.series, series, series),
            (layout.groups, arrays.groups, (groups[0][taken], groups[1][taken]), groups),
        ):
            for name in [name for name in store.parts if name in saved]:
                source, target = alerting if name.startswith("alerts") else learned
                if target.size and (alerts or not name.startswith("alerts")):
                    store.parts[name].adopt(saved[name], source, target)
                    matched |= not name.startswith("alerts")
        if alerts:
            self.tracker.rate, self._muted_until = copy.copy(record.rate), record.muted_until
            self._fleet_groups, muted_until = record.fleet_groups, self.tracker.standing.muted_until
            np.copyto(muted_until, own_mutes, where=muted_until == 0)
        self.reopen()
        return matched

    def revive(self, record: MonitorRecord, arrays: MonitorArrays, revived: Collection[str]) -> bool:
        """Before `restore`, take over dormant state with its mutes. Its alerts ended when it was left."""
        if any(record.keys) and not matching(record.keys, self._layout.keys)[1].size:
            record = replace(record, group_keys=[])  # They stay dormant with their series, mutes and all.
        matched = self.restore(record, arrays, True, revived)
        muted_until = self.tracker.standing.muted_until.copy()
        for store in (self._layout.series, self._layout.groups):
            for name, part in store.parts.items():
                if name.startswith("alerts"):
                    part.clear(np.arange(store.size))
        self.tracker.standing.muted_until = muted_until
        return matched

    def _versions(self) -> dict[str, int]:
        stores = {"series": self._layout.series, "groups": self._layout.groups}
        every = {
            f"{axis}/{name}": part for axis, store in stores.items() for name, part in store.parts.items()
        }
        return {path: part.VERSION for path, part in every.items() if part.VERSION != 1}

    def _open(self, pace: Pace) -> None:
        if self._opened != self._layout.version:
            self._opened = self._layout.version
            self.scorer.open(pace.block_time, self._fleet_groups, self._excused())

    def _excused(self) -> Floats | None:
        """[amount or share, side, series]."""
        if not self._excuses:
            return None
        excused, slots = np.zeros((2, 2, self._layout.series.size)), self._excused_slots()
        for (key, side), excuse in self._excuses.items():
            if key in slots:
                excused[:, side, slots[key]] = excuse
        return excused

    def _excused_slots(self) -> dict[str | None, int]:
        wanted = {key for key, _ in self._excuses}
        return {key: slot for slot, key in enumerate(self._layout.keys) if key in wanted}

    def _muted(self, times: Floats) -> Bools | None:
        until = self.tracker.standing.muted_until
        if not (self.settings.maintenance or self._muted_until or until.any()):
            return None
        muted: Bools = times[:, None] < self._mute_ends()
        muted |= in_maintenance(self.settings.maintenance, self._zone, times)[:, None]
        return muted if muted.any() else None

    def _mute_ends(self) -> Floats:
        """By group. One that was let out of the monitor's mute holds the negative of that mute's end."""
        own = self.tracker.standing.muted_until
        return np.where(own == -self._muted_until, 0.0, np.maximum(own, self._muted_until))

    def _scored(self, pace: Pace) -> Scored:
        """The latest row; an empty one if there is none for the present series."""
        if self._latest and self._latest[0] == self._layout.version:
            return self._latest[1].through(len(self._latest[1].score) - 1)
        return self.scorer.blank(pace.last_time or 0.0, pace.last_wait_s or 0.0)

    def _current_roll(self) -> tuple[Roll, Ints, Ints]:
        layout = self._layout
        if self._roll is None or self._roll[0] != layout.version:
            series, groups = self.members.series.used(), self.members.groups.used()
            roll = Roll(
                keys=[key for key in layout.keys if key is not None],
                units=[layout.units[slot] for slot in series.tolist()],
                group=np.searchsorted(groups, layout.group[series]),
                group_keys=[key for key in layout.group_keys if key is not None],
            )
            self._roll = layout.version, roll, series, groups
        return self._roll[1:]
