"""Adds a failed probe's reason to the causes that the engine names, since the engine knows only numbers."""

from collections.abc import Iterable, Mapping

from msgspec.structs import asdict, replace

from monitord.alerting.causes import Cause
from monitord.alerting.events import Incident, Transition
from monitord.engine.view import MonitorView, View


class ProbeCause(Cause, frozen=True, kw_only=True):
    failure: str

    def describe(self, prefix: str = "") -> str:
        return f"{super().describe(prefix)}: {self.failure}"


def _explained(causes: Iterable[Cause], failures: Mapping[str, str]) -> tuple[Cause, ...]:
    return tuple(
        ProbeCause(**asdict(cause), failure=failures[cause.series])
        if cause.series in failures and cause.value == 0
        else cause
        for cause in causes
    )


class _ExplainedMonitor(MonitorView):
    failures: Mapping[str, str] = {}

    def causes(self, group: int) -> tuple[Cause, ...]:
        return _explained(super().causes(group), self.failures)


class ProbeFailures:
    """A firing incident shows its probes' latest reasons, and an ended one keeps those that it ended with."""

    def __init__(self) -> None:
        self.latest: dict[str, str] = {}  # by the key of each probe's `success`
        self._by_incident: dict[int, dict[str, str]] = {}

    def explain_transitions(self, transitions: list[Transition]) -> list[Transition]:
        return [change._replace(causes=_explained(change.causes, self.latest)) for change in transitions]

    def explain_view(self, view: View) -> View:
        if not self.latest:
            return view
        known, self._by_incident = self._by_incident, {}
        incidents: list[Incident] = []
        for incident in view.incidents:
            failures = known.get(incident.id)
            if incident.ended_at is None:
                failures = {
                    c.series: self.latest[c.series] for c in incident.causes if c.series in self.latest
                }
            if failures:
                self._by_incident[incident.id] = failures
                incident = replace(incident, causes=_explained(incident.causes, failures))
            incidents.append(incident)
        monitors: dict[str, MonitorView] = {}
        latest = dict(self.latest)
        for name, monitor in view.monitors.items():
            explained = monitors[name] = _ExplainedMonitor(*monitor)
            explained.failures = latest
        return view._replace(monitors=monitors, incidents=incidents)
