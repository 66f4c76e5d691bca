"""What a baseline is."""

from datetime import tzinfo
from typing import Protocol

from monitord.core.arrays import Floats, Ints
from monitord.core.settings import Settings
from monitord.model.rows import Block, Forecast, Layout


class Baseline(Protocol):
    def forecast(self, time: float) -> Forecast:
        """For the block that starts at `time`. It comes before any other call for that block."""

    def learn(self, block: Block) -> None: ...

    def level(self) -> Floats:
        """The part of each expected value that does not depend on the time."""

    def shift(self, slots: Ints, by: Floats, variance: Floats) -> None:
        """Move some series' level at once, and give them at least this variance."""


class BaselineSettings(Settings, frozen=True, tag_field="type"):
    """A subclass sets `tag` to its name in YAML."""

    def build(self, layout: Layout, zone: tzinfo) -> Baseline:
        """Make the baseline, which keeps its state in the layout's stores."""
        raise NotImplementedError
