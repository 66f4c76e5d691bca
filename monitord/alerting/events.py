"""Incidents, and the changes of state that begin and end them."""

from typing import Literal, NamedTuple

import msgspec

from monitord.alerting.causes import Cause
from monitord.alerting.states import State

Reason = Literal["recovered", "accepted", "data lost", "muted", "reset", "removed"]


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
