"""The series behind an alert, in real units."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from monitord.core.arrays import Floats, Ints
from monitord.core.units import expectation, quantity, roughly
from monitord.model.scored import Finding, Findings

MOST_CAUSES = 5
BLIND_TO_LOSS, BLIND_TO_RISE = 1, 2

_FORECAST_S = 7 * 86400  # A limit that is further off is not worth a mention.
_MINOR_BLAME = 0.1  # of the strongest cause's
_CLEAR_BLAME = 4.0  # about a z-score: this much is a cause beside any other


class Bands(NamedTuple):
    """By series; NaN where unknown. A cause is outside its band, unless it has a finding."""

    value: Floats
    expected: Floats
    lower: Floats
    upper: Floats
    zscore: Floats
    alerts_below: Floats  # the value at which this series alone would alert now; NaN if none would
    alerts_above: Floats
    blame: Floats
    finding: Findings
    limit_in_s: Floats  # How soon its trend takes it to a limit; infinite without one.
    blind: Ints  # The bits of what would not alert.


def strongest(blame: Floats) -> Ints:
    """The positions of the causes among one group's series, strongest first."""
    order: Ints = np.argsort(-blame, kind="stable")[:MOST_CAUSES]
    return order[: np.count_nonzero(blame[order] > min(_MINOR_BLAME * blame.max(initial=0.0), _CLEAR_BLAME))]


class Cause(msgspec.Struct, frozen=True):
    series: str
    unit: str
    value: float
    expected: float | None  # None, like the band, where nothing has been learned and there is no limit
    lower: float | None
    upper: float | None
    broken: bool = False  # It is beyond a plain limit.
    stopped: bool = False  # Its usual activity has ceased.
    limit_in_s: float | None = None  # How soon its trend takes it to a limit, if within a week.

    def is_finding(self) -> bool:
        """Whether it is a cause for another reason than its band."""
        return self.broken or self.stopped or (self.lower is None and self.upper is None)

    def describe(self, prefix: str = "") -> str:
        """In real units, without the given source's prefix and without a suffix that the unit repeats.

        >>> Cause("api.latency_seconds", "seconds", 0.48, 0.047, 0.035, 0.06).describe("api")
        'latency 480 ms, expected 35–60 ms'
        >>> Cause("disk_ratio", "ratio", 0.78, 0.77, None, None, limit_in_s=33000).describe()
        'disk 78%, full in about 9 h'
        """
        name, brace, labels = self.series.removeprefix(f"{prefix}.").partition("{")
        suffix = {"bytes/s": "bytes_per_second", "1/s": "per_second"}.get(self.unit, self.unit)
        name = name.removesuffix(f"_{suffix}") + brace + labels
        return ", ".join(filter(None, [f"{name} {self.value_text()}", self.band_text()]))

    def value_text(self) -> str:
        """With as many digits as it takes to tell it from its band.

        >>> Cause("x", "", 1000000.25, None, 1000000.1, 1000000.2).value_text()
        '1,000,000.25'
        """
        if math.isnan(self.value):
            return "no value"
        edges = (edge for edge in (self.lower, self.upper) if edge is not None)
        return quantity(
            self.value, self.unit, max((abs(self.value - edge) for edge in edges), default=0) / 10
        )

    def band_text(self) -> str:
        parts = [
            expectation(self.lower, self.upper, self.unit),
            "its usual activity has stopped" * self.stopped,
        ]
        if self.limit_in_s is not None:
            outcome = "full" if self.unit in ("ratio", "%") else "at its limit"
            parts.append(f"{outcome} in about {roughly(self.limit_in_s)}")
        return ", ".join(filter(None, parts))


def cause_at(bands: Bands, at: int, key: str, unit: str) -> Cause:
    """A series that is a cause although it is inside its band is described without one."""
    edges = (float(edge[at]) for edge in (bands.expected, bands.lower, bands.upper))
    expected, lower, upper = (edge if math.isfinite(edge) else None for edge in edges)
    value, finding, limit_in_s = float(bands.value[at]), int(bands.finding[at]), float(bands.limit_in_s[at])
    if finding and not (value < bands.lower[at] or value > bands.upper[at]):
        lower = upper = None
    broken = finding == Finding.BROKEN_LIMIT
    soon = limit_in_s if limit_in_s < _FORECAST_S and not broken else None
    return Cause(key, unit, value, expected, lower, upper, broken, finding == Finding.STOPPED, soon)


def causes(bands: Bands, among: Ints, keys: Sequence[str | None], units: list[str]) -> tuple[Cause, ...]:
    """The causes among the series at some positions."""
    found = among[strongest(bands.blame[among] * np.isfinite(bands.value[among]))]
    return tuple(cause_at(bands, at, keys[at] or "", units[at]) for at in found.tolist())
