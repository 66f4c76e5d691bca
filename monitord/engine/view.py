"""What the engine tells the outside. Nothing here changes after it is handed over."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from monitord.alerting.causes import Bands, Cause, causes, strongest
from monitord.alerting.events import Incident, Transition
from monitord.alerting.states import States
from monitord.core.arrays import Bools, Floats, Ints
from monitord.engine.settings import MonitorSettings


class Verdicts(NamedTuple):
    """One monitor's word on some rows. Its arrays are by slot: an unused one has no score and never fires."""

    monitor: str
    rows: slice  # of the rows given to `Engine.step`
    score: Floats  # [row, group]; NaN while learning or without data; anomalous above 1
    state: States  # [row, group]
    blame: Floats  # [row, series]
    group: Ints  # [series]
    keys: list[str | None]  # [series]
    group_keys: list[str | None]
    transitions: list[Transition]
    band: Callable[[], tuple[Floats, Floats, Floats]]  # Lower, upper and expected. Ask before more rows come.

    def causes(self, row: int, group: int) -> list[str]:
        """Up to five series' keys, strongest first. Ask before the engine takes more rows."""
        blame = self.blame[row] * (self.group == group)
        return [self.keys[slot] or "" for slot in strongest(blame).tolist()]


class Roll(NamedTuple):
    """A monitor's series and groups. The same object is in every view until one comes or goes."""

    keys: list[str]
    units: list[str]
    group: Ints  # [series]: a position in `group_keys`
    group_keys: list[str]  # like `{instance="web-1"}`; one empty key without `by`


class MonitorView(NamedTuple):
    """A monitor after the latest row. Arrays are in the order of `roll`."""

    name: str
    settings: MonitorSettings
    roll: Roll
    bands: Bands
    score: Floats  # [group], like all below; NaN while learning or without data
    state: States
    ready: Bools
    progress: Floats  # of the warm-up, from 0 to 1
    learning_left_s: Floats  # an estimate, if samples keep coming
    muted_until: Floats  # Unix time, by command; 0 if never muted
    log_density: Floats | None  # density detectors only
    log_epsilon: Floats | None
    p_value: Floats | None  # tests of significance only
    alerts_per_week: float  # achieved by the whole monitor, over about the last four weeks
    alerts_total: int

    def causes(self, group: int) -> tuple[Cause, ...]:
        return causes(self.bands, np.flatnonzero(self.roll.group == group), self.roll.keys, self.roll.units)


class View(NamedTuple):
    time: float | None  # of the latest row
    monitors: dict[str, MonitorView]
    incidents: list[Incident]  # oldest first; those still firing have no `ended_at`
    tracked_series: int
    refused_series: int  # in the latest readings, for want of room under `max_series`
