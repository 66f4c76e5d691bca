"""Schölkopf's one-class support vector machine, with the RBF kernel."""

from typing import Literal

import numpy as np

from monitord.core.arrays import Floats
from monitord.core.settings import Fraction, Positive
from monitord.core.slots import Arrays
from monitord.model.detectors.base import Margin
from monitord.model.detectors.fitted.model import Cloud, FittedSettings

_AUTO_NU = 0.05
_AUTO_MARGIN = 1.5  # times the strangeness at the boundary
_LEAST_DEPTH = 1e-3  # of u, for a history that lies all on the boundary, as a constant one does


class OneClassSvmSettings(FittedSettings, frozen=True, tag="one_class_svm"):
    nu: Fraction | Literal["auto"] = "auto"
    gamma: Positive | None = None  # by default 1 / series

    def calibrated(self) -> bool:
        return self.nu == "auto"

    def flags_a_share(self) -> bool:
        return not self.calibrated()

    def margin(self) -> Margin:
        """Narrow, because √u starts at about 1 and rises more slowly than a distance."""
        return Margin(0.25, 1.2)

    def fit(self, points: Floats, grain: float) -> Arrays:
        from sklearn.svm import OneClassSVM

        gamma = self.gamma or 1 / points.shape[1]
        svm = OneClassSVM(nu=_AUTO_NU if self.nu == "auto" else self.nu, gamma=gamma).fit(points)
        total = svm.dual_coef_.sum()
        arrays = {
            "vectors": svm.support_vectors_,
            "weights": svm.dual_coef_[0] / total,
            "gamma": np.array(gamma),
        }
        boundary = max(-np.log(svm.offset_[0] / total), 0.0)
        if self.nu == "auto":
            zero, power, threshold = 0.0, 0.5, _AUTO_MARGIN * max(boundary, 1.0) ** 0.5
        else:
            typical = np.median(-np.log(svm.score_samples(points) / total))
            zero, power = min(typical, boundary - _LEAST_DEPTH), 2.0
            threshold = (boundary + 1e-9 - zero) ** power
        return {**arrays, "scale": np.array([zero, power]), "threshold": np.array(threshold)}

    def load(self, arrays: Arrays) -> "Svm":
        return Svm(arrays)


class Svm:
    """u = -log Σ αᵢ exp(-γ |x - vᵢ|²), with Σ αᵢ = 1, rises without bound where the kernel sum sinks to 0.

    Under `auto` the strangeness is √u, which grows like a distance. With ν given, the threshold is the
    boundary itself. Inside it u is nearly flat, so the strangeness is (u - u₀)² for the history's median u₀.
    """

    def __init__(self, arrays: Arrays) -> None:
        self._vectors, self._weights = Cloud(arrays["vectors"]), arrays["weights"]
        self._gamma = float(arrays["gamma"])
        self._zero, self._power = arrays["scale"].tolist()

    def surprise(self, points: Floats) -> Floats:
        """u"""
        exponents = self._vectors.squared_distances(points)
        exponents *= -self._gamma
        largest = exponents.max(axis=1)
        exponents -= largest[:, None]
        return np.asarray(-largest - np.log(np.exp(exponents, out=exponents) @ self._weights))

    def strangeness(self, points: Floats) -> Floats:
        return np.asarray(np.maximum(self.surprise(points) - self._zero, 0.0) ** self._power)
