"""Readings from sources that have only a few series."""

from collections.abc import Mapping

import numpy as np

from monitord.series import Reading


class Readings:
    """Puts the source's name before each key, and hands over the same list while the series are the same."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._metrics: list[str] = []
        self._keys: list[str] = []

    def of(self, values: Mapping[str, float]) -> Reading:
        if (metrics := list(values)) != self._metrics:
            self._metrics, self._keys = metrics, [f"{self._source}.{metric}" for metric in metrics]
        return Reading(self._keys, np.array(list(values.values()), dtype=float))
