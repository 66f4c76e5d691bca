"""What the engine tells the outside. Nothing here changes after it is handed over."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from monitord.alerts import State, States
from monitord.engine.settings import MonitorSettings
from monitord.series import Bools, Floats, Ints
from monitord.units import expectation, quantity

MOST_CAUSES = 5
_MINOR_BLAME = 0.1  # of the strongest cause's
_CLEAR_BLAME = 4.0  # about a z-score: this much is a cause beside any other

Reason = Literal["recovered", "accepted", "data lost", "muted", "reset", "removed"]


def strongest(blame: Floats) -> Ints:
    """The positions of the causes among one group's series, strongest first."""
    order: Ints = np.argsort(-blame, kind="stable")[:MOST_CAUSES]
    return order[: np.count_nonzero(blame[order] > min(_MINOR_BLAME * blame.max(initial=0.0), _CLEAR_BLAME))]


class Cause(msgspec.Struct, frozen=True):
    series: str
    unit: str
    value: float
    expected: float | None  # None, like the band, where nothing has been learned and there is no limit
    lower: float | None
    upper: float | None
    broken: bool = False  # beyond a plain limit, or at a standstill

    def describe(self, prefix: str = "") -> str:
        """In real units, without the given source's prefix and without a suffix that the unit repeats.

        >>> Cause("api.latency_seconds", "seconds", 0.48, 0.047, 0.035, 0.06).describe("api")
        'latency 480 ms, expected 35–60 ms'
        """
        name, brace, labels = self.series.removeprefix(f"{prefix}.").partition("{")
        suffix = {"bytes/s": "bytes_per_second", "1/s": "per_second"}.get(self.unit, self.unit)
        name = name.removesuffix(f"_{suffix}") + brace + labels
        return ", ".join(filter(None, [f"{name} {self.value_text()}", self.band_text()]))

    def value_text(self) -> str:
        """With as many digits as it takes to tell it from its band.

        >>> Cause("x", "", 1000000.25, None, 1000000.1, 1000000.2).value_text()
        '1,000,000.25'
        """
        if math.isnan(self.value):
            return "no value"
        edges = (edge for edge in (self.lower, self.upper) if edge is not None)
        return quantity(
            self.value, self.unit, max((abs(self.value - edge) for edge in edges), default=0) / 10
        )

    def band_text(self) -> str:
        return expectation(self.lower, self.upper, self.unit)


class Incident(msgspec.Struct, frozen=True):
    """One alert, from firing to resolution."""

    id: int
    monitor: str
    group: str
    started_at: float
    peak_score: float
    causes: tuple[Cause, ...]  # at the peak
    ended_at: float | None = None
    reason: Reason | None = None
    label: Literal["real", "noise"] | None = None
    tolerance: float = 1.0  # the factor on the threshold, from labels, under which it was scored
    forgotten: bool = False  # scored by a model that has since been reset, so its label moves nothing

    @property
    def broke_limit(self) -> bool:
        return any(cause.broken for cause in self.causes)

    def describe(self) -> str:
        return "; ".join(cause.describe(self.monitor) for cause in self.causes[:3])


class Transition(NamedTuple):
    """A change of state. When many groups make the same one and none fires, they share one transition."""

    time: float
    monitor: str
    group: str  # the first, if `count` is above 1
    old: State
    new: State
    causes: tuple[Cause, ...] = ()  # into pending or firing
    incident: Incident | None = None  # into or out of firing
    count: int = 1  # type: ignore[assignment]

    def describe(self) -> str:
        """One line for the log."""
        who = f"{self.monitor} ({self.count} groups)" if self.count > 1 else self.monitor + self.group
        if self.causes:
            return f"{who}: {'; '.join(c.describe(self.monitor) for c in self.causes[:3])} ({self.new.label})"
        if self.incident:
            return f"{who}: resolved, {self.incident.reason} ({self.new.label})"
        return f"{who}: {self.new.label}"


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


class Bands(NamedTuple):
    """By series; NaN where unknown. A value is outside its band only in an anomalous row, as a cause is."""

    value: Floats
    expected: Floats
    lower: Floats
    upper: Floats
    zscore: Floats
    alerts_below: Floats  # the value at which this series alone would alert now; NaN if none would
    alerts_above: Floats
    blame: Floats
    broken: Bools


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


def causes(bands: Bands, among: Ints, keys: Sequence[str | None], units: list[str]) -> tuple[Cause, ...]:
    """The causes among the series at some positions."""
    found = []
    for at in among[strongest(bands.blame[among] * np.isfinite(bands.value[among]))].tolist():
        edges = (float(edge[at]) for edge in (bands.expected, bands.lower, bands.upper))
        expected, lower, upper = (edge if math.isfinite(edge) else None for edge in edges)
        value, broken = float(bands.value[at]), bool(bands.broken[at])
        found.append(Cause(keys[at] or "", units[at], value, expected, lower, upper, broken))
    return tuple(found)


class View(NamedTuple):
    time: float | None  # of the latest row
    monitors: dict[str, MonitorView]
    incidents: list[Incident]  # oldest first; those still firing have no `ended_at`
    tracked_series: int
    refused_series: int  # in the latest readings, for want of room under `max_series`
