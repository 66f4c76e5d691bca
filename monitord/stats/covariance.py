"""Online covariance matrices, one for each group."""

from typing import Any

import numpy as np

from monitord.core.arrays import Bools, Floats
from monitord.core.slots import Square

_NO_WEIGHT = 1e-300  # keeps 0 / 0 at 0


class Covariance(Square):
    """Welford's recurrence for co-moments, in Chan's form, which takes many rows at once.

    For new rows of total weight w, with deviations d from the old mean and r = w / (weight + w):

        step = r mean(d)
        mean += step
        matrix += r (mean(d dᵀ) - matrix) - step stepᵀ

    Each pair of variables has its own weight, and learns from the rows in which both are present.

    >>> stats = Covariance()
    >>> stats.resize(1)
    >>> stats.set_width(2)
    >>> stats.update(np.array([[[1.0, 2.0], [3.0, 6.0]]]), 1.0)
    >>> stats.matrix[..., 0]
    array([[1., 2.],
           [2., 4.]])
    """

    mean: Floats  # [variable, group]
    weight: Floats  # [variable, variable, group]
    matrix: Floats

    def __init__(self, **more: tuple[int, Any]) -> None:
        super().__init__(mean=(1, 0.0), weight=(2, 0.0), matrix=(2, 0.0), **more)

    def update(self, values: Floats, row_weight: float) -> None:
        """Learn `values[group, row, variable]`. NaN is skipped."""
        present = values == values
        new = (self.weight.diagonal() == 0) & present.any(axis=1)
        if new.any():  # start from a sample, so that no sum is taken at the data's offset
            np.copyto(self.mean.T, np.fmax.reduce(values, axis=1), where=new)
        deviations, ones = np.where(present, values - self.mean.T[:, None], 0.0), present.astype(float)
        count = (ones.mT @ ones).T
        self.weight += count * row_weight
        per_row = row_weight / (self.weight + _NO_WEIGHT) * (count > 0)
        step = (per_row.diagonal() * deviations.sum(axis=1)).T
        self.matrix += per_row * ((deviations.mT @ deviations).T - count * self.matrix)
        self.matrix -= step[:, None] * step * (count > 0)
        self.mean += step

    def forget(self, kept: float) -> None:
        """Scale down the weight of all that was learned."""
        self.weight *= kept


def shrunk(correlation: Floats, among: Bools, shrinkage: Floats) -> Floats:
    """(1 - λ) R + λ I for each `correlation[group]`, with the variables not `among[group]` left independent.

    Pairs that were learned from different rows can contradict each other, so R is first made positive
    semidefinite by dropping its negative eigenvalues.
    """
    identity = np.eye(correlation.shape[-1])
    pairs = among[:, :, None] & among[:, None] & (identity == 0)
    values, vectors = np.linalg.eigh(np.where(pairs, np.clip(correlation, -1, 1), identity))
    repaired = (vectors * np.maximum(values, 0)[:, None]) @ vectors.mT
    scale = np.sqrt(repaired.diagonal(axis1=1, axis2=2))
    repaired *= (1 - shrinkage)[:, None, None] / (scale[:, :, None] * scale[:, None])
    return np.where(pairs, repaired, identity)
