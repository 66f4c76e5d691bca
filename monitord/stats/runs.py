"""Levels that last."""

import numpy as np

from monitord.core.arrays import Floats


def lasting_peak(values: Floats, rows: int) -> Floats:
    """The highest level that `values[row, ...]` kept for so many rows on end, or for all, if there are fewer.

    NaN is skipped.

    >>> lasting_peak(np.array([9.0, 1, 4, 5, 2]), 2)
    np.float64(4.0)
    """
    width, rows = 1, min(rows, len(values))
    while width < rows:
        shift = min(width, rows - width)
        values = np.fmin(values[shift:], values[:-shift])
        width += shift
    return np.fmax.reduce(values, axis=0)  # type: ignore[no-any-return]


def smoothed(start: Floats, values: Floats, shares: Floats) -> Floats:
    """Each row's moving average: m += share (value - m), from `start`."""
    kept, result = 1 - shares, shares * values
    for keep, row in zip(kept, result, strict=True):
        row += keep * start
        start = row
    return result
