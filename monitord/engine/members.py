"""A monitor's series and groups, as they come and go."""

import zlib
from collections import Counter

import numpy as np

from monitord.core.arrays import Ints
from monitord.core.keys import make_key, split_key
from monitord.core.slots import Store
from monitord.engine.catalogue import Origin
from monitord.engine.intake import NOWHERE
from monitord.engine.roster import Roster
from monitord.engine.traits import Pairing, describe
from monitord.model.layout import Layout
from monitord.series import Shard, Traits


def shard_of(monitor: str, group: str, total: int) -> int:
    """The same in every process and every release.

    >>> shard_of("fleet", '{instance="web-1"}', 3)
    0
    """
    return zlib.crc32(f"{monitor}{group}".encode(errors="replace")) % total


class Members:
    """A group's key is its `by` labels, written like those of a series; without `by` it is empty."""

    def __init__(self, name: str, by: tuple[str, ...], interval_s: float, shard: Shard) -> None:
        self._name, self._by, self._interval_s, self._shard = name, by, interval_s, shard
        self.layout = Layout()
        self._described = Store()  # what the settings say, which is neither saved nor reset
        self._described.add("layout", self.layout)
        self.series = Roster(self.layout.series, self.layout.keys)
        self.groups = Roster(self.layout.groups, self.layout.group_keys)
        self.columns: Ints = np.empty(0, np.intp)  # each slot's column in the intake
        self._pairing = Pairing(self.layout)
        self.group_slots: dict[str, int] = {}
        self._elsewhere: dict[int, str] = {}  # by column, the groups of other shards
        self._elsewhere_sizes: Counter[str] = Counter()
        self._presharded = False
        if not by and self._owns(""):
            self._add_groups([""])

    def fleet_groups(self) -> int:
        """How many groups share the monitor's false alerts, over all shards."""
        if self._presharded:
            return max(len(self.groups), 1) * self._shard.total
        return max(len(self.groups) + len(self._elsewhere_sizes), 1)

    def add(self, keys: list[str], columns: list[int], origins: list[Origin]) -> None:
        mine = []
        for key, column, origin in zip(keys, columns, origins, strict=True):
            group = self._group_key(key)
            self._presharded |= origin.presharded
            if origin.presharded or self._owns(group):
                mine.append((key, column, origin, group))
            else:
                self._elsewhere[column] = group
                self._elsewhere_sizes[group] += 1
        if mine:
            self._place(*map(list, zip(*mine, strict=True)))

    def leaving(self, columns: Ints) -> tuple[Ints, Ints]:
        """The slots of the series in these columns, and of the groups that they would leave empty."""
        slots = np.flatnonzero(np.isin(self.columns, columns))
        staying = self.layout.group[np.setdiff1d(self.series.used(), slots, assume_unique=True)]
        return slots, np.setdiff1d(self.layout.group[slots], staying) if self._by else slots[:0]

    def remove(self, columns: Ints) -> None:
        for column in columns.tolist() if self._elsewhere else ():
            if (group := self._elsewhere.pop(column, None)) is not None:
                self._elsewhere_sizes[group] -= 1
                if not self._elsewhere_sizes[group]:
                    del self._elsewhere_sizes[group]
        slots, groups = self.leaving(columns)
        for slot in groups.tolist():
            del self.group_slots[self.groups.keys[slot] or ""]
        self._pairing.remove(slots.tolist())
        self.series.remove(slots)
        self.groups.remove(groups)
        self._described.clear(slots)
        self.columns[slots] = NOWHERE
        self.layout.version += bool(slots.size)

    def _owns(self, group: str) -> bool:
        return self._shard.total == 1 or shard_of(self._name, group, self._shard.total) == self._shard.number

    def _group_key(self, key: str) -> str:
        if not self._by:
            return ""
        labels = split_key(key)[1]
        return make_key("", {label: labels.get(label, "") for label in self._by})

    def _add_groups(self, keys: list[str]) -> None:
        self.group_slots.update(zip(keys, self.groups.add(keys).tolist(), strict=True))

    def _place(self, keys: list[str], columns: list[int], origins: list[Origin], groups: list[str]) -> None:
        self._add_groups([group for group in dict.fromkeys(groups) if group not in self.group_slots])
        slots, layout = self.series.add(keys), self.layout
        if grown := layout.series.size - len(self.columns):
            self._described.resize(layout.series.size)
            self.columns = np.pad(self.columns, (0, grown), constant_values=NOWHERE)
            layout.units.extend([""] * grown)
        traits = [origin.traits for origin in origins]
        self.columns[slots] = columns
        layout.group[slots] = [self.group_slots[group] for group in groups]
        layout.stride[slots] = [max(origin.interval_s / self._interval_s, 1) for origin in origins]
        alike: dict[Traits, list[int]] = {}
        for slot, known in zip(slots.tolist(), traits, strict=True):
            alike.setdefault(known, []).append(slot)
        for known, some in alike.items():
            describe(layout, np.array(some), known)
        self._pairing.add(slots.tolist(), traits)
        layout.version += 1
