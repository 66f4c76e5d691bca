"""Quantiles of many histograms at once."""

from collections.abc import Sequence

import numpy as np

from monitord.core.arrays import Floats, Ints
from monitord.sources.roster import Hashes, first_of_each


class Histograms:
    """Of the lines at `rows`, the histograms that have a +Inf bucket and at least one other."""

    def __init__(self, rows: Ints, groups: Hashes, bounds: Floats) -> None:
        # Buckets nearly always come together and in order, which spares the sort.
        together = groups[1:] == groups[:-1]
        runs = groups[np.append(~together, True)] if len(rows) else groups
        if (together & (bounds[1:] < bounds[:-1])).any() or first_of_each(runs) is not None:
            order = np.lexsort((bounds, groups))
            rows, groups, bounds = rows[order], groups[order], bounds[order]
        ends = np.flatnonzero(np.append(groups[1:] != groups[:-1], len(rows) > 0))
        sizes = np.diff(ends, prepend=-1)
        whole = (sizes > 1) & (bounds[ends] == np.inf)
        kept = np.repeat(whole, sizes)
        self._rows, self._bounds, self._sizes = rows[kept], bounds[kept], sizes[whole]
        self._lasts = np.cumsum(self._sizes) - 1
        self._firsts = self._lasts - self._sizes + 1
        self.last_rows = self._rows[self._lasts]

    def quantiles(self, increases: Floats, quantiles: Sequence[float]) -> Floats:
        """`[histogram, quantile]`, as PromQL's histogram_quantile gives them.

        The rank q × total is placed linearly within its bucket. The first bucket starts at 0, and a rank in
        the last is given the highest finite bound. NaN without observations, or where a bucket was reset.
        """
        result = np.empty((len(self._sizes), len(quantiles)))
        if not result.size:
            return result
        counts = increases[self._rows]
        totals = counts[self._lasts]
        for column, quantile in enumerate(quantiles):
            ranks = quantile * totals
            passed = np.add.reduceat(counts < np.repeat(ranks, self._sizes), self._firsts, dtype=np.intp)
            at = self._firsts + passed
            upper = self._bounds[at]
            lower = np.where(passed > 0, self._bounds[at - 1], np.minimum(upper, 0))
            below = np.where(passed > 0, counts[at - 1], 0)
            with np.errstate(all="ignore"):
                inside = lower + (upper - lower) * np.clip((ranks - below) / (counts[at] - below), 0, 1)
            result[:, column] = np.where(at == self._lasts, lower, inside)
        result[~(totals > 0) | np.logical_or.reduceat(np.isnan(counts), self._firsts)] = np.nan
        return result
