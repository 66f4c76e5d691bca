"""DBSCAN, of Ester et al.: a point that is within `eps` of no core point is an outlier."""

from typing import Annotated, Literal

import msgspec
import numpy as np

from monitord.core.arrays import Floats
from monitord.core.settings import Positive
from monitord.core.slots import Arrays
from monitord.model.detectors.base import Margin
from monitord.model.detectors.fitted.model import FEWEST_ROWS, Cloud, FittedSettings

_AUTO_CORE_SHARE = 0.95
_AUTO_MARGIN = 3.0  # standard deviations beyond `eps`


class DbscanSettings(FittedSettings, frozen=True, tag="dbscan"):
    eps: Positive | Literal["auto"] = "auto"  # in standard deviations
    min_points: Annotated[int, msgspec.Meta(ge=1, le=FEWEST_ROWS)] = 5  # a core point counts itself

    def calibrated(self) -> bool:
        return self.eps == "auto"

    def margin(self) -> Margin:
        """Wide, because the distance starts at the edge of a cluster, so it grows by larger factors."""
        return Margin(0.7, 2.0)

    def fit(self, points: Floats, grain: float) -> Arrays:
        from sklearn.cluster import DBSCAN
        from sklearn.neighbors import KDTree

        if self.eps == "auto":
            radius = KDTree(points).query(points, self.min_points)[0][:, -1]
            eps = max(np.quantile(radius, _AUTO_CORE_SHARE), grain)
            threshold = eps + _AUTO_MARGIN
        else:
            eps = threshold = self.eps
        cores = DBSCAN(eps=eps, min_samples=self.min_points, algorithm="kd_tree").fit(points).components_
        if not len(cores):
            raise ValueError(f"no point has {self.min_points} within {eps:g}; raise eps or lower min_points")
        return {"cores": cores, "threshold": np.array(threshold)}

    def load(self, arrays: Arrays) -> "Dbscan":
        return Dbscan(arrays)


class Dbscan:
    """The strangeness is the distance to the nearest core point."""

    def __init__(self, arrays: Arrays) -> None:
        self._cores = Cloud(arrays["cores"])

    def strangeness(self, points: Floats) -> Floats:
        return np.asarray(np.sqrt(np.maximum(self._cores.squared_distances(points).min(axis=1), 0.0)))
