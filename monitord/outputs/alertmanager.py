"""Pushing alerts to Alertmanager, by its v2 API.

What is pushed is the engine's list of incidents, not its transitions. So a restart, a reload or an
Alertmanager that was away needs no care of its own: each replica is simply told how things stand now.
"""

import asyncio
import contextlib
import logging
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec

from monitord.alerting.events import Incident
from monitord.engine.view import View
from monitord.outputs.families import Sample
from monitord.outputs.notices import ALERT_NAME, alert_labels, incident_url
from monitord.sources.base import SourceError
from monitord.sources.client import Client, RequestFailed
from monitord.sources.endpoint import Endpoint

log = logging.getLogger(__name__)

MAX_ALERTS = 10_000
_BATCH = 256
_RESEND_S = 60.0
_TIMEOUT_S = 10.0
_VALID_RESENDS = 4  # as Prometheus does: an alert outlives three lost resends, or a restart as long
_RESOLVED_S = 300.0  # for how long a resolution is repeated
_FIRST_RETRY_S, _LAST_RETRY_S = 0.5, 10.0
_FAREWELL_S = 2.0
_REASONS = {
    "recovered": "Recovered: the series are back in their expected range.",
    "accepted": "Accepted: the new level now counts as normal. It has not recovered.",
    "data lost": "Data lost: its series stopped reporting. It may not have recovered.",
    "muted": "Muted: it may not have recovered.",
    "reset": "Reset: the monitor is learning afresh. It may not have recovered.",
    "removed": "Removed: it is no longer in the config. It may not have recovered.",
}


class _Alert(NamedTuple):
    incident: Incident
    labels: Mapping[str, str]
    forget_at: float = math.inf  # on the monotonic clock


@dataclass
class Replica:
    """One Alertmanager, and how pushing to it goes."""

    endpoint: Endpoint
    failing: bool = False
    sent: int = 0
    failures: int = 0


