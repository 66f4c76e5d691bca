"""The local outlier factor of Breunig et al.: how much sparser it is at a point than at its neighbours."""

from typing import Annotated, Literal

import msgspec
import numpy as np

from monitord.core.arrays import Floats
from monitord.core.slots import Arrays
from monitord.model.detectors.base import Margin
from monitord.model.detectors.fitted.model import FEWEST_ROWS, Cloud, FittedSettings

_AUTO_MARGIN = 2.0  # times the strangeness that 1% of the history exceeds
_AUTO_LEAST = 1.0


class LofSettings(FittedSettings, frozen=True, tag="lof"):
    threshold: Annotated[float, msgspec.Meta(gt=1)] | Literal["auto"] = "auto"  # 1.5 is usual
    neighbors: Annotated[int, msgspec.Meta(ge=1, lt=FEWEST_ROWS)] = 20

    def calibrated(self) -> bool:
        return self.threshold == "auto"

    def margin(self) -> Margin:
        """Wide, because the strangeness starts at the edge of a cluster, so it grows by larger factors."""
        return Margin(0.7, 2.0)

    def fit(self, points: Floats, grain: float) -> Arrays:
        from sklearn.neighbors import NearestNeighbors

        distances, neighbors = (
            NearestNeighbors(n_neighbors=self.neighbors, algorithm="kd_tree").fit(points).kneighbors()
        )
        radius = np.maximum(distances[:, -1], grain)  # or repeated points would be infinitely dense
        density = 1 / np.maximum(distances, radius[neighbors]).mean(axis=1)
        if self.threshold == "auto":
            factors = density[neighbors].mean(axis=1) / density
            threshold = max(_AUTO_MARGIN * (np.quantile(factors, 0.99) - 1), _AUTO_LEAST)
        else:
            threshold = self.threshold - 1
        arrays = {"points": points, "radius": radius, "density": density}
        return {**arrays, "neighbors": np.array(self.neighbors), "threshold": np.array(threshold)}

    def load(self, arrays: Arrays) -> "Lof":
        return Lof(arrays)


class Lof:
    """LOF = mean(density(o)) · mean(max(|x - o|, radius(o))) over x's k nearest points o.

    It is about 1 within a cluster, so the strangeness is LOF - 1.
    """

    def __init__(self, arrays: Arrays) -> None:
        self._cloud, self._neighbors = Cloud(arrays["points"]), int(arrays["neighbors"])
        self._squared_radius, self._density = arrays["radius"] ** 2, arrays["density"]

    def factor(self, points: Floats) -> Floats:
        squared, k = self._cloud.squared_distances(points), self._neighbors
        nearest = squared.argpartition(k - 1, axis=1)[:, :k]
        reach = np.maximum(squared[np.arange(len(points))[:, None], nearest], self._squared_radius[nearest])
        return np.asarray(np.sqrt(reach).sum(axis=1) * self._density[nearest].sum(axis=1) / k**2)

    def strangeness(self, points: Floats) -> Floats:
        return np.maximum(self.factor(points) - 1, 0.0)
