"""What a detector is."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from numpy.typing import NDArray

from monitord.core.arrays import Floats, Ints
from monitord.core.settings import Settings
from monitord.model.rows import Block, Layout, Margin, Rows


class Evidence(NamedTuple):
    """A detector's word on some rows. The score is `strangeness` over the threshold."""

    strangeness: Floats  # [row, group]: a ratio scale from 0; NaN while the detector itself is learning
    blame: Floats  # [row, series]: 0 or more; it ranks a group's series as causes
    threshold: Floats | float  # as configured; under `auto`, the least that calibration may choose
    carry: tuple[NDArray[Any], ...] = ()  # for `advance`
    tests: Floats | None = None  # [row, test, group]: parts of the strangeness that are calibrated apart


class Density(NamedTuple):
    log_density: Floats  # [group]
    log_epsilon: Floats


class Detector(ABC):
    """It keeps its state in the layout's stores, under names that start with its own."""

    @abstractmethod
    def score(self, rows: Rows) -> Evidence:
        """Changes nothing. Rows get the same evidence one by one, with `advance` between, as all at once."""

    @abstractmethod
    def reach(self, rows: Rows, threshold: Floats) -> Floats:
        """[series] or [side, series]: the |z| at which a series alone would meet its group's threshold."""

    def advance(self, evidence: Evidence) -> None:  # noqa: B027
        """Move past the rows just scored, for a detector that adds up evidence over time."""

    def learn(self, block: Block) -> None:  # noqa: B027
        """For a detector that needs more than the baseline knows."""

    def accept(self, slots: Ints) -> None:  # noqa: B027
        """The baseline has taken these series' new level as normal."""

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

    def margins(self) -> tuple[Margin, ...]:
        """For `auto`: one for each of its tests."""
        return (Margin(0.5, 2.5),)

    def check_installed(self) -> None:
        """Raise `UserError`, saying what to install, if an extra that it needs is missing."""