class Pusher:
    """`update` only takes note. Each replica has its own task, so one that hangs holds nothing else up."""

    def __init__(self) -> None:
        self.replicas: list[Replica] = []
        self.left_out = 0  # firing alerts beyond `MAX_ALERTS`
        self._alerts: dict[tuple[str, str], _Alert] = {}  # the latest of each monitor and group
        self._seen: list[Incident] | None = None
        self._labels: Mapping[str, str] = {}
        self._external_url = ""
        self._tasks: dict[asyncio.Task[None], asyncio.Event] = {}
        self._closing = False

    def configure(self, endpoints: Sequence[Endpoint], labels: Mapping[str, str], external_url: str) -> None:
        """`labels` stand for those that Prometheus gives a target, and likewise yield to an alert's own."""
        self._labels, self._external_url = labels, external_url
        if list(endpoints) == [replica.endpoint for replica in self.replicas]:
            return
        for task in self._tasks:
            task.cancel()
        if not endpoints:
            self._alerts = {}
        self.replicas, self._tasks, self._seen = [Replica(endpoint) for endpoint in endpoints], {}, None
        for replica in self.replicas:
            news = asyncio.Event()
            self._tasks[asyncio.create_task(self._serve(replica, news))] = news

    def update(self, view: View) -> None:
        if not self.replicas or view.incidents == self._seen:
            return
        self._seen, known, now = view.incidents, self._alerts, time.monotonic()
        # A resolution is repeated even if the engine has already dropped its incident.
        latest = {key: alert.incident for key, alert in known.items() if now < alert.forget_at < math.inf}
        latest |= {(incident.monitor, incident.group): incident for incident in view.incidents}
        self._alerts, lately = {}, time.time() - _RESOLVED_S
        for incident in self._bounded(list(latest.values())):
            key, ended_at = (incident.monitor, incident.group), incident.ended_at
            forget_at = math.inf if ended_at is None else now + _RESOLVED_S
            if (old := known.get(key)) and old.incident.id == incident.id:
                # The labels are the alert's identity, so it keeps them through a reload.
                self._alerts[key] = _Alert(incident, old.labels, min(old.forget_at, forget_at))
            elif incident.monitor in view.monitors and (ended_at is None or ended_at > lately):
                labels = alert_labels(incident, view.monitors[incident.monitor].settings)
                self._alerts[key] = _Alert(
                    incident, {**self._labels, **labels, "alertname": ALERT_NAME}, forget_at
                )
        for news in self._tasks.values():
            news.set()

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
        self._closing = True
        for news in self._tasks.values():
            news.set()
        if self._tasks:
            for late in (await asyncio.wait(self._tasks, timeout=_FAREWELL_S))[1]:
                late.cancel()
            await asyncio.wait(self._tasks)

    def _bounded(self, incidents: list[Incident]) -> list[Incident]:
        """Resolutions are the first to be left out, since those alerts run out by themselves."""
        if len(incidents) > MAX_ALERTS:
            incidents.sort(key=lambda incident: (-(incident.ended_at or math.inf), incident.id))
        left_out = sum(incident.ended_at is None for incident in incidents[MAX_ALERTS:])
        if left_out and not self.left_out:
            log.error("more than %d alerts are firing; the newest are not pushed to Alertmanager", MAX_ALERTS)
        self.left_out = left_out
        return incidents[:MAX_ALERTS]

    async def _serve(self, replica: Replica, news: asyncio.Event) -> None:
        resend_s = replica.endpoint.interval or _RESEND_S
        told: set[tuple[int, bool]] = set()  # since the last round of resends
        heard, resend_at, retry_s = False, 0.0, _FIRST_RETRY_S
        async with Client(replica.endpoint) as client:
            while True:
                news.clear()
                last, now = self._closing, time.monotonic()
                if now >= resend_at:
                    told, heard, resend_at = set(), False, now + resend_s
                due = [a for a in self._alerts.values() if a.forget_at > now and _stage(a) not in told]
                try:
                    # An empty push shows a wrong address or token before the first alert depends on it.
                    for at in range(0, max(len(due), not (heard or last)), _BATCH):
                        await self._push(client, replica, due[at : at + _BATCH], _VALID_RESENDS * resend_s)
                        told.update(map(_stage, due[at : at + _BATCH]))
                    wait_s, retry_s = resend_at - time.monotonic(), _FIRST_RETRY_S
                    heard = True
                except SourceError as error:
                    if not replica.failing:
                        log.warning("cannot push to Alertmanager at %s: %s", replica.endpoint.origin(), error)
                    replica.failing, replica.failures = True, replica.failures + 1
                    told, heard = set(), False  # it may have restarted, and then it knows nothing
                    wait_s, retry_s = min(retry_s, resend_s), min(2 * retry_s, _LAST_RETRY_S)
                if last:
                    return
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(news.wait(), wait_s)

    async def _push(self, client: Client, replica: Replica, alerts: list[_Alert], valid_s: float) -> None:
        body = msgspec.json.encode([self._message(alert, time.time() + valid_s) for alert in alerts])
        headers, timeout_s = {"Content-Type": "application/json"}, replica.endpoint.timeout or _TIMEOUT_S
        async with client.request(
            "POST", timeout_s, path="/api/v2/alerts", headers=headers, body=body
        ) as reply:
            if reply.status == 400 and alerts:
                # It has stored the valid ones, and would refuse the others again.
                words = client.quote((await reply.content.read(1024)).decode(errors="replace"))
                log.warning("Alertmanager at %s refused some alerts: %s", replica.endpoint.origin(), words)
                replica.failures += 1
            elif not 200 <= reply.status < 300:
                raise RequestFailed(f"status {reply.status}")
        if replica.failing:
            log.info("pushing to Alertmanager at %s works again", replica.endpoint.origin())
        replica.failing, replica.sent = False, replica.sent + len(alerts)

    def _message(self, alert: _Alert, valid_until: float) -> dict[str, object]:
        incident, link = alert.incident, incident_url(self._external_url, alert.incident)
        annotations = {
            "summary": f"{incident.monitor}: {incident.describe()}",
            "description": "\n".join(cause.describe() for cause in incident.causes),
            "page": link,
        }
        if incident.reason:
            annotations["resolution"] = _REASONS[incident.reason]
        # After the clock has stepped back, the engine's times lie in Alertmanager's future.
        ends_at = valid_until if incident.ended_at is None else min(incident.ended_at, time.time())
        return {
            "labels": alert.labels,
            "annotations": annotations,
            "startsAt": datetime.fromtimestamp(min(incident.started_at, ends_at, time.time()), UTC),
            "endsAt": datetime.fromtimestamp(ends_at, UTC),
            "generatorURL": link,
        }


def _stage(alert: _Alert) -> tuple[int, bool]:
    return alert.incident.id, alert.incident.ended_at is None
