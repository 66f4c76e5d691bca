"""Keeping one Alertmanager told of how the alerts stand."""

import asyncio
import contextlib
import logging
import math
import random
import time
from collections.abc import Callable

from monitord.outputs.alertmanager.alert import Alert
from monitord.outputs.alertmanager.api import Api, Message, Refused
from monitord.outputs.alertmanager.claims import Claims
from monitord.sources.base import SourceError
from monitord.sources.client import Client
from monitord.sources.endpoint import Endpoint

log = logging.getLogger(__name__)

_BATCH = 256
_RESEND_S = 60.0
_TIMEOUT_S = 10.0
_VALID_RESENDS = 4  # As in Prometheus, an alert outlives three lost resends, or a restart as long.
_FIRST_RETRY_S, _LAST_RETRY_S = 0.5, 10.0
_CHECK_AFTER_S = 0.5, 1.5


class Replica:
    """It has a task of its own, so an Alertmanager that hangs holds nothing else up."""

    def __init__(self, endpoint: Endpoint, sender: str, alerts: Callable[[], list[Alert]]) -> None:
        self.endpoint, self._alerts = endpoint, alerts
        self.failing, self.sent, self.failures = False, 0, 0
        self._resend_s = endpoint.interval or _RESEND_S
        self.stands_s = (_VALID_RESENDS - 1) * self._resend_s  # An alert outlasts any shorter stop.
        self._claims = Claims(sender)
        self._told: set[tuple[int, bool, bool]] = set()  # The stages pushed since the last resend began.
        self._heard = False
        self._resend_at, self._check_at = 0.0, math.inf
        self._news, self._closing = asyncio.Event(), False
        self.task = asyncio.create_task(self._serve())

    def wake(self, closing: bool = False) -> None:
        self._closing |= closing
        self._news.set()

    async def _serve(self) -> None:
        retry_s = _FIRST_RETRY_S
        async with Client(self.endpoint) as client:
            api = Api(client, self.endpoint.timeout or _TIMEOUT_S)
            while True:
                self._news.clear()
                last = self._closing
                try:
                    await self._push(api, await self._due(api))
                    wait_s, retry_s = min(self._resend_at, self._check_at) - time.monotonic(), _FIRST_RETRY_S
                except SourceError as error:
                    if not self.failing:
                        log.warning("cannot push to Alertmanager at %s: %s", self.endpoint.origin(), error)
                    self.failing, self.failures = True, self.failures + 1
                    self._resend_at = 0.0  # It may have restarted, and then it knows nothing.
                    wait_s, retry_s = min(retry_s, self._resend_s), min(2 * retry_s, _LAST_RETRY_S)
                if last:
                    return
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(wait_s):
                        await self._news.wait()

    async def _due(self, api: Api) -> list[Message]:
        """Two senders that read and push at the same moment overwrite each other's claims.

        So each reads again a moment later, at random so that they fall out of step, and mends its own.
        """
        now, alerts, claims = time.monotonic(), self._alerts(), self._claims
        if now >= self._resend_at:
            self._told, self._heard, self._resend_at = set(), False, now + self._resend_s
        due = [alert for alert in alerts if alert.stage() not in self._told]
        if checking := now >= self._check_at:
            self._check_at = math.inf
        if due or (checking and alerts):
            await self._read(api, alerts)
        if due:
            self._check_at = min(self._check_at, time.monotonic() + random.uniform(*_CHECK_AFTER_S))
        if checking and claims.current:
            told = (alert for alert in alerts if alert.stage() in self._told)
            due += [alert for alert in told if claims.mine(alert.labels) != alert.firing]
        self._told.update(alert.stage() for alert in due)
        return [message for alert in due if (message := self._message(alert))]

    async def _read(self, api: Api, alerts: list[Alert]) -> None:
        shared = set(alerts[0].labels.items()).intersection(*(alert.labels.items() for alert in alerts))
        try:
            self._claims.read(await api.standing(dict(shared)))
        except SourceError as error:
            if self._claims.current and not self.failing:
                origin, risk = self.endpoint.origin(), "a resolution may end another replica's alert"
                log.warning("cannot list the alerts at %s, so %s: %s", origin, risk, error)
            self._claims.read_failed()

    def _message(self, alert: Alert) -> Message | None:
        message = alert.message(_VALID_RESENDS * self._resend_s)
        if not alert.firing:
            return self._claims.resolved(message)
        if alert.lapsed and not self._claims.mine(alert.labels):
            return None
        return self._claims.firing(message)

    async def _push(self, api: Api, messages: list[Message]) -> None:
        refusal = None
        # An empty push shows a wrong address or token before the first alert depends on it.
        for at in range(0, max(len(messages), not (self._heard or self._closing)), _BATCH):
            batch = messages[at : at + _BATCH]
            try:
                await api.post(batch)
                self._heard, self.sent = True, self.sent + len(batch)
            except Refused as error:
                refusal = error  # One bad alert must not hold up the batches after its own.
        if refusal:
            raise refusal
        if self.failing and self._heard:
            log.info("pushing to Alertmanager at %s works again", self.endpoint.origin())
            self.failing = False
