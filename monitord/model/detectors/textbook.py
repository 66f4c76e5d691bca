"""What `auto` adds to a textbook method, besides a calibrated threshold: it knows each series' habits."""

import numpy as np

from monitord.core.arrays import Bools, Floats, Ints
from monitord.core.settings import Duration
from monitord.core.slots import Slots
from monitord.model.detectors.base import Density, Detector, DetectorSettings, Evidence
from monitord.model.detectors.spikes import Spikes
from monitord.model.rows import Block, Layout, Margin, Rows

_ORDINARY_Z = 4.5  # nothing within it is altered, and a known spike counts as this much
_BRIEF_SAMPLES = 4


class TextbookSettings(DetectorSettings, frozen=True, kw_only=True):
    spike_memory: Duration = Duration(21 * 86400)  # under `auto`; 0 remembers none

    def method(self, layout: Layout, live: bool) -> Detector:
        """The method as its authors gave it."""
        raise NotImplementedError

    def build(self, layout: Layout, live: bool) -> Detector:
        method = self.method(layout, live)
        return Accustomed(method, self.spike_memory, layout) if self.calibrated() else method

    def margins(self) -> tuple[Margin, ...]:
        return (Margin(0.5, 1.2),)


class _Excursion(Slots):
    rows: Floats  # for how many on end the series has been beyond the ordinary

    def __init__(self) -> None:
        super().__init__(rows=0.0)


class Accustomed(Detector):
    """Shows a method smaller departures where they have a precedent.

    Real series spike far beyond their variance, again and again, so no threshold on the bare statistic is
    both quiet and useful. For its first few samples, an excursion is measured against the series' highest
    brief spike. If it lasts, it counts in full. The method learns from the values as they are.
    """

    def __init__(self, method: Detector, memory_s: float, layout: Layout) -> None:
        self._method, self._layout = method, layout
        self._spikes = layout.series.add("accustomed.spikes", Spikes(memory_s))
        self._excursion = layout.series.add("accustomed.excursion", _Excursion())

    def score(self, rows: Rows) -> Evidence:
        far = np.abs(rows.z) > _ORDINARY_Z
        lengths = np.zeros((1, far.shape[1]))
        if far.any():
            counts = np.arange(1.0, len(far) + 1)[:, None]
            lengths = counts - np.maximum.accumulate(np.where(far, -self._excursion.rows, counts))
        return self._method.score(self._discounted(rows, lengths))._replace(carry=(lengths[-1],))

    def advance(self, evidence: Evidence) -> None:
        self._excursion.rows[:] = evidence.carry[0]

    def reach(self, rows: Rows, threshold: Floats) -> Floats:
        """Of a departure that lasts."""
        return self._method.reach(rows._replace(forecast=rows.forecast._replace(sides=None)), threshold)

    def learn(self, block: Block) -> None:
        self._spikes.learn(block, 2 * _ORDINARY_Z)
        self._method.learn(block)

    def accept(self, slots: Ints) -> None:
        self._method.accept(slots)

    def density(self, rows: Rows, threshold: Floats) -> Density | None:
        return self._method.density(self._discounted(rows, self._excursion.rows), threshold)

    def p_value(self, rows: Rows) -> Floats | None:
        return self._method.p_value(rows)

    def _discounted(self, rows: Rows, lengths: Floats) -> Rows:
        """The values are brought in line with z, which the baseline has lowered for its own precedents."""
        expected, sigma = rows.forecast.expected, rows.forecast.sigma
        departure = np.abs(rows.values - expected)
        beyond: Bools = departure > _ORDINARY_Z * sigma
        if not beyond.any():
            return rows
        height = np.maximum(np.where(rows.z > 0, *self._spikes.height), sigma)
        brief = beyond & (lengths <= _BRIEF_SAMPLES * self._layout.stride)
        most = np.where(brief, _ORDINARY_Z * np.maximum(departure / height, 1), np.inf)
        size = np.minimum(np.abs(rows.z), most)
        values = expected + np.copysign(sigma * np.maximum(size, _ORDINARY_Z), rows.z)
        return rows._replace(values=np.where(beyond, values, rows.values), z=np.copysign(size, rows.z))
