"""What every input form is turned into."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from monitord.core.arrays import Floats, Ints
from monitord.core.errors import UserError

LATEST_S = 1e11  # the year 5138; as milliseconds, 1973
MAX_COLUMNS = 200_000
MAX_NAME_CHARS = 8192
MAX_HELD_VALUES = 50_000_000  # for the forms that cannot be streamed: 400 MB


class Chunk(NamedTuple):
    """Consecutive rows. `keys` is the same list from chunk to chunk for as long as the series are."""

    times: Floats  # Unix seconds; NaN throughout if the file has no time column
    keys: list[str]
    values: Floats  # [row, series]; NaN is missing
    labels: Floats  # 1, 0, or NaN for an unlabelled row

    def take(self, rows: slice | Ints) -> "Chunk":
        return Chunk(self.times[rows], self.keys, self.values[rows], self.labels[rows])


class ReadOptions(NamedTuple):
    """What settles an ambiguous file. None leaves it to the content."""

    time_column: str | None = None
    time_format: str | None = None
    time_zone: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    series_columns: Sequence[str] | None = None
    needs_time: bool = True


@dataclass
class Table:
    """An open input. `chunks` can be read once, and `units` and `notes` grow as it is read."""

    name: str
    chunks: Iterator[Chunk] = field(default_factory=lambda: iter(()))
    keys: list[str] = field(default_factory=list)  # of the first chunk
    labelled: bool = False
    newest_first: bool = False  # of the file; `chunks` are then in the reverse of its order
    units: dict[str, str] = field(default_factory=dict)  # by key, where the cells carry one
    notes: list[str] = field(default_factory=list)  # what the user should know of how it was read
    progress: Callable[[], float | None] = lambda: None  # the share read so far, if the size is known

    def error(self, message: str, line: int | None = None) -> UserError:
        return UserError(f"{self.name}{'' if line is None else f', line {line}'}: {message}")

    def note(self, message: str) -> None:
        if message not in self.notes and len(self.notes) < 20:
            self.notes.append(message)

    def check_held(self, values: int) -> None:
        if values > MAX_HELD_VALUES:
            advice = "split it, or write it oldest first with one column per series"
            raise self.error(f"it has to be read whole, and holds over {MAX_HELD_VALUES:,} values; {advice}")

    def hold(self, chunks: Iterable[Chunk]) -> list[Chunk]:
        """Read `chunks` into memory, up to the limit."""
        held, values = [], 0
        for chunk in chunks:
            values += chunk.values.size + 2 * chunk.times.size
            self.check_held(values)
            held.append(chunk)
        return held

    def gather(self, pieces: Iterable[Chunk]) -> Chunk:
        """Lay pieces with their own series and times side by side. Samples in one cell are averaged."""
        held = self.hold(pieces)
        column = {key: n for n, key in enumerate(dict.fromkeys(k for piece in held for k in piece.keys))}
        times = np.unique(np.concatenate([np.empty(0), *(piece.times for piece in held)]))
        # Series that are sampled at different moments share a row for each step of the busiest one.
        busiest = max(held, key=lambda piece: piece.times.size).keys if held else []
        steps = np.diff(np.unique(np.concatenate([times[:0], *(p.times for p in held if p.keys == busiest)])))
        if (steps := np.sort(steps)).size:
            firsts = np.unique(np.floor((times - times[0]) / steps[steps.size // 2] + 0.25), True)[1]
            times = times[firsts] if firsts.size < 0.8 * times.size else times
        self.check_held(times.size * len(column))
        sums, labels = np.zeros((times.size, len(column))), np.full(times.size, np.nan)
        counts = np.zeros(sums.shape, np.float32)
        with np.errstate(all="ignore"):
            for piece in held:
                rows, present = np.searchsorted(times, piece.times, "right") - 1, ~np.isnan(piece.values)
                places = np.array([column[key] for key in piece.keys], int)
                cells = (rows[:, None] * len(column) + places)[present]
                np.add.at(sums.ravel(), cells, piece.values[present])
                np.add.at(counts.ravel(), cells, np.float32(1))
                np.fmax.at(labels, rows, piece.labels)
            return Chunk(times, list(column), np.divide(sums, counts, out=sums), labels)


def unlabelled(times: Floats, keys: list[str], values: Floats) -> Chunk:
    return Chunk(times, keys, values, np.full(times.size, np.nan))


def listed(names: Sequence[str]) -> str:
    return ", ".join(map(quoted, names[:8])) + (f" and {len(names) - 8:,} more" if len(names) > 8 else "")


def quoted(cell: str) -> str:
    """A cell as an error message shows it: short, and with control characters spelled out."""
    return repr(cell if len(cell) <= 60 else cell[:57] + "...")
