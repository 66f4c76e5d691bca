"""State as arrays, so that growing, forgetting, saving and restoring are each written once."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Generic, Protocol, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from monitord.core.arrays import Ints

Arrays = dict[str, NDArray[Any]]


class Slots:
    """Named arrays whose last axis has one slot per series, or per group.

    Each keyword becomes an attribute; its value is what an unused slot holds.

    >>> slots = Slots(mean=0.0, hours=np.ones(24, np.float32))
    >>> slots.resize(3)
    >>> slots.mean.shape, slots.hours.shape
    ((3,), (24, 3))
    """

    VERSION: ClassVar[int] = 1
    """Raise it when a field's name, shape or meaning changes, and migrate in `monitord.state.format`."""

    def __init__(self, **blanks: ArrayLike) -> None:
        self._blanks = {name: np.asarray(blank)[..., None] for name, blank in blanks.items()}
        for name, blank in self._blanks.items():
            setattr(self, name, blank[..., :0].copy())

    def arrays(self) -> Arrays:
        return {name: getattr(self, name) for name in self._blanks}

    def resize(self, size: int) -> None:
        """Grow to `size` slots."""
        for name, blank in self._blanks.items():
            old = getattr(self, name)
            new = np.empty((*old.shape[:-1], size), old.dtype)
            new[..., : old.shape[-1]] = old
            new[..., old.shape[-1] :] = blank
            setattr(self, name, new)

    def clear(self, slots: Ints) -> None:
        for name, array in self.arrays().items():
            array[..., slots] = self._blanks[name]

    def adopt(self, saved: Mapping[str, NDArray[Any]], source: Ints, target: Ints) -> None:
        """Copy saved slots into ours. State of another shape is from other settings, and is left out."""
        arrays = self.arrays()
        if saved.keys() != arrays.keys():
            raise ValueError(f"{type(self).__name__} has the fields {sorted(arrays)}, not {sorted(saved)}")
        if any(saved[name].shape[:-1] != array.shape[:-1] for name, array in arrays.items()):
            return
        for name, array in arrays.items():
            for row in np.ndindex(array.shape[:-1]):  # by row, to keep the temporary copy small
                array[row][target] = saved[name][row].take(source)


class Square(Slots):
    """Slots that each hold vectors or square matrices, all of one width, which can change.

    Each keyword gives an array's number of such axes and what an unused cell holds.
    """

    def __init__(self, **blanks: tuple[int, Any]) -> None:
        super().__init__(**{name: np.full((0,) * axes, cell) for name, (axes, cell) in blanks.items()})
        self._cells = blanks
        self.width = 0

    def set_width(self, width: int) -> None:
        """Pad or crop every slot."""
        for name, (axes, cell) in self._cells.items():
            old, kept = getattr(self, name), (slice(min(width, self.width)),) * axes
            new = np.full((width,) * axes + old.shape[-1:], cell)
            new[kept] = old[kept]
            self._blanks[name] = np.full((width,) * axes + (1,), cell)
            setattr(self, name, new)
        self.width = width

    def adopt(self, saved: Mapping[str, NDArray[Any]], source: Ints, target: Ints) -> None:
        """The narrower of the two is padded, so that neither loses a series."""
        theirs = Square(**self._cells)
        theirs.__dict__ |= saved
        theirs.width = next(len(saved[name]) for name, (axes, _) in self._cells.items() if axes)
        for square in (self, theirs):
            if square.width < (width := max(self.width, theirs.width)):
                square.set_width(width)
        super().adopt({name: getattr(theirs, name) for name in saved}, source, target)


class Saveable(Protocol):
    def arrays(self) -> Arrays: ...


Item = TypeVar("Item", bound=Saveable)


class Sparse(Slots, Generic[Item]):
    """An object in each of a few slots, with arrays of any shape, which are saved as `slot.name`."""

    def __init__(self, load: Callable[[Arrays], Item]) -> None:
        super().__init__()
        self._load = load
        self.items: dict[int, Item] = {}

    def arrays(self) -> Arrays:
        return {f"{slot}.{name}": a for slot, item in self.items.items() for name, a in item.arrays().items()}

    def clear(self, slots: Ints) -> None:
        for slot in self.items.keys() & slots.tolist():
            del self.items[slot]

    def adopt(self, saved: Mapping[str, NDArray[Any]], source: Ints, target: Ints) -> None:
        moved = dict(zip(map(str, source.tolist()), target.tolist(), strict=True))
        found: dict[int, Arrays] = {}
        for key, array in saved.items():
            slot, _, name = key.partition(".")
            if slot in moved:
                found.setdefault(moved[slot], {})[name] = array.copy()
        self.items.update({slot: self._load(arrays) for slot, arrays in found.items()})


SomeSlots = TypeVar("SomeSlots", bound=Slots)


class Store:
    """All the state that one monitor keeps along one axis: its series, or its groups."""

    def __init__(self) -> None:
        self.parts: dict[str, Slots] = {}
        self.size = 0

    def add(self, name: str, part: SomeSlots) -> SomeSlots:
        """Register a part, or replace one. Saved state finds its way back by `name`."""
        part.resize(self.size)
        self.parts[name] = part
        return part

    def resize(self, size: int) -> None:
        self.size = size
        for part in self.parts.values():
            part.resize(size)

    def clear(self, slots: Ints) -> None:
        for part in self.parts.values():
            part.clear(slots)

    def arrays(self) -> dict[str, Arrays]:
        return {name: part.arrays() for name, part in self.parts.items()}

    def adopt(self, saved: Mapping[str, Arrays], source: Ints, target: Ints) -> None:
        for name, part in self.parts.items():
            if name in saved:
                part.adopt(saved[name], source, target)
