"""The history of incidents, with the user's labels on them."""

from collections.abc import Collection, Iterable
from typing import Literal

from msgspec.structs import replace

from monitord.alerting.causes import Cause
from monitord.alerting.events import Incident, Reason
from monitord.alerting.labels import Excuse, excuses
from monitord.core.errors import UserError

KEPT = 1000  # ended incidents, and as many labelled ones again


class Incidents:
    def __init__(self) -> None:
        self.restore((), 1)

    def restore(self, saved: Iterable[Incident], next_id: int) -> None:
        self.by_id = {incident.id: incident for incident in saved}
        self.open = {(i.monitor, i.group): i.id for i in self.by_id.values() if i.ended_at is None}
        self.next_id = next_id

    def start(
        self, monitor: str, group: str, time: float, score: float, causes: tuple[Cause, ...]
    ) -> Incident:
        incident = Incident(self.next_id, monitor, group, time, score, causes)
        self.by_id[incident.id] = incident
        self.open[monitor, group] = incident.id
        self.next_id += 1
        return incident

    def peak(self, monitor: str, group: str, score: float, causes: tuple[Cause, ...]) -> None:
        number = self.open[monitor, group]
        self.by_id[number] = replace(self.by_id[number], peak_score=score, causes=causes)

    def end(self, monitor: str, group: str, time: float, reason: Reason) -> Incident:
        number = self.open.pop((monitor, group))
        incident = self.by_id[number] = replace(self.by_id[number], ended_at=time, reason=reason)
        return incident

    def prune(self) -> None:
        if len(self.by_id) - len(self.open) <= KEPT:
            return
        for labelled in (False, True):
            ended = [i for i in self.by_id.values() if i.ended_at is not None and bool(i.label) == labelled]
            for incident in sorted(ended, key=lambda i: i.ended_at or 0)[:-KEPT]:
                del self.by_id[incident.id]

    def label(self, number: int, label: Literal["real", "noise"]) -> Incident:
        if number not in self.by_id:
            raise UserError(f"there is no incident {number}; `monitord status` lists the recent ones")
        incident = self.by_id[number] = replace(self.by_id[number], label=label)
        return incident

    def forget(self, monitor: str, groups: Collection[str] | None) -> None:
        """The labels of these groups' incidents, or of all the monitor's, no longer excuse anything."""
        for number, incident in self.by_id.items():
            if incident.monitor == monitor and (groups is None or incident.group in groups):
                self.by_id[number] = replace(incident, forgotten=True)

    def excuses(self, monitor: str) -> dict[tuple[str, int], Excuse]:
        return excuses(incident for incident in self.by_id.values() if incident.monitor == monitor)
