"""What is added to a textbook method: it holds outages, and under `auto` knows each series' spikes."""

import numpy as np

from monitord.core.arrays import Bools, Floats, Ints
from monitord.core.settings import Duration
from monitord.core.slots import Slots
from monitord.model.detectors.base import Density, Detector, DetectorSettings, Evidence
from monitord.model.detectors.spikes import BRIEF_SAMPLES, Spikes
from monitord.model.layout import SIGNS, Layout
from monitord.model.rows import (
    ANOMALOUS,
    HELD,
    SUDDEN,
    Block,
    Forecast,
    Marks,
    Rows,
    Sensitivity,
    in_any_row,
    mean_of,
)

_ORDINARY_Z = 4.5  # nothing within it is altered, and a known spike counts as this much
_GROSS_Z = 5.5  # Half of it keeps a series held.


class TextbookSettings(DetectorSettings, frozen=True, kw_only=True):
    spike_memory: Duration = Duration(21 * 86400)  # under `auto`; 0 remembers none

    def method(self, layout: Layout, live: bool) -> Detector:
        """The method as its authors gave it."""
        raise NotImplementedError

    def build(self, layout: Layout, live: bool) -> Detector:
        method = self.method(layout, live)
        return Textbook(method, self.spike_memory if self.calibrated() else None, layout)


class _Held(Slots):
    held: Bools

    def __init__(self) -> None:
        super().__init__(held=False)


class _Excursion(Slots):
    rows: Floats  # for how many on end the series has been beyond the ordinary

    def __init__(self) -> None:
        super().__init__(rows=0.0)


class Textbook(Detector):
    """A method, which holds gross departures, and under `auto` sees smaller ones where they have a precedent.

    Real series spike far beyond their variance, again and again, so no threshold on the bare statistic is
    both quiet and useful. For its first few samples, an excursion is measured against the series' highest
    brief spike. If it lasts, it counts in full. The method learns from the values as they are.
    """

    def __init__(self, method: Detector, memory_s: float | None, layout: Layout) -> None:
        self._method, self._layout, self._discounts = method, layout, memory_s is not None
        self._held = layout.series.add("textbook.held", _Held())
        self._spikes = layout.series.add("textbook.spikes", Spikes(memory_s or 0))
        self._excursion = layout.series.add("textbook.excursion", _Excursion())

    def sigma(self, forecast: Forecast) -> Floats:
        """The week is known only by the hour, so σ is wider around a weekly job or a weekend's edge."""
        blur = forecast.blur * np.hypot(forecast.expected[0], forecast.knee)
        return np.fmax(forecast.sigma, blur / 2 * self._discounts)  # type: ignore[no-any-return]

    def open(self, forecast: Forecast, sensitivity: Sensitivity) -> None:
        self._holds = not sensitivity.novelty_s

    def score(self, rows: Rows) -> Evidence:
        if not self._discounts:
            return self._method.score(rows)
        far = np.abs(rows.z) > _ORDINARY_Z
        lengths = np.zeros((1, far.shape[1]))
        if far.any():
            counts = np.arange(1.0, len(far) + 1)[:, None]
            lengths = counts - np.maximum.accumulate(np.where(far, -self._excursion.rows, counts))
        return self._method.score(self._discounted(rows, lengths))._replace(carry=(lengths[-1],))

    def advance(self, evidence: Evidence) -> None:
        if self._discounts:
            self._excursion.rows[:] = evidence.carry[0]

    def marks(self, block: Block, so_far: Marks) -> Marks | None:
        """A series that is grossly off in a harmful direction, in an alarmed group, is held for the block."""
        layout, forecast, state = self._layout, block.forecast, self._held
        if not (self._holds and (block.alarmed.any() or state.held.any())):
            return None
        departures = block.values - forecast.expected
        least = np.maximum(_GROSS_Z / (1 + state.held) * forecast.sigma, forecast.slack)
        gross = (layout.harms[:, None] & (SIGNS[:, None] * departures > least)).any(axis=0)
        mean, count = mean_of(departures)
        held = (layout.harms & (SIGNS * mean > least)).any(axis=0) & in_any_row(block.alarmed)[layout.group]
        state.held = np.where(count > 0, held, state.held)
        since_onset = np.logical_or.accumulate(gross | (count == 0))
        return (state.held & since_onset) * (HELD | SUDDEN | ANOMALOUS)

    def reach(self, rows: Rows, threshold: Floats) -> Floats:
        """Of a departure that lasts."""
        return self._method.reach(rows, threshold)

    def learn(self, block: Block) -> None:
        self._spikes.learn(block, 2 * _ORDINARY_Z)
        self._method.learn(block)

    def accept(self, slots: Ints, by: Floats) -> None:
        self._held.held[slots] = False
        self._method.accept(slots, by)

    def density(self, rows: Rows, threshold: Floats) -> Density | None:
        return self._method.density(self._discounted(rows, self._excursion.rows), threshold)

    def p_value(self, rows: Rows) -> Floats | None:
        return self._method.p_value(rows)

    def _discounted(self, rows: Rows, lengths: Floats) -> Rows:
        expected, sigma = rows.forecast.expected, rows.forecast.sigma
        departure = np.abs(rows.values - expected)
        beyond: Bools = departure > _ORDINARY_Z * sigma
        if not (self._discounts and beyond.any()):
            return rows
        height = np.maximum(np.where(rows.z > 0, *self._spikes.height), sigma)
        brief = beyond & (lengths <= BRIEF_SAMPLES * self._layout.stride)
        most = np.where(brief, _ORDINARY_Z * np.maximum(departure / height, 1), np.inf)
        size = np.minimum(np.abs(rows.z), most)
        values = expected + np.copysign(sigma * np.maximum(size, _ORDINARY_Z), rows.z)
        return rows._replace(values=np.where(beyond, values, rows.values), z=np.copysign(size, rows.z))
