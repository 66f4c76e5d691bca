"""What a baseline is."""

from abc import ABC, abstractmethod
from datetime import tzinfo

from monitord.core.arrays import Floats, Ints
from monitord.core.settings import Settings
from monitord.model.clock import utc_offset_s
from monitord.model.layout import Layout
from monitord.model.rows import HOUR_S, Block, Forecast
from monitord.model.scale import Scale


class Baseline(ABC):
    """It keeps its state in the layout's stores. For each block: `open`, any `forecast`, then `learn`."""

    def __init__(self, layout: Layout, zone: tzinfo) -> None:
        self.scale = Scale(layout)
        self._zone = zone

    def open(self, time: float) -> Forecast:
        """Fix the parameters of the block that starts at `time`, and give the forecast that typifies it.

        Blocks end with UTC's hours, so the part of a zone's offset that is less than an hour plays no part.
        """
        self._opening = self._open(int(time // HOUR_S + utc_offset_s(time, self._zone) // HOUR_S), time)
        return self._opening

    def forecast(self, times: Floats) -> Forecast:
        """For rows of the open block. It changes nothing."""
        return self._opening

    @abstractmethod
    def learn(self, block: Block) -> None: ...

    @abstractmethod
    def shift(self, slots: Ints, by: Floats, variance: Floats, sudden: Floats) -> None:
        """Move some series' level at once, by a scaled amount, and give them at least this variance.

        `sudden` is the part of each move that no season has been learning meanwhile.
        """

    @abstractmethod
    def _open(self, hour: int, time: float) -> Forecast: ...


class BaselineSettings(Settings, frozen=True, tag_field="type"):
    """A subclass sets `tag` to its name in YAML."""

    def build(self, layout: Layout, zone: tzinfo) -> Baseline:
        raise NotImplementedError
