"""Remembers what each line of a large reply means, so that a line is parsed only when it is new.

A line is known by its 64-bit hash alone, which takes a tenth of the memory of a dict of the lines. Python
salts the hash afresh in each process; the chance that two of a million lines share one is 3 in 100 million.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from monitord.core.arrays import Bools, Ints
from monitord.sources.base import SourceError

Hashes = NDArray[np.int64]


def hashes_of(items: Sequence[Hashable]) -> Hashes:
    return np.fromiter(map(hash, items), np.int64, len(items))


def first_of_each(hashes: Hashes) -> Ints | None:
    """The places of the first of each value, in order; None when no value is repeated."""
    ordered = np.sort(hashes)
    if not (ordered[1:] == ordered[:-1]).any():
        return None
    return np.sort(np.unique(hashes, return_index=True)[1])


class HashIndex:
    """Finds many hashes at once: most by their low bits, and those that lost their bucket by bisection.

    >>> HashIndex(np.array([7, 1024 + 7, -3])).find(np.array([-3, 7, 5, 1024 + 7]))
    array([ 2,  0, -1,  1])
    """

    def __init__(self, hashes: Hashes) -> None:
        self._hashes = hashes
        self._buckets = np.zeros(2 << len(hashes).bit_length(), np.int32)
        buckets, rows = hashes & (len(self._buckets) - 1), np.arange(len(hashes))
        self._buckets[buckets[::-1]] = rows[::-1]  # backward, so that the first wins
        losers = rows[self._buckets[buckets] != rows]
        self._losers = losers[np.argsort(hashes[losers], kind="stable")]
        self._loser_hashes = hashes[self._losers]

    def find(self, hashes: Hashes) -> Ints:
        """The first place of each hash, or -1."""
        if not len(self._hashes):
            return np.full(len(hashes), -1)
        rows: Ints = self._buckets[hashes & (len(self._buckets) - 1)].astype(np.intp)
        missed = np.flatnonzero(self._hashes[rows] != hashes)
        if len(self._losers):
            rows[missed] = self._losers.take(np.searchsorted(self._loser_hashes, hashes[missed]), mode="clip")
        rows[missed[self._hashes[rows[missed]] != hashes[missed]]] = -1
        return rows


class LineRoster:
    """One row for each line of the latest reply. `describe` gives a new line's value for each of `columns`.

    Each reply is `begin`, any number of `add`, and `finish`. `version` changes whenever the rows do.
    """

    def __init__(self, describe: Callable[[bytes], Sequence[Any]], dtypes: Sequence[DTypeLike], limit: int):
        self._describe, self._dtypes, self._limit = describe, dtypes, limit
        self.columns: list[NDArray[Any]] = [np.empty(0, dtype) for dtype in dtypes]
        self.version = 0
        self._hashes: Hashes = np.empty(0, np.int64)
        self._index = HashIndex(self._hashes)
        self._settled = 0  # rows past this come from a reply that broke off
        self._rows: list[Ints] = []
        self._fresh: list[list[NDArray[Any]]] = []
        self._line_count = self._fresh_count = 0

    def begin(self) -> None:
        """What a reply that broke off has taught is kept, so that a huge one is read in the end."""
        if self._rows:
            self._settle(keep=self._settled)

    def add(self, lines: Sequence[bytes]) -> None:
        if self._line_count + len(lines) > self._limit:
            raise SourceError(f"the reply has more than max_series ({self._limit:,}) series")
        hashes = hashes_of(lines)
        rows = self._index.find(hashes)
        unknown = np.flatnonzero(rows < 0)
        if count := len(unknown):
            fields = zip(*[self._describe(lines[place]) for place in unknown.tolist()], strict=True)
            arrays = [
                np.fromiter(field, dtype, count) for field, dtype in zip(fields, self._dtypes, strict=True)
            ]
            self._fresh.append([hashes[unknown], *arrays])
            rows[unknown] = len(self._hashes) + self._fresh_count + np.arange(count)
        self._rows.append(rows)
        self._line_count += len(lines)
        self._fresh_count += count

    def finish(self) -> Ints:
        """The row of each line that was added. Repeats of a line share a row."""
        rows = self._settle(keep=0)
        self._settled = len(self._hashes)
        return rows

    def _settle(self, keep: int) -> Ints:
        rows = np.concatenate([np.empty(0, np.intp), *self._rows])
        known = len(self._hashes)
        columns = [self._hashes, *self.columns]
        if self._fresh:
            columns = [np.concatenate(parts) for parts in zip(columns, *self._fresh, strict=True)]
            fresh = columns[0][known:]
            rows[rows >= known] = known + HashIndex(fresh).find(fresh)
        self._rows, self._fresh, self._line_count, self._fresh_count = [], [], 0, 0
        seen: Bools = np.zeros(len(columns[0]), bool)
        seen[:keep] = seen[rows] = True
        if len(seen) == known and seen.all():
            return rows
        self._hashes, *self.columns = [column[seen] for column in columns]
        self._index = HashIndex(self._hashes)
        self.version += 1
        return np.cumsum(seen).take(rows) - 1
