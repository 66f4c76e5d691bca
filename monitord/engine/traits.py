"""Turns what is known of series in advance into the layout's arrays."""

import math
from typing import NamedTuple

from monitord.core.arrays import Ints
from monitord.model.layout import EVENT_AVERAGE, EVENT_RATE, EVENT_RATIO, UNCOUNTED, Layout
from monitord.series import Traits


class _Unit(NamedTuple):
    """The smallest change that matters, as an amount and as a share, and the largest possible value."""

    min_change: float = 0.0
    min_share: float = 0.0
    ceiling: float = math.inf


_UNITS = {
    "seconds": _Unit(0.001, 0.1),
    "ms": _Unit(1.0, 0.1),
    "ratio": _Unit(0.005, ceiling=1.0),
    "%": _Unit(0.5, ceiling=100.0),
    "bytes": _Unit(min_share=0.05),
    "1/s": _Unit(min_share=0.1),
    "bytes/s": _Unit(min_share=0.1),
    "s/s": _Unit(0.005, 0.1),
}
_TRAFFIC = ("1/s", "bytes/s")


def describe(layout: Layout, slots: Ints, traits: Traits) -> None:
    """These series all have these traits."""
    unit, stated = _UNITS.get(traits.unit, _Unit()), traits.min_change is not None
    rise, fall = traits.direction != "down", traits.direction != "up"
    layout.harms[:, slots] = [[rise], [fall]]
    layout.known_harm[:, slots] = [[not fall], [fall and (not rise or traits.unit in _TRAFFIC)]]
    # What matters of a share that runs out, such as free space, is the part that is gone.
    layout.proportional[slots] = traits.unit in _UNITS and (rise or unit.ceiling == math.inf)
    layout.min_change[slots] = traits.min_change if stated else unit.min_change
    layout.min_share[slots] = 0.0 if stated else unit.min_share
    layout.stated_change[slots] = bool(traits.min_change)
    layout.min[slots] = -math.inf if traits.min is None else traits.min
    layout.max[slots] = math.inf if traits.max is None else traits.max
    layout.ceiling[slots] = unit.ceiling
    if traits.per_request or traits.of:
        layout.counted[slots] = EVENT_AVERAGE if traits.unit in ("seconds", "ms", "bytes") else EVENT_RATIO
    else:
        layout.counted[slots] = EVENT_RATE if traits.unit == "1/s" else UNCOUNTED
    for slot in slots.tolist():
        layout.units[slot] = traits.unit


class Pairing:
    """Finds the rate that each ratio or latency rests on, among the monitor's series with the same labels."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._by_labels: dict[str, list[tuple[int, Traits]]] = {}

    def add(self, slots: list[int], traits: list[Traits]) -> None:
        changed = set()
        for slot, known in zip(slots, traits, strict=True):
            # A rate that `of` names may have any name, and so perhaps no unit.
            if known.per_request or known.of or known.unit in ("1/s", ""):
                changed.add(labels := self._split(slot)[1])
                self._by_labels.setdefault(labels, []).append((slot, known))
        for labels in changed:
            self._pair(labels)

    def remove(self, slots: list[int]) -> None:
        """Call it while the slots still have their keys."""
        leaving = set(slots)
        for labels in {self._split(slot)[1] for slot in slots} & self._by_labels.keys():
            self._by_labels[labels] = [entry for entry in self._by_labels[labels] if entry[0] not in leaving]
            self._pair(labels)
            if not self._by_labels[labels]:
                del self._by_labels[labels]

    def _split(self, slot: int) -> tuple[str, str]:
        name, _, labels = (self._layout.keys[slot] or "").partition("{")
        return name, labels

    def _pair(self, labels: str) -> None:
        entries = self._by_labels[labels]
        resting = [(slot, known) for slot, known in entries if known.per_request or known.of]
        if not resting:
            return
        by_name = {self._split(slot)[0].lower(): slot for slot, _ in entries}
        by_source: dict[str, list[int]] = {}
        for slot, known in entries:
            if known.unit == "1/s" and known.direction != "up":
                by_source.setdefault(self._split(slot)[0].partition(".")[0], []).append(slot)
        for slot, known in resting:
            rates = by_source.get(self._split(slot)[0].partition(".")[0], [])
            only = rates[0] if len(rates) == 1 else -1
            self._layout.events[slot] = by_name.get(known.of.lower(), -1) if known.of else only
