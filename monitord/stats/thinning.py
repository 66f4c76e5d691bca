"""Which samples to keep, so that a ring of fixed size covers a length of time."""

import numpy as np

from monitord.core.arrays import Floats, Ints


def keep_rate(sample_s: Floats, learned_s: Floats, span_s: float, size: int) -> Floats:
    """The share of samples to keep: all until the ring is full, then ever fewer until it covers `span_s`."""
    return size * sample_s / np.maximum(np.minimum(learned_s, span_s), size * sample_s)


def thin(taken: Floats, rates: Floats, size: int) -> tuple[Floats, tuple[Ints, ...], Ints]:
    """Each sample adds its rate, `rates[row, ring]`, to a count, and is kept if that passes a whole number.

    Returns the new counts, the index of the samples to keep, and the cell of its ring for each.

    >>> thin(np.zeros(1), np.full((6, 1), 0.5), 2)
    (array([3.]), (array([1, 3, 5]), array([0, 0, 0])), array([0, 1, 0]))
    """
    counts = np.concatenate([taken[None], rates]).cumsum(axis=0)
    whole = counts.astype(np.intp)
    kept = np.nonzero(whole[1:] > whole[:-1])
    return counts[-1], kept, whole[kept] % size
