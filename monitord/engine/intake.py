"""From readings to one table with a column per tracked series, within the series limit."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import repeat

import numpy as np

from monitord.core.arrays import Bools, Floats, Ints
from monitord.core.slots import Arrays, Slots, Store
from monitord.engine.catalogue import Catalogue, Entry
from monitord.engine.roster import Roster, matching
from monitord.series import Reading

NOWHERE = 0  # a column that is always missing, for untracked series and unused slots
STALE_INTERVALS = 3
_DEAD_INTERVALS = 12  # A series that is missing this long, while others of its metric go on, is dead.
_DEAD_S = 3600.0  # If its whole metric is missing, the source may only be down, so it gets this long.
_LARGEST = 1e100  # anything larger is a sentinel or an overflow, and its square would be another


class _Columns(Slots):
    seen_s: Floats  # on the engine's elapsed time
    hold_s: Floats  # how long a slower source's value stays good
    last: Floats

    def __init__(self) -> None:
        super().__init__(seen_s=0.0, hold_s=0.0, last=np.nan)


@dataclass
class _Feed:
    """The columns of one source's keys, kept for as long as it sends the same keys."""

    keys: list[str]
    columns: Ints
    waiting: Ints  # positions of keys that a monitor wants, but that have no column yet
    refused: Ints  # positions of those among them that had a sample in the latest rows
    heard_s: float = 0.0  # when it last sent rows, on the engine's elapsed time


Joined = Callable[[list[str], Ints, list[Entry]], None]


def _metric(key: str) -> str:
    return key.partition("{")[0]


