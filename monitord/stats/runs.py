"""Levels and states that last over rows."""

import numpy as np

from monitord.core.arrays import Bools, Floats

_FULL_DECAY = 10.0  # More in one row changes nothing that matters, and would overflow over a block.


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


def ewma(start: Floats, values: Floats, decay: Floats) -> Floats:
    """The exponentially weighted moving average after each row, for up to 64 rows, from `start[..., series]`.

    `values` and `decay` are `[..., row, series]`; a row keeps exp(-decay) of the average before it.

    >>> ewma(np.zeros(1), np.ones((2, 1)), np.full((2, 1), np.log(2))).round(2).ravel()
    array([0.5 , 0.75])
    """
    decay, start = np.minimum(decay, _FULL_DECAY), start[..., None, :]
    if values.shape[-2] == 1:
        return start - np.expm1(-decay) * (values - start)
    growth = np.exp(np.add.accumulate(decay, axis=-2))
    return (start - np.add.accumulate(values * (np.expm1(-decay) * growth), axis=-2)) / growth


def latch(start: Bools, sets: Bools, resets: Bools) -> Bools:
    """Whether each series is on after each row. `sets[row, series]` turns it on, and wins over `resets`.

    >>> sets, resets = np.array([[0], [1], [0], [0]]) > 0, np.array([[0], [1], [0], [1]]) > 0
    >>> latch(np.array([False]), sets, resets).ravel()
    array([False,  True,  True, False])
    """
    # Each event gets a number that grows with its row and is odd if it sets, so the latest is the largest.
    rows = np.arange(2, 2 * len(sets) + 1, 2, dtype=np.uint8)[:, None]
    events = np.maximum((sets | resets) * rows + sets, start)
    return (np.maximum.accumulate(events) & 1).astype(bool)
