"""One batch of delimited lines as arrays: in bulk where it is clean, and cell by cell where it is not."""

import csv
import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from monitord.core.arrays import Floats
from monitord.offline.tables.header import Columns
from monitord.offline.tables.numbers import decimal_mark, heading_unit, is_number, parse_label, parse_number
from monitord.offline.tables.table import MAX_HELD_VALUES, Table, quoted
from monitord.offline.tables.text import Batch

_SWAP_MARKS = str.maketrans(".,", ",.")
_TOTALS = {"total", "totals", "grand total", "sum", "average", "mean"}


def is_total(cell: str) -> bool:
    return cell.strip(" :").lower() in _TOTALS


class Rows(NamedTuple):
    """Rows whose numbers have been read. Their times may have to wait for a later row to settle them."""

    lines: Sequence[int]
    stamps: list[str]
    keys: list[str]
    values: Floats
    labels: Floats
    texts: dict[str, list[str]]  # by column


def split_rows(batch: Batch, delimiter: str, table: Table) -> Iterator[tuple[int, list[str]]]:
    """Each row that holds something, with its line number."""
    reader = csv.reader(io.StringIO(batch.text), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = batch.first_line
    try:
        for row in reader:
            is_remark = row and row[0].startswith(("# ", "```")) and not any(row[1:])
            if any(map(str.strip, row)) and not is_remark:
                yield line, row
            line = batch.first_line + reader.line_num
    except csv.Error as error:
        raise table.error(f"a quote is not closed, or a cell is too long ({error})", line) from None


class CellReader:
    """Reads the rows under one header. It keeps the decimal mark, once a cell has settled it."""

    def __init__(self, columns: Columns, delimiter: str, mark: str | None, table: Table) -> None:
        self.columns, self.delimiter, self.mark, self.table = columns, delimiter, mark, table
        # The last column is read even if it is unused, so that a short row cannot hide beside a long one.
        last = len(columns.names) - 1
        spare = [] if columns.names[last] else [last]
        label = [] if columns.label is None else [columns.label]
        self._worded = [*columns.time, *columns.text.values(), *spare, *label]
        self._has_number = np.zeros(len(columns.series), bool)

    def read_bulk(self, batch: Batch) -> Rows | None:
        """None unless every line is a full row of plain numbers and empty cells."""
        text, delimiter, columns = batch.text, self.delimiter, self.columns
        count = text.count("\n")
        if text.count(delimiter) != count * (len(columns.names) - 1) or not text or text.isspace():
            return None
        unsettled = self.mark is None and delimiter != "," and ("." in text or "," in text)
        if unsettled or self.mark == "," == delimiter:
            return None
        text = text.translate(_SWAP_MARKS) if self.mark == "," else text
        parsed = self._load(text)
        if parsed is None:
            # Filling the gaps takes three more passes over the text, so only batches that have some pay.
            gap, filled, last = delimiter * 2, f"{delimiter}nan{delimiter}", f"{delimiter}nan\n"
            text = text.replace(gap, filled).replace(gap, filled).replace(f"{delimiter}\n", last)
            parsed = self._load(f"\n{text}".replace(f"\n{delimiter}", f"\nnan{delimiter}")[1:])
        if parsed is None or parsed.size != count:
            return None
        words, values = parsed["words"].T.tolist(), np.ascontiguousarray(parsed["values"])
        if self.mark == ",":
            words = [[cell.translate(_SWAP_MARKS) for cell in column] for column in words]
        if (columns.time or 0 in columns.text.values()) and any(map(is_total, words[0][-len(_TOTALS) :])):
            return None
        present = ~np.isnan(values)
        if not present.any(axis=1).all() and not (columns.time and {"", "nan"}.isdisjoint(words[0])):
            return None  # rows of bare separators
        if self.mark is None and (values != np.floor(values))[present].any():
            self.mark = "."
        self._has_number |= present.any(axis=0)
        return self._rows(range(batch.first_line, batch.first_line + count), words, values)

    def _load(self, text: str) -> np.ndarray | None:
        worded, series = self._worded, self.columns.series
        layout = np.dtype([("words", object, (len(worded),)), ("values", float, (len(series),))])
        lines, used = text.split("\n"), worded + series
        with suppress(ValueError):
            return np.loadtxt(lines, layout, None, self.delimiter, usecols=used, quotechar='"', ndmin=1)
        return None

    def read_cells(self, lines: list[int], rows: list[list[str]]) -> Rows:
        width = len(self.columns.names)
        if width * len(rows) > MAX_HELD_VALUES:
            raise self.table.error(f"the rows have far fewer cells than the header's {width:,}", lines[0])
        for line, row in zip(lines, rows, strict=True):
            if len(row) < width and any(self.columns.names[len(row) :]):
                self.table.note("some rows have fewer cells than the header; the rest count as missing")
            elif any(map(str.strip, row[width:])):
                advice = f"put quotes around any cell that holds {self.delimiter!r}"
                raise self.table.error(f"the row has {len(row)} cells and the header {width}; {advice}", line)
            row[width:] = [""] * (width - len(row))
        cells = list(zip(*rows, strict=True))
        if self.mark is None:
            try:
                self.mark = decimal_mark((cells[n] for n in self.columns.series), self.delimiter)
            except ValueError as error:
                raise self.table.error(str(error)) from None
        values = np.empty((len(rows), len(self.columns.series)))
        for at, n in enumerate(self.columns.series):
            values[:, at] = self._numbers(at, cells[n], lines)
        self._has_number |= ~np.isnan(values).all(axis=0)
        return self._rows(lines, [list(cells[n]) for n in self._worded], values)

    def _numbers(self, at: int, cells: Sequence[str], lines: list[int]) -> Floats | list[float]:
        if self.mark != ",":
            with suppress(ValueError):
                return np.array(cells, float)
        key = self.columns.keys[at]
        numbers, named = dict.fromkeys(cells, np.nan), heading_unit(key.partition("{")[0])
        for cell in numbers:
            try:
                numbers[cell], unit = parse_number(cell, self.mark or ".")
                if named and unit == named[1] != "":  # under latency_ms, 1.5 s is 1500
                    numbers[cell] /= named[0]
                elif unit and (above := self.table.units.setdefault(key, unit)) != unit:
                    raise ValueError(
                        f"the unit of {quoted(cell)} does not go with {above}; export bare numbers"
                    )
            except ValueError as error:
                if self._has_number[at] or any(map(is_number, cells)):
                    line = lines[cells.index(cell)]
                    raise self.table.error(f"column {quoted(key)}: {error}", line) from None
                self.table.note(f"column {quoted(key)} holds text and is ignored")  # empty in the first rows
                return [np.nan] * len(cells)
        return [numbers[cell] for cell in cells]

    def _rows(self, lines: Sequence[int], words: list[list[str]], values: Floats) -> Rows:
        columns, times = self.columns, len(self.columns.time)
        stamps = words[0] if times == 1 else [" ".join(parts) for parts in zip(*words[:times], strict=True)]
        labels = np.full(len(lines), np.nan) if columns.label is None else self._labels(words[-1], lines)
        texts = dict(zip(columns.text, words[times:], strict=False))
        return Rows(lines, stamps, columns.keys, values, labels, texts)

    def _labels(self, cells: list[str], lines: Sequence[int]) -> Floats:
        meanings = {cell: parse_label(cell) for cell in dict.fromkeys(cells)}
        for cell in (cell for cell, meaning in meanings.items() if meaning is None):
            message = f"the label {quoted(cell)} is not 1, 0, true, false, yes, no or empty"
            raise self.table.error(message, lines[cells.index(cell)])
        return np.array([meanings[cell] for cell in cells])
