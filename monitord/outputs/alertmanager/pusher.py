"""Which alerts there are to push, and with what labels.

What is pushed is the engine's list of incidents, not its transitions. So a restart, a reload or an
Alertmanager that was away needs no care of its own: each replica is simply told how things stand now.
"""

import asyncio
import logging
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from monitord.alerting.events import Incident
from monitord.engine.view import View
from monitord.outputs.alertmanager.alert import Alert
from monitord.outputs.alertmanager.replica import Replica
from monitord.outputs.families import Sample
from monitord.outputs.lapses import Lapses
from monitord.outputs.notices import ALERT_NAME, alert_labels
from monitord.sources.endpoint import Endpoint

log = logging.getLogger(__name__)

MAX_ALERTS = 10_000
_RESOLVED_S = 300.0  # for how long a resolution is repeated
_FAREWELL_S = 2.0


class _Held(NamedTuple):
    incident: Incident
    labels: dict[str, str]
    forget_at: float = math.inf  # on the monotonic clock


class Pusher:
    """`update` only takes note. The pushes happen off the tick's path."""

    def __init__(self) -> None:
        self.replicas: list[Replica] = []
        self.left_out = 0  # firing alerts beyond `MAX_ALERTS`
        self._held: dict[tuple[str, str], _Held] = {}  # the latest of each monitor and group
        self._lapses = Lapses()
        self._seen: tuple[list[Incident], set[int]] | None = None
        self._labels: Mapping[str, str] = {}
        self._external_url = ""

    def configure(
        self, endpoints: Sequence[Endpoint], labels: Mapping[str, str], external_url: str, sender: str
    ) -> None:
        """`labels` stand for those that Prometheus gives a target, and likewise yield to an alert's own.

        `sender` is one word that tells this daemon from its replicas.
        """
        self._labels, self._external_url = labels, external_url
        if list(endpoints) == [replica.endpoint for replica in self.replicas]:
            return
        for replica in self.replicas:
            replica.task.cancel()
        if not endpoints:
            self._held, self._lapses = {}, Lapses()
        self.replicas, self._seen = [Replica(endpoint, sender, self._alerts) for endpoint in endpoints], None

    def update(self, view: View) -> None:
        if not self.replicas:
            return
        self._lapses.update(view, self._stands_s())
        if (view.incidents, self._lapses.ids) == self._seen:
            return
        self._seen, known, now = (view.incidents, self._lapses.ids), self._held, time.monotonic()
        # A resolution is repeated even if the engine has already dropped its incident.
        latest = {key: held.incident for key, held in known.items() if now < held.forget_at < math.inf}
        latest |= {(incident.monitor, incident.group): incident for incident in view.incidents}
        self._held, lately = {}, time.time() - _RESOLVED_S
        for incident in self._bounded(list(latest.values())):
            key, ended_at = (incident.monitor, incident.group), incident.ended_at
            forget_at = math.inf if ended_at is None else now + _RESOLVED_S
            if (old := known.get(key)) and old.incident.id == incident.id:
                # The labels are the alert's identity, so it keeps them through a reload.
                self._held[key] = _Held(incident, old.labels, min(old.forget_at, forget_at))
            elif incident.monitor in view.monitors and (ended_at is None or ended_at > lately):
                labels = alert_labels(incident, view.monitors[incident.monitor].settings)
                self._held[key] = _Held(
                    incident, {**self._labels, **labels, "alertname": ALERT_NAME}, forget_at
                )
        for replica in self.replicas:
            replica.wake()

    def samples(self) -> Iterator[Sample]:
        names = [replica.endpoint.origin() for replica in self.replicas]
        for at, (name, replica) in enumerate(zip(names, self.replicas, strict=True)):
            labels = {"alertmanager": f"{name} ({at + 1})" if names.count(name) > 1 else name}
            yield Sample("monitord_alertmanager_up", not replica.failing, labels)
            yield Sample("monitord_alertmanager_sent_total", replica.sent, labels)
            yield Sample("monitord_alertmanager_failures_total", replica.failures, labels)
        if self.replicas:
            yield Sample("monitord_alertmanager_left_out_alerts", self.left_out)

    async def close(self) -> None:
        """Send what is still unsent, briefly. Firing alerts are left to stand until the next start."""
        for replica in self.replicas:
            replica.wake(closing=True)
        if tasks := [replica.task for replica in self.replicas]:
            for late in (await asyncio.wait(tasks, timeout=_FAREWELL_S))[1]:
                late.cancel()
            await asyncio.wait(tasks)

    def _bounded(self, incidents: list[Incident]) -> list[Incident]:
        """Resolutions are the first to be left out, since those alerts run out by themselves."""
        if len(incidents) > MAX_ALERTS:
            incidents.sort(key=lambda incident: (-(incident.ended_at or math.inf), incident.id))
        left_out = sum(incident.ended_at is None for incident in incidents[MAX_ALERTS:])
        if left_out and not self.left_out:
            log.error("more than %d alerts are firing; the newest are not pushed to Alertmanager", MAX_ALERTS)
        self.left_out = left_out
        return incidents[:MAX_ALERTS]

    def _stands_s(self) -> float:
        return min(replica.stands_s for replica in self.replicas)

    def _alerts(self) -> list[Alert]:
        self._lapses.running(self._stands_s())  # After a suspend, a resend can come before the next tick.
        now, lapsed = time.monotonic(), self._lapses.ids
        return [
            Alert(incident, labels, self._external_url, incident.id in lapsed)
            for incident, labels, forget_at in self._held.values()
            if forget_at > now
        ]
