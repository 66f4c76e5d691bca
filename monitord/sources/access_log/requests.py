"""What a log says of its requests, as columns of numbers."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from monitord.core.arrays import Floats

Rows = Sequence[Sequence[Any]]  # the fields of each line that fits, as the log has them


class Requests(NamedTuple):
    """One place for each request. NaN is what its line does not say."""

    statuses: Floats
    sizes: Floats
    latencies: Floats


def _number(word: Any) -> float:
    try:
        return float(word)
    except (ValueError, TypeError, OverflowError):
        return math.nan


def numbers(words: Sequence[Any]) -> Floats:
    """NaN for what is absent, a dash, negative or infinite."""
    try:
        values = np.fromiter(map(float, words), float, len(words))
    except (ValueError, TypeError, OverflowError):
        values = np.array([_number(word) if word or word == 0 else math.nan for word in words])
    return np.where((values >= 0) & (values < 1e19), values, np.nan)


def requests_of(rows: Rows) -> Requests:
    """From rows of (status, bytes, latency)."""
    return Requests(*map(numbers, list(zip(*rows, strict=True)) or [(), (), ()]))
