"""From a reply's lines to its series. It is worked out again only when the lines change."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monitord.core.arrays import Floats
from monitord.sources.roster import HashIndex, first_of_each, hashes_of
from monitord.sources.scrape.histograms import Histograms
from monitord.sources.scrape.meaning import Role


class Layout:
    """`columns` holds the fields of `Line`, one array each."""

    def __init__(self, columns: Sequence[NDArray[Any]], quantiles: Sequence[float]) -> None:
        roles, keys, self.identities, groups, bounds = columns
        self._quantiles = quantiles
        used = np.flatnonzero(roles)
        if (first := first_of_each(self.identities[used])) is not None:
            self.repeats, used = len(used) - len(first), used[first]
        else:
            self.repeats = 0
        roles = roles[used]
        self._gauges = used[roles == Role.GAUGE]
        self._counters = used[(roles == Role.COUNTER) | (roles == Role.COUNT)]
        counts, sums, buckets = (used[roles == role] for role in (Role.COUNT, Role.SUM, Role.BUCKET))
        partners = HashIndex(groups[counts]).find(groups[sums])
        self._sums, self._counts = sums[partners >= 0], counts[partners[partners >= 0]]
        self._histograms = Histograms(buckets, groups[buckets], bounds[buckets])

        plain = np.concatenate([self._gauges, self._counters, self._sums])
        of_quantiles = list(chain.from_iterable(keys[self._histograms.last_rows]))
        self.keys: list[str] = keys[plain].tolist() + of_quantiles
        # A recording rule's name, such as x:p99, can be one that is also derived here.
        self._unique = first_of_each(np.concatenate([self.identities[plain], hashes_of(of_quantiles)]))
        if self._unique is not None:
            self.repeats += len(self.keys) - len(self._unique)
            self.keys = [self.keys[place] for place in self._unique.tolist()]

    def values(self, samples: Floats, increases: Floats, elapsed_s: Floats | float) -> Floats:
        """One value for each key, from one for each line."""
        elapsed_s = elapsed_s if isinstance(elapsed_s, float) else elapsed_s[self._counters]
        observations = increases[self._counts]
        with np.errstate(over="ignore"):
            rates = increases[self._counters] / elapsed_s
            means = increases[self._sums] / np.where(observations > 0, observations, np.nan)
        quantiles = self._histograms.quantiles(increases, self._quantiles)
        values = np.concatenate([samples[self._gauges], rates, means, quantiles.ravel()])
        return values if self._unique is None else values[self._unique]
