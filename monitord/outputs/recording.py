"""A CSV file of samples that gains columns as series appear, and sheds its oldest rows at a size cap."""

import csv
import io
import os
import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import msgspec
import numpy as np

from monitord.core.arrays import Ints
from monitord.core.errors import UserError
from monitord.outputs.cells import from_cell, to_cell
from monitord.series import Reading

_NO_ROOM = "max_record_bytes leaves no room for a row"
_SMALL_BYTES = 1 << 16  # a file of this size is cheap to rewrite
_MOST_PADDING_BYTES = 120_000  # Python's csv module refuses a cell of more than 128 KiB

Row = tuple[float, Mapping[str, Reading]]


def _headings(keys: Iterable[str]) -> bytes:
    """Each with a comma in front."""
    text = io.StringIO()
    csv.writer(text).writerow(["timestamp", *map(to_cell, keys)])
    return text.getvalue().removeprefix("timestamp").removesuffix("\r\n").encode(errors="backslashreplace")


class Recording:
    """The file is a whole table at every moment: a change of shape is written beside it, then renamed.

    While series keep joining, each rewrite leaves more spare columns, which have no name and no values, and
    pads the header with spaces. A series takes a spare column by writing its name over the padding.
    """

    def __init__(self, path: Path, max_bytes: int) -> None:
        """An earlier recording is continued. Any other file is refused."""
        self._path, self.max_bytes = Path(os.path.realpath(path)), max_bytes
        self._columns: dict[str, int] = {}
        self._places: dict[str, tuple[list[str], Ints]] = {}  # by source
        self._spare = 0  # the last one holds the padding, and is never taken
        self._joined = 0  # series that came when the file was no longer small
        try:
            if self._path.exists() and not self._path.is_file():
                raise UserError(f"cannot record to {path}: it is not a regular file")
            with self._path.open("a+b") as file:
                file.seek(0)
                if first := file.readline():
                    self._columns = self._continued(path, first)
                    self._spare = len(first.rstrip()) - len(first.rstrip().rstrip(b","))
                    file.truncate(len(first) + sum(len(line) for line in file if line.endswith(b"\n")))
        except OSError as error:
            raise UserError(f"cannot record to {path}: {error.strerror}") from None

    @staticmethod
    def _continued(path: Path, first: bytes) -> dict[str, int]:
        named = first.rstrip(b", \n")
        try:
            keys = [from_cell(cell) for cell in next(csv.reader([named.decode()]))[1:]]
        except (UnicodeError, csv.Error):
            keys = []
        is_ours = named == b"timestamp" + _headings(keys) and first.endswith(b"\n")
        if not is_ours or not all("." in key for key in keys) or len(set(keys)) < len(keys):
            raise UserError(f"{path} exists and is not a recording; choose another file")
        return {key: at for at, key in enumerate(keys)}

    def append(self, rows: Sequence[Row]) -> None:
        """Raises `OSError`, and then leaves the file as it was."""
        readings = [item for _, by_source in rows for item in by_source.items()]
        unplaced = {
            id(r.keys): r.keys for name, r in readings if self._places.get(name, [0])[0] is not r.keys
        }
        new = dict.fromkeys(key for keys in unplaced.values() for key in keys if key not in self._columns)
        if new and len(_headings({key for keys in unplaced.values() for key in keys})) > self.max_bytes // 2:
            raise OSError(0, _NO_ROOM)
        size = self._path.stat().st_size if self._path.exists() else 0
        if not size or (new and not self._name_spare_columns(list(new))):
            self._rewrite(list(range(len(self._columns))), list(new), 0)
        self._joined += len(new) if size > _SMALL_BYTES else 0
        data = b"".join(self._line(*row) for row in rows)
        if self._path.stat().st_size + len(data) > self.max_bytes:
            self._shed([self._place(name, reading.keys) for name, reading in readings], len(data))
            data = b"".join(self._line(*row) for row in rows)
        with self._path.open("ab", buffering=0) as file:
            size = file.tell()
            if size + len(data) > self.max_bytes:
                raise OSError(0, _NO_ROOM)
            if file.write(data) != len(data):
                file.truncate(size)
                raise OSError(0, "No space left on device")

    def _name_spare_columns(self, new: list[str]) -> bool:
        """False if there is no room for them."""
        if len(new) >= self._spare:
            return False
        ending = _headings(new) + b"," * (self._spare - len(new))
        with self._path.open("r+b") as file:
            header = file.readline()
            start = len(header.rstrip(b", \n"))
            if start + len(ending) >= len(header):
                return False
            file.seek(start)
            file.write(ending)
        self._spare -= len(new)
        self._columns |= {key: at for at, key in enumerate(new, len(self._columns))}
        return True

    def _place(self, source: str, keys: list[str]) -> Ints:
        if self._places.get(source, [0])[0] is not keys:
            self._places[source] = keys, np.fromiter(map(self._columns.get, keys), np.intp, len(keys))
        return self._places[source][1]

    def _line(self, time: float, readings: Mapping[str, Reading]) -> bytes:
        """Numbers round-trip, so that a replay sees the very samples that the daemon saw."""
        values = np.full(len(self._columns), np.nan)
        for source, reading in readings.items():
            values[self._place(source, reading.keys)] = reading.values
        cells = msgspec.json.encode([time, *values.tolist()])[1:-1].replace(b"null", b"")
        return cells + b"," * self._spare + b"\n"

    def _shed(self, needed: list[Ints], room_bytes: int) -> None:
        """Keep the newest half of the cap, and the columns that still have a value there or are `needed`."""
        used = np.zeros(len(self._columns), bool)
        for columns in needed:
            used[columns] = True
        with self._path.open("rb") as file:
            kept_bytes = max(self.max_bytes // 2 - len(file.readline()) - room_bytes, 0)
            file.seek(max(file.tell(), self._path.stat().st_size - kept_bytes) - 1)
            file.readline()
            start = file.tell()
            while not used.all() and (line := file.readline()):
                used |= np.fromiter(map(len, line[:-1].split(b",")[1:]), bool, len(used))
        self._rewrite(np.flatnonzero(used).tolist(), [], start)

    def _rewrite(self, kept: list[int], new: list[str], start: int) -> None:
        """With only the `kept` columns, then empty `new` ones, and the rows from the offset `start`."""
        old = list(self._columns)
        keys = [old[at] for at in kept] + new
        headings = _headings(keys)
        name_bytes = 2 * len(headings) // max(len(keys), 1) + 1
        most_bytes = min(_MOST_PADDING_BYTES, self.max_bytes // 16)
        spare = min(self._joined, len(keys), most_bytes // name_bytes)
        ending = b"," * (len(new) + spare) + b"\n"
        draft = self._path.with_name(f".{self._path.name}.tmp")
        try:
            with self._path.open("a+b") as source, draft.open("wb") as target:
                shutil.copymode(self._path, draft)
                target.write(b"timestamp" + headings + b"," * spare + b" " * (spare * name_bytes) + b"\n")
                source.seek(0)
                source.seek(max(len(source.readline()), start))
                for line in source:
                    if len(kept) < len(old):
                        time, *cells = line[:-1].split(b",")
                        target.write(b",".join([time, *map(cells.__getitem__, kept)]) + ending)
                    else:
                        target.write(line[: -1 - self._spare] + ending)
            draft.replace(self._path)
        finally:
            draft.unlink(missing_ok=True)
        self._columns, self._places = {key: at for at, key in enumerate(keys)}, {}
        self._spare = spare