class Intake:
    def __init__(self, catalogue: Catalogue, max_series: int, joined: Joined) -> None:
        self._catalogue = catalogue
        self._max_series = max_series
        self._joined = joined
        self.roster = Roster(Store(), [])
        self.columns = self.roster.store.add("columns", _Columns())
        self.roster.add([""])
        self._index: dict[str, int] = {}
        self._feeds: dict[str, _Feed] = {}
        self._holds = False
        self._sending: list[_Feed] = []
        self._now_s = self._step_s = 0.0  # of the latest row

    @property
    def tracked(self) -> int:
        return len(self._index)

    @property
    def refused(self) -> int:
        """How many series of the latest readings found no room."""
        return sum(feed.refused.size for feed in self._feeds.values())

    def table(self, readings: Mapping[str, Reading], rows: slice, elapsed_s: float) -> Floats:
        """The fresh samples in some rows of the readings, by column. New series join with their first."""
        parts, self._sending = [], []
        for name, (keys, values) in readings.items():
            values = (values if values.ndim == 2 else values[None])[rows]
            values = np.where(np.abs(values) <= _LARGEST, values, np.nan)
            feed = self._feed(name, keys)
            self._sending.append(feed)
            if feed.waiting.size:
                self._admit(feed, values, elapsed_s)
            parts.append((feed.columns, values))
        table = np.full((rows.stop - rows.start, self.roster.store.size), np.nan)
        for columns, values in parts:
            table[:, columns] = values
        table[:, NOWHERE] = np.nan
        return table

    def hold(self, fresh: Floats, steps_s: Floats, elapsed_s: float) -> Floats:
        """Note what was seen, and fill in slower sources' values until they go stale."""
        state = self.columns
        self._now_s, self._step_s = elapsed_s + float(steps_s.sum()), float(steps_s[-1])
        for feed in self._sending:
            feed.heard_s = self._now_s
        if not self._holds:
            state.seen_s[(fresh == fresh).any(axis=0)] = self._now_s
            return fresh
        held = np.empty_like(fresh)
        for row, step_s in enumerate(steps_s.tolist()):
            elapsed_s += step_s
            present: Bools = fresh[row] == fresh[row]
            np.copyto(state.last, fresh[row], where=present)
            state.seen_s[present] = elapsed_s
            held[row] = np.where(elapsed_s - state.seen_s <= state.hold_s, state.last, np.nan)
        return held

    def track(self, keys: list[str], elapsed_s: float, monitor: str | None = None) -> None:
        """Give a column to each key that any monitor wants, or this one, while there is room."""
        entry = self._catalogue.entry
        keys = [key for key in dict.fromkeys(keys) if key not in self._index and entry(key).monitors]
        keys = [key for key in keys if monitor in entry(key).monitors] if monitor else keys
        keys = keys[: max(self._max_series - self.tracked, 0)]
        if not keys:
            return
        entries = [entry(key) for key in keys]
        columns = self.roster.add(keys)
        self._index.update(zip(keys, columns.tolist(), strict=True))
        self.columns.seen_s[columns] = elapsed_s
        self.columns.hold_s[columns] = [STALE_INTERVALS * e.origin.interval_s for e in entries]
        self._holds = bool(self.columns.hold_s.any())
        self._joined(keys, columns, entries)

    def restore(self, keys: list[str | None], saved: dict[str, Arrays], elapsed_s: float) -> None:
        """Track saved series. If there is no room for all, those that were seen last come first."""
        order = np.arange(len(keys))
        if sum(map(bool, keys)) > self._max_series:
            order = np.argsort(-saved["columns"]["seen_s"], kind="stable")
        self.track([key for at in order.tolist() if (key := keys[at])], elapsed_s)
        hold_s = self.columns.hold_s.copy()  # follows the present settings
        self.roster.store.adopt(saved, *matching(keys, self.roster.keys))
        self.columns.hold_s = hold_s

    def expire(self, before_s: float) -> Ints:
        """Free the columns last seen before an elapsed time, and dead ones that others need. Say which."""
        self.columns.seen_s[NOWHERE] = np.inf
        old = self.columns.seen_s < before_s
        if (needed := self.refused + self.tracked - self._max_series) > 0:
            old[self._dead()[:needed]] = True
        if not old.any():
            return np.empty(0, np.intp)
        expired = np.intersect1d(np.flatnonzero(old), self.roster.used(), assume_unique=True)
        for column in expired.tolist():
            del self._index[self.roster.keys[column] or ""]
        self.roster.remove(expired)
        self.columns.seen_s[old] = np.inf
        if expired.size:
            self._feeds.clear()
        return expired

    def _dead(self) -> Ints:
        """The columns of dead series, the longest dead first."""
        state, used = self.columns, self.roster.used()
        due_s = state.seen_s + _DEAD_INTERVALS * np.maximum(state.hold_s / STALE_INTERVALS, self._step_s)
        missing: Ints = used[due_s[used] < self._now_s]
        if not missing.size:
            return missing
        # When each metric was last heard of: by a tracked series, or by one that waits for room.
        by_age = used[np.argsort(state.seen_s[used], kind="stable")]
        metrics = [_metric(key or "") for key in self.roster.keys]
        heard_s = {
            metrics[at]: s for at, s in zip(by_age.tolist(), state.seen_s[by_age].tolist(), strict=True)
        }
        for feed in self._feeds.values():
            for metric in {_metric(feed.keys[at]) for at in feed.refused.tolist()}:
                heard_s[metric] = max(heard_s.get(metric, 0.0), feed.heard_s)
        outlived = due_s[missing] < [heard_s[metrics[at]] for at in missing.tolist()]
        dead: Ints = missing[outlived | (state.seen_s[missing] + _DEAD_S < self._now_s)]
        return dead[np.argsort(state.seen_s[dead], kind="stable")]

    def _feed(self, name: str, keys: list[str]) -> _Feed:
        feed = self._feeds.get(name)
        if feed is None or (feed.keys is not keys and feed.keys != keys):
            columns, entry = self._look_up(keys), self._catalogue.entry
            waiting = [at for at in np.flatnonzero(columns == NOWHERE).tolist() if entry(keys[at]).monitors]
            feed = self._feeds[name] = _Feed(keys, columns, np.array(waiting, np.intp), np.empty(0, np.intp))
        return feed

    def _look_up(self, keys: list[str]) -> Ints:
        return np.fromiter(map(self._index.get, keys, repeat(NOWHERE)), np.intp, len(keys))

    def _admit(self, feed: _Feed, values: Floats, elapsed_s: float) -> None:
        arrived = feed.waiting[~np.isnan(values[:, feed.waiting]).all(axis=0)]
        if arrived.size and (self.tracked < self._max_series or arrived.size != feed.refused.size):
            keys = [feed.keys[at] for at in arrived.tolist()]
            self.track(keys, elapsed_s)
            feed.columns[arrived] = self._look_up(keys)
            feed.waiting = feed.waiting[feed.columns[feed.waiting] == NOWHERE]
        feed.refused = arrived[feed.columns[arrived] == NOWHERE]
