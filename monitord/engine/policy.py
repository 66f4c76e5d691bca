"""What is learned during an incident."""

import numpy as np

from monitord.baselines.base import Baseline
from monitord.rows import Block, Layout
from monitord.series import Bools, Floats, Ints
from monitord.slots import Slots


class Policy(Slots):
    held_s: Floats

    def __init__(self, layout: Layout, baseline: Baseline, accept_after_s: float) -> None:
        super().__init__(held_s=0.0)
        layout.series.add("policy", self)
        self._layout, self._baseline, self._accept_after_s = layout, baseline, accept_after_s or np.inf

    def broken(self, values: Floats) -> Bools:
        return (values < self._layout.min) | (values > self._layout.max)

    def screen(self, block: Block) -> Block:
        values = np.where(self.broken(block.values), np.nan, block.values)
        departure = values - block.forecast.expected
        gross = (np.abs(departure) > 6 * block.forecast.sigma) & block.alarmed[:, self._layout.group]
        self.held_s = np.where(gross.any(axis=0), self.held_s + block.span_s, 0.0)
        due = np.flatnonzero(self.held_s > self._accept_after_s)
        self.accept(due, departure[-1, due])
        return block._replace(values=np.where(gross, np.nan, values))

    def accept(self, slots: Ints, departure: Floats) -> None:
        self._baseline.shift(slots, np.nan_to_num(departure))
        self.held_s[slots] = 0

    def accepted(self, slots: Ints, values: Floats) -> bool:
        return False
