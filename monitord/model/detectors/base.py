"""What a detector is."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from monitord.core.arrays import Bools, Floats, Ints
from monitord.core.settings import Settings
from monitord.model.layout import Layout
from monitord.model.rows import Block, Forecast, Marks, Rows, Sensitivity


class Evidence(NamedTuple):
    """A detector's word on some rows. The score is `strangeness` over the threshold."""

    strangeness: Floats  # [row, group]: a ratio scale from 0; NaN while the detector itself is learning
    blame: Floats  # [row, series]: 0 or more; it ranks a group's series as causes
    threshold: Floats | float  # As configured; under `auto`, the least that calibration may choose.
    carry: Any = None  # For `advance`.
    marks: Marks | None = None  # [row, series]: the samples that are part of an incident, if any are
    stopped: Bools | None = None  # [row, series]: where the usual activity has ceased, if anywhere
    band: Callable[[slice], Floats] | None = (
        None  # Upper edge, lower edge and centre, where `reach` is not enough.
    )


class Margin(NamedTuple):
    """How far above its usual hourly peak `auto` puts a threshold, in logarithms."""

    fixed: float
    spreads: float


class Density(NamedTuple):
    log_density: Floats  # [group]
    log_epsilon: Floats


class Detector(ABC):
    """It keeps its state in the layout's stores, under names that start with its own.

    For each block: `open`, then `score` and `advance` for each run of rows, then `learn`.
    """

    def sigma(self, forecast: Forecast) -> Floats:
        """The σ that rows are measured in, for a detector that needs another than the baseline's."""
        return forecast.sigma

    def open(self, forecast: Forecast, sensitivity: Sensitivity) -> None:  # noqa: B027
        """Fix the parameters of a block. It is called again when series come or go."""

    @abstractmethod
    def score(self, rows: Rows) -> Evidence:
        """Changes nothing. Rows get the same evidence one by one, with `advance` between, as all at once."""

    def reach(self, rows: Rows, threshold: Floats) -> Floats:
        """[series]: the |z| at which a series alone would meet its group's threshold."""
        raise NotImplementedError

    def advance(self, evidence: Evidence) -> None:  # noqa: B027
        """Move past the rows just scored, for a detector that adds up evidence over time."""

    def marks(self, block: Block, so_far: Marks) -> Marks | None:
        """Which of a block's samples are part of an incident, given the marks in its evidence."""
        return so_far

    def learn(self, block: Block) -> None:  # noqa: B027
        """For a detector that needs more than the baseline knows."""

    def drift(self) -> Floats | None:
        """[series]: scaled departures that alert although the baseline has followed them; None if none do."""
        return None

    def hold(self, size: Floats) -> None:  # noqa: B027
        """Each series' incident has been of this scaled size lately."""

    def patience_s(self, departure: Floats) -> Floats | float:
        """How long a scaled departure of unknown harm deserves to be held, if less than the usual time."""
        return np.inf

    def accept(self, slots: Ints, by: Floats) -> None:  # noqa: B027
        """These series' present state is normal, and the baseline has moved by these scaled amounts."""

    def density(self, rows: Rows, threshold: Floats) -> Density | None:
        """log p(x) and log ε in the last row, for a detector that has a density."""
        return None

    def p_value(self, rows: Rows) -> Floats | None:
        """[group]: of the worst series in the last row, for a detector that is a test of significance."""
        return None


class DetectorSettings(Settings, frozen=True, tag_field="type"):
    """A subclass sets `tag` to its name in YAML."""

    def build(self, layout: Layout, live: bool) -> Detector:
        """`live` is false in a replay, which must be repeatable and may wait for slow work."""
        raise NotImplementedError

    def calibrated(self) -> bool:
        """Whether the threshold is `auto`."""
        raise NotImplementedError

    def margin(self) -> Margin | None:
        """For the monitor's calibration of an `auto` threshold; None if the detector calibrates itself."""
        return Margin(0.5, 1.2)

    def check_installed(self) -> None:
        """Raise `UserError`, saying what to install, if an extra that it needs is missing."""
