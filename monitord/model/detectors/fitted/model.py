"""What a fitted detector supplies: how to fit, and how to score from the arrays that fitting gave."""

from importlib.util import find_spec
from typing import Annotated, Protocol

import msgspec
import numpy as np

from monitord.core.arrays import Floats
from monitord.core.errors import UserError
from monitord.core.settings import Duration
from monitord.core.slots import Arrays
from monitord.model.detectors.base import Detector
from monitord.model.detectors.textbook import TextbookSettings
from monitord.model.layout import Layout

FEWEST_ROWS = 64  # of a series, before a model includes it


class Model(Protocol):
    def strangeness(self, points: Floats) -> Floats:
        """Of standardised `points[point, series]`, with none missing."""


class FittedSettings(TextbookSettings, frozen=True):
    samples: Annotated[int, msgspec.Meta(ge=2 * FEWEST_ROWS, le=4096)] = 512  # rows of history, per group
    memory: Duration = Duration(7 * 86400)  # the time that they cover
    refit_every: Duration = Duration(86400)

    def __post_init__(self) -> None:
        if not self.memory or self.refit_every < 60:
            raise ValueError("memory must be longer than 0, and refit_every at least 1m")

    def method(self, layout: Layout, live: bool) -> Detector:
        from monitord.model.detectors.fitted.detector import Fitted  # which needs this module

        self.check_installed()
        return Fitted(self, layout, live)

    def check_installed(self) -> None:
        if find_spec("sklearn") is None:
            raise UserError(
                f"the {self.__struct_config__.tag} detector needs scikit-learn: install monitord with its ml "
                "extra (in the checkout: pip install '.[ml]'), or choose another detector"
            )

    def fit(self, points: Floats, grain: float) -> Arrays:
        """Runs in the worker. `threshold` is among the arrays. Points nearer than `grain` are alike."""
        raise NotImplementedError

    def load(self, arrays: Arrays) -> Model:
        raise NotImplementedError

    def flags_a_share(self) -> bool:
        """Whether the threshold is set so that a given share of the history lies beyond it."""
        return False


class Cloud:
    """Points to measure distances to."""

    def __init__(self, points: Floats) -> None:
        self.points = points
        self._twice = np.ascontiguousarray(-2 * points.T)
        self._squares = np.square(points).sum(axis=1)

    def squared_distances(self, others: Floats) -> Floats:
        """[other, point]. Rounding can leave one slightly negative."""
        squared = others @ self._twice
        squared += self._squares
        squared += np.vecdot(others, others)[:, None]
        return squared


def completed(points: Floats, donors: Floats) -> Floats:
    """Fill in each point's NaN from the donor that is nearest in the series that it has.

    The mean would be a poor filler: beside an extreme value of a correlated series, it is an anomaly.
    """
    present = points == points
    if present.all():
        return points
    known = np.where(present, points, 0.0)
    nearest = (present @ np.square(donors).T - 2 * known @ donors.T).argmin(axis=1)
    return np.where(present, points, donors[nearest])
