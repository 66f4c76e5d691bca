"""The series behind an alert, in real units."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from monitord.core.arrays import Bools, Floats, Ints
from monitord.core.units import expectation, quantity

MOST_CAUSES = 5
_MINOR_BLAME = 0.1  # of the strongest cause's
_CLEAR_BLAME = 4.0  # about a z-score: this much is a cause beside any other


class Bands(NamedTuple):
    """By series; NaN where unknown. A value is outside its band only in an anomalous row, as a cause is."""

    value: Floats
    expected: Floats
    lower: Floats
    upper: Floats
    zscore: Floats
    alerts_below: Floats  # the value at which this series alone would alert now; NaN if none would
    alerts_above: Floats
    blame: Floats
    broken: Bools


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
    broken: bool = False  # beyond a plain limit, or at a standstill

    def describe(self, prefix: str = "") -> str:
        """In real units, without the given source's prefix and without a suffix that the unit repeats.

        >>> Cause("api.latency_seconds", "seconds", 0.48, 0.047, 0.035, 0.06).describe("api")
        'latency 480 ms, expected 35–60 ms'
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
        return expectation(self.lower, self.upper, self.unit)


def causes(bands: Bands, among: Ints, keys: Sequence[str | None], units: list[str]) -> tuple[Cause, ...]:
    """The causes among the series at some positions."""
    found = []
    for at in among[strongest(bands.blame[among] * np.isfinite(bands.value[among]))].tolist():
        edges = (float(edge[at]) for edge in (bands.expected, bands.lower, bands.upper))
        expected, lower, upper = (edge if math.isfinite(edge) else None for edge in edges)
        value, broken = float(bands.value[at]), bool(bands.broken[at])
        found.append(Cause(keys[at] or "", units[at], value, expected, lower, upper, broken))
    return tuple(found)
