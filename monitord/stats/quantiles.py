"""Exact quantiles of many short samples at once."""

import numpy as np

from monitord.core.arrays import Floats


def quantiles(samples: Floats, *shares: float) -> Floats:
    """[share, series] of `samples[series, sample]`, interpolated linearly. NaN is skipped.

    `numpy.nanquantile` gives the same, but loops over the series in Python.

    >>> quantiles(np.array([[4.0, 1.0, 2.0, 3.0], [np.nan, 7.0, 5.0, np.nan]]), 0.5)
    array([[2.5, 6. ]])
    """
    present = samples == samples
    ordered = np.where(present, samples, np.inf)
    ordered.sort(axis=1)
    last = present.sum(axis=1) - 1
    ordered[last < 0] = np.nan
    rank = np.multiply.outer(shares, np.maximum(last, 0))
    below, series = rank.astype(np.intp), np.arange(len(samples))
    low, high = ordered[series, below], ordered[series, np.minimum(below + 1, last)]
    return np.asarray(low + (high - low) * (rank - below))
