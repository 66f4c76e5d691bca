"""Gives keys their slots in a store, and takes them back."""

from collections.abc import Iterable, Sequence

import numpy as np

from monitord.core.arrays import Ints
from monitord.core.slots import Store


class Roster:
    """Freed slots are used again, so that series come and go without moving the arrays."""

    def __init__(self, store: Store, keys: list[str | None]) -> None:
        self.store = store
        self.keys = keys  # by slot; None where unused
        self._free: list[int] = []

    def __len__(self) -> int:
        return len(self.keys) - len(self._free)

    def used(self) -> Ints:
        used = np.ones(len(self.keys), bool)
        used[self._free] = False
        return np.flatnonzero(used)

    def add(self, keys: Sequence[str]) -> Ints:
        lacking = len(keys) - len(self._free)
        if lacking > 0:
            old = self.store.size
            self.store.resize(old + max(lacking, old // 16))
            self.keys.extend([None] * (self.store.size - old))
            self._free[:0] = range(self.store.size - 1, old - 1, -1)
        slots = np.array([self._free.pop() for _ in keys], np.intp)
        for slot, key in zip(slots.tolist(), keys, strict=True):
            self.keys[slot] = key
        self.store.clear(slots)
        return slots

    def remove(self, slots: Ints) -> None:
        for slot in slots.tolist():
            self.keys[slot] = None
            self._free.append(slot)
        self.store.clear(slots)


def matching(saved: Iterable[str | None], keys: Iterable[str | None]) -> tuple[Ints, Ints]:
    """The old and the new slot of each key that is in both lists."""
    old = {key: slot for slot, key in enumerate(saved) if key is not None}
    source = np.array([-1 if key is None else old.get(key, -1) for key in keys], np.intp)
    target = np.flatnonzero(source >= 0)
    return source[target], target
