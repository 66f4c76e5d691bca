"""What the probes share: a failure is a sample, with `success` 0 and no latency."""

import logging
import math

from monitord.series import Reading, Traits
from monitord.sources.readings import Readings

log = logging.getLogger(__name__)

PROBE_TRAITS = {
    "latency_seconds": Traits(unit="seconds", direction="up", min_change=0.025),
    "success": Traits(direction="down", min=1),
}


class Outcomes:
    """Turns a probe's outcomes into readings, and logs each change in why it fails."""

    def __init__(self, name: str, target: str) -> None:
        self.failures: dict[str, str] = {}  # the latest reason, by the key of `success`
        self._name, self._target = name, target
        self._readings = Readings(name)
        self._missing = dict.fromkeys(PROBE_TRAITS, math.nan)
        self._reason: str | None = None

    def succeeded(self, **values: float) -> Reading:
        if self._reason is not None:
            log.info("%s: the probe of %s succeeds again", self._name, self._target)
        self._reason = None
        self._missing |= dict.fromkeys(values, math.nan)
        return self._readings.of(self._missing | values | {"success": 1.0})

    def failed(self, reason: str) -> Reading:
        if reason != self._reason:
            log.warning("%s: the probe of %s failed: %s", self._name, self._target, reason)
        self._reason = self.failures[f"{self._name}.success"] = reason
        return self._readings.of(self._missing | {"success": 0.0})
