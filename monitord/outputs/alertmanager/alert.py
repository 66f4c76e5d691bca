"""An incident in the form and the words that Alertmanager is given."""

import time
from datetime import UTC, datetime
from typing import NamedTuple

from monitord.alerting.events import Incident
from monitord.outputs.alertmanager.api import Message
from monitord.outputs.notices import incident_url

_REASONS = {
    "recovered": "Recovered: the series are back in their expected range.",
    "accepted": "Accepted: the new level now counts as normal. It has not recovered.",
    "data lost": "Data lost: its series stopped reporting. It may not have recovered.",
    "muted": "Muted: it may not have recovered.",
    "reset": "Reset: the monitor is learning afresh. It may not have recovered.",
    "removed": "Removed: it is no longer in the config. It may not have recovered.",
}


class Alert(NamedTuple):
    incident: Incident
    labels: dict[str, str]
    external_url: str
    lapsed: bool  # If so, it is renewed only where it still stands.

    @property
    def firing(self) -> bool:
        return self.incident.ended_at is None

    def stage(self) -> tuple[int, bool, bool]:
        """A change of this is pushed at once. Any other waits for the next resend."""
        return self.incident.id, self.firing, self.lapsed

    def message(self, valid_s: float) -> Message:
        incident, now = self.incident, time.time()
        link = incident_url(self.external_url, incident)
        annotations = {
            "summary": f"{incident.monitor}: {incident.describe()}",
            "description": "\n".join(cause.describe() for cause in incident.causes),
            "page": link,
        }
        if incident.reason:
            annotations["resolution"] = _REASONS[incident.reason]
        # After the clock has stepped back, the engine's times lie in Alertmanager's future.
        ends_at = now + valid_s if incident.ended_at is None else min(incident.ended_at, now)
        start = datetime.fromtimestamp(min(incident.started_at, ends_at, now), UTC)
        return Message(self.labels, annotations, start, datetime.fromtimestamp(ends_at, UTC), link)
