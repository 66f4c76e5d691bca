"""The history of incidents, and what the user's labels on them mean for the threshold."""

from collections.abc import Iterable
from typing import Literal

from msgspec.structs import replace

from monitord.alerting.causes import Cause
from monitord.alerting.events import Incident, Reason
from monitord.core.errors import UserError

KEPT = 1000  # ended incidents, and as many labelled ones again
_MARGIN = 1.15  # the next incident of a kind will not peak at exactly the same score


class Incidents:
    def __init__(self) -> None:
        self.restore((), 1)

    def restore(self, saved: Iterable[Incident], next_id: int) -> None:
        self.by_id = {incident.id: incident for incident in saved}
        self.open = {(i.monitor, i.group): i.id for i in self.by_id.values() if i.ended_at is None}
        self.next_id = next_id

    def start(
        self, monitor: str, group: str, time: float, score: float, causes: tuple[Cause, ...], tolerance: float
    ) -> Incident:
        incident = Incident(self.next_id, monitor, group, time, score, causes, tolerance=tolerance)
        self.by_id[incident.id] = incident
        self.open[monitor, group] = incident.id
        self.next_id += 1
        return incident

    def peak(
        self, monitor: str, group: str, score: float, causes: tuple[Cause, ...], tolerance: float
    ) -> None:
        number = self.open[monitor, group]
        self.by_id[number] = replace(self.by_id[number], peak_score=score, causes=causes, tolerance=tolerance)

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

    def forget(self, monitor: str) -> None:
        self.by_id |= {n: replace(i, forgotten=True) for n, i in self.by_id.items() if i.monitor == monitor}

    def tolerance(self, monitor: str) -> float:
        """The least factor on the threshold that silences the noise, short of hiding anything real.

        Noise that could be silenced only by hiding something real moves nothing, nor does a broken limit,
        which no threshold silences.
        """
        labelled = [i for i in self.by_id.values() if i.monitor == monitor and i.label]
        labelled = [i for i in labelled if not (i.broke_limit or i.forgotten)]
        peaks = {i.id: i.peak_score * i.tolerance for i in labelled}
        ceiling = min((peaks[i.id] / _MARGIN for i in labelled if i.label == "real"), default=float("inf"))
        noise = [peaks[i.id] for i in labelled if i.label == "noise" and peaks[i.id] < ceiling]
        return max([1.0, *(min(peak * _MARGIN, ceiling) for peak in noise)])
