"""What the detectors that judge a group's series as one point have in common."""

import logging
from collections.abc import Callable
from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

from monitord.core.arrays import Bools, Floats, Ints
from monitord.core.errors import UserError
from monitord.model.layout import Layout

MAX_GROUP_SERIES = 200
LARGEST_INPUT = 1e9  # standard deviations
NOBODY = np.int64(0)
_NEGLIGIBLE = 0.25  # standard deviations

Ids = NDArray[np.int64]

log = logging.getLogger(__name__)


class Identities:
    """A number for each series that, unlike its slot, is the same after a restart."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._version = -1
        self._by_key: dict[str | None, int] = {}
        self._ids = self._ordered = np.empty(0, np.int64)
        self._order = np.empty(0, np.intp)

    def current(self) -> Ids:
        """By slot; `NOBODY` where unused."""
        if self._version != self._layout.version:
            self._version, keys, known = self._layout.version, self._layout.keys, self._by_key
            self._by_key = {key: known.get(key) or _identity(key) for key in keys}
            self._ids = np.array([self._by_key[key] for key in keys], np.int64)
            self._order = np.argsort(self._ids)
            self._ordered = self._ids[self._order]
        return self._ids

    def slots(self, ids: Ids, group: Ints | int) -> Ints:
        """Where these series are now; -1 for one that is gone, or is no longer in this group."""
        current = self.current()
        if not current.size:
            return np.full(ids.shape, -1)
        slots = self._order.take(np.searchsorted(self._ordered, ids), mode="clip")
        return np.where(
            (ids != NOBODY) & (current[slots] == ids) & (self._layout.group[slots] == group), slots, -1
        )

    def group_sizes(self) -> Ints:
        return np.bincount(self._layout.group[self.current() != NOBODY], minlength=self._layout.groups.size)


def _identity(key: str | None) -> int:
    if key is None:
        return int(NOBODY)
    return int.from_bytes(blake2b(key.encode(errors="replace"), digest_size=7).digest()) + 1


class Limits:
    """A replay ends at a limit. A daemon has other monitors to run, so it says so once and goes on."""

    def __init__(self, live: bool) -> None:
        self._live = live
        self._told: set[str] = set()

    def refuse(self, reason: str) -> None:
        if not self._live:
            raise UserError(reason)
        if reason not in self._told:
            self._told.add(reason)
            log.error("%s. Groups beyond the limit get no score", reason)


def tempered(measure: Callable[[Floats, Ints], Floats], points: Floats, matters: Bools) -> Floats:
    """The strangeness of `points[point, series]`, leaving out departures that do not matter.

    Simply taking those as 0 would break correlations that hold: latency that rose with a harmless rise in
    traffic would stand alone. So a point is measured both ways, and the smaller result counts. `measure`
    is also told which of the points each of its inputs stands for.
    """
    every = np.arange(len(points))
    harmless = ~matters & (np.abs(points) > _NEGLIGIBLE)
    again = np.flatnonzero(harmless.any(axis=1))
    if again.size:
        without = np.where(harmless[again], 0.0, points[again])
        both = measure(np.concatenate([points, without]), np.concatenate([every, again]))
        strangeness = both[: len(points)]
        strangeness[again] = np.minimum(strangeness[again], both[len(points) :])
    else:
        strangeness = measure(points, every)
    return np.asarray(strangeness * matters.any(axis=1))
