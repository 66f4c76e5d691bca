"""What an alert is called and what it says, whether monitord pushes it or a Prometheus rule raises it."""

from collections.abc import Iterable

from monitord.alerting.events import Incident
from monitord.engine.settings import MonitorSettings
from monitord.engine.view import View
from monitord.outputs.families import Sample
from monitord.outputs.labels import group_labels
from monitord.outputs.lapses import Lapses

ALERT_NAME = "MonitordAnomaly"
_LONGEST_CAUSES = 500  # characters; some back ends refuse a whole scrape over one long label
_STANDS_S = 3600.0  # For so long the shipped rule keeps the alerts of a daemon that does not answer.


def incident_url(external_url: str, incident: Incident) -> str:
    return f"{external_url.rstrip('/')}/incident?id={incident.id}"


def alert_labels(incident: Incident, monitor: MonitorSettings) -> dict[str, str]:
    """Without the name, and without the labels that tell which daemon it came from."""
    labels = monitor.labels | group_labels(incident.monitor, incident.group) | {"severity": monitor.severity}
    return {name: value for name, value in labels.items() if value}


class Notices:
    """One series for each firing alert, with all its labels: PromQL cannot join labels that it cannot name.

    The shipped rule turns two of them into annotations. They stay as they were when the alert was first
    exported, so that an incident is one series.
    """

    def __init__(self) -> None:
        self.external_url = ""
        self._lapses = Lapses()
        self._samples: dict[int, Sample] = {}

    def update(self, view: View, interval_s: float) -> None:
        """To be called at the start, and then at least every `interval_s`."""
        self._lapses.update(view, _STANDS_S + interval_s)

    def samples(self, view: View) -> Iterable[Sample]:
        firing = (i for i in view.incidents if i.ended_at is None and i.monitor in view.monitors)
        announced = (i for i in firing if i.id not in self._lapses.ids)
        self._samples = {i.id: self._samples.get(i.id) or self._sample(i, view) for i in announced}
        return self._samples.values()

    def _sample(self, incident: Incident, view: View) -> Sample:
        labels = alert_labels(incident, view.monitors[incident.monitor].settings)
        labels["monitord_causes"] = incident.describe()[:_LONGEST_CAUSES]
        labels["monitord_page"] = incident_url(self.external_url, incident)
        return Sample("monitord_incident_start_timestamp_seconds", incident.started_at, labels)
