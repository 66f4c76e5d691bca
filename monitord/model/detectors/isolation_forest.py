"""The isolation forest of Liu, Ting and Zhou: random splits isolate an anomaly in few steps."""

from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from monitord.core.arrays import Floats
from monitord.core.slots import Arrays
from monitord.model.detectors.base import Margin
from monitord.model.detectors.fitted.model import FittedSettings

_SUBSAMPLE = 256
_NARROWEST_BOX = 3.0  # standard deviations either side of the mean
_AUTO_MARGIN = 1.5  # times the strangeness of the history's strangest point


class IsolationForestSettings(FittedSettings, frozen=True, tag="isolation_forest"):
    contamination: Annotated[float, msgspec.Meta(gt=0, le=0.5)] | Literal["auto"] = "auto"
    trees: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 100

    def calibrated(self) -> bool:
        return self.contamination == "auto"

    def flags_a_share(self) -> bool:
        return not self.calibrated()

    def margin(self) -> Margin:
        """Wide, because the strangeness is a product of two things that both grow with the distance."""
        return Margin(0.7, 2.2)

    def fit(self, points: Floats, grain: float) -> Arrays:
        from sklearn.ensemble import IsolationForest

        subsample = min(_SUBSAMPLE, len(points))
        forest = IsolationForest(n_estimators=self.trees, max_samples=subsample, random_state=0).fit(points)
        arrays = _flattened([tree.tree_ for tree in forest.estimators_], subsample)
        arrays["low"] = np.minimum(points.min(axis=0), -_NARROWEST_BOX)
        arrays["high"] = np.maximum(points.max(axis=0), _NARROWEST_BOX)
        lengths = Forest(arrays).path_length(points)
        if self.contamination == "auto":
            return {**arrays, "threshold": np.array(_AUTO_MARGIN / lengths.min() ** 2)}
        return {
            **arrays,
            "threshold": np.array(np.log2(np.quantile(2**-lengths, 1 - self.contamination)) ** -2),
        }

    def load(self, arrays: Arrays) -> "Forest":
        return Forest(arrays)


class Forest:
    """All trees in one table, walked level by level. The paper's anomaly score is 2^-h, for a path length h.

    The strangeness is 1 / h². Trees cannot tell how far outside the history's range a point lies, nor split
    on a series that was constant, so for such a point it is multiplied by the factor by which it overshoots.
    """

    def __init__(self, arrays: Arrays) -> None:
        self._roots, self._feature, self._children = (
            arrays[name].astype(np.intp) for name in ("roots", "feature", "children")
        )
        self._split, self._length, self._depth = arrays["split"], arrays["length"], int(arrays["depth"])
        self._low, self._high = arrays["low"], arrays["high"]

    def path_length(self, points: Floats) -> Floats:
        """The mean over the trees, as a share of what is usual for a tree of their size."""
        flat = points.astype(np.float32).astype(np.float64).ravel()  # the precision they were grown at
        starts = np.arange(0, flat.size, points.shape[1])[:, None]
        node = self._roots
        for _ in range(self._depth):
            right = flat.take(self._feature.take(node) + starts) > self._split.take(node)
            node = self._children.take(2 * node + right)
        return np.asarray(self._length.take(node).sum(axis=1))

    def strangeness(self, points: Floats) -> Floats:
        beyond = np.maximum(points / self._high, points / self._low).max(axis=1, initial=1.0)
        return np.asarray(beyond / self.path_length(points) ** 2)


def _flattened(trees: list[Any], subsample: int) -> Arrays:
    """A leaf is its own child, so that every walk can take the same number of steps."""
    sizes = [tree.node_count for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    feature, split, left, right, samples = (
        np.concatenate([getattr(tree, name) for tree in trees])
        for name in ("feature", "threshold", "children_left", "children_right", "n_node_samples")
    )
    children = np.where(left < 0, np.arange(left.size), np.stack([left, right]) + np.repeat(roots, sizes))
    depths = np.concatenate([tree.compute_node_depths() for tree in trees]) - 1
    return {
        "roots": roots,
        "feature": np.maximum(feature, 0).astype(np.int16),
        "split": split,
        "children": children.T.ravel().astype(np.int32),
        "length": (depths + _usual_length(samples)) / (_usual_length(np.array(subsample)) * len(trees)),
        "depth": np.array(max(depths.max(), 1)),
    }


def _usual_length(samples: Floats) -> Floats:
    """c(n) = 2 H(n - 1) - 2 (n - 1) / n, the mean path in a random tree of n points."""
    harmonic = np.log(np.maximum(samples - 1, 1)) + np.euler_gamma
    return np.where(samples > 2, 2 * harmonic - 2 * (samples - 1) / samples, samples - 1)
