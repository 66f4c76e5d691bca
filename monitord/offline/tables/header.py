"""Finding a delimited file's separator and header, and the job of each column."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import filterfalse, islice, pairwise, takewhile
from typing import NamedTuple

from monitord.core.keys import make_key, split_key
from monitord.offline.tables.numbers import is_missing, is_number, is_text, is_unit, parse_label
from monitord.offline.tables.table import MAX_COLUMNS, MAX_NAME_CHARS, ReadOptions, Table, listed, quoted
from monitord.offline.tables.text import Batch
from monitord.offline.tables.times import looks_like_time
from monitord.outputs.cells import from_cell

LINES_SEARCHED = 60
_MOST_CELLS_SEARCHED = 12 * MAX_COLUMNS
_CELLS_TO_TELL_TEXT = 9
_TIME_NAMES = ["timestamp", "datetime", "time", "date", "ts", "epoch", "unixtime", "unixtimestamp", "ds", "t"]
_TIME_NAMES += ["clock"]
_NOT_THE_NAME = re.compile(r"\([^()]*\)|\[[^][]*\]|[\W_](?:utc|m?s|seconds)$|[\W_]")
_DECLARED_DELIMITER = re.compile(r'"?sep=([^\w"\n])"?[,;\t]*\n', re.IGNORECASE)

Row = Sequence[str]


class Header(NamedTuple):
    delimiter: str
    names: list[str]  # none if the rows begin at once
    titles: str  # all that is above the rows
    body: Batch  # the first rows
    rest: Iterator[Batch]


def bare_cells(row: Row) -> list[str]:
    """A header may be commented out, and in joined files it may start with a byte-order mark."""
    return [cell.strip() for cell in (re.sub(r'^\ufeff"(.*)"$|^\ufeff?#?', r"\1", row[0]), *row[1:])]


def _time_rank(name: str) -> int:
    """`Time (UTC)`, `@timestamp` and `date_time` all name a time column. 1 is the best rank, and 0 none."""
    bare = _NOT_THE_NAME.sub("", name.casefold()) if len(name) < 40 else ""
    return _TIME_NAMES.index(bare) + 1 if bare in _TIME_NAMES else 0


def is_data(row: Row) -> bool:
    return any((is_number(cell) and not is_unit(cell)) or looks_like_time(cell) for cell in row)


def _heads_a_number(cell: str, below: str) -> bool:
    return is_number(below) and not (is_missing(cell) or is_number(cell) or "inf" in cell.lower()[:4])


def _first_rows(text: str, delimiter: str) -> tuple[list[list[str]], list[int]]:
    """The first rows that hold something, and where each ends in the text."""
    stream, rows, ends = io.StringIO(text), [], []
    with suppress(csv.Error):  # a wrong delimiter makes a whole line one overlong cell
        for row in csv.reader(stream, delimiter=delimiter, skipinitialspace=True):
            if any(map(str.strip, row)):
                rows.append(bare_cells(row))
                ends.append(stream.tell())
                if len(rows) == LINES_SEARCHED:
                    break
    return rows, ends


def _header_rows(rows: list[list[str]], time_column: str | None) -> tuple[int, int] | None:
    """The header's row and the last row before the data, which differ where a row of units follows."""
    width = Counter(map(len, rows[len(rows) // 2 :])).most_common(1)[0][0]

    def time_columns(row: Row) -> list[int]:
        wanted = (time_column or "").casefold()
        return [n for n, c in enumerate(row) if (c.casefold() == wanted if wanted else _time_rank(c))]

    for at, row in enumerate(rows[:-1]):
        if len(row) > 1 and (columns := time_columns(row)) and not any(map(looks_like_time, row)):
            below = rows[at + 1]
            last = at if is_data(below) or time_columns(below) else at + 1
            data = rows[last + 1] if last + 1 < len(rows) else []
            if any(re.search(r"\d", data[n]) for n in columns if n < len(data)):
                return at, last
    for at, row in enumerate(rows[:-1]):
        named = [cell for cell in row if cell]
        below = rows[at + 1]
        # A heading may be a number, such as a status code, if another is a word above a number.
        is_names = not is_data(row) or any(map(_heads_a_number, row, below))
        is_full = len(row) >= width and named and len(named) + 1 >= sum(map(bool, below))
        if is_full and is_names and not any(map(looks_like_time, row)) and is_data(below):
            above = rows[at - 1] if at else []
            under_names = len(above) == len(row) and all(above) and not is_data(above)
            return (at - 1 if under_names and any(map(is_unit, named)) else at), at
    return None


def find_header(batches: Iterator[Batch], options: ReadOptions, table: Table) -> Header:
    """Titles, export details and comments above the header are passed over."""
    batches, text = _whole_rows(batches), ""
    while text.count("\n") < 4 and (more := next(batches, None)):  # very wide rows
        text += more.text
    if not text.strip():
        raise table.error("it is empty")
    declared = _DECLARED_DELIMITER.match(text)
    # A comma is the weakest sign, since numbers and names hold commas too.
    delimiters = declared[1] if declared else "\t;|,"
    headless = ""
    for delimiter in delimiters:
        if text.count(delimiter) > _MOST_CELLS_SEARCHED:
            raise table.error(f"it has more than {MAX_COLUMNS:,} columns")
        if delimiter not in text and delimiter != delimiters[-1]:
            continue
        rows, ends = _first_rows(text, delimiter)
        if declared:
            rows, ends = rows[1:], ends[1:]
        splits = 2 * sum(len(row) > 1 for row in rows[-20:]) > len(rows[-20:])
        if rows and (splits or delimiter == delimiters[-1]):
            if found := _header_rows(rows, options.time_column):
                titles, body = text[: ends[found[1]]], text[ends[found[1]] :]
                return Header(delimiter, rows[found[0]], titles, Batch(1 + titles.count("\n"), body), batches)
            headless = headless or delimiter * any(map(is_data, rows))
    if not headless:
        raise table.error("it has no rows of numbers; it should be CSV, with a header and then the data")
    return Header(headless, [], "", Batch(1, text), batches)


def _whole_rows(batches: Iterator[Batch]) -> Iterator[Batch]:
    """A quoted cell may hold a line end, and so run on into the next batch."""
    for batch in batches:
        for _ in range(8):
            if '"' not in batch.text or batch.text.count('"') % 2 == 0 or not (more := next(batches, None)):
                break
            batch = Batch(batch.first_line, batch.text + more.text)
        yield batch


class Columns(NamedTuple):
    """Positions in a row, by job."""

    names: list[str]
    time: list[int]  # none, one, or a date and a time of day
    label: int | None
    series: list[int]
    text: dict[str, int]  # by name
    keys: list[str]  # of `series`


def assign_columns(names: list[str], sample: Sequence[Row], options: ReadOptions, table: Table) -> Columns:
    """`sample` holds the first rows."""
    if len(names) > MAX_COLUMNS:
        raise table.error(f"it has more than {MAX_COLUMNS:,} columns")
    if len(longest := max(names, key=len)) > MAX_NAME_CHARS:
        raise table.error(f"the column name {quoted(longest)} is longer than {MAX_NAME_CHARS:,} characters")
    width, naming = len(names), {name.casefold(): name for name in options.series_columns or ()}
    sample = list(takewhile(is_data, sample)) or sample  # up to a second header
    sample = [[*row[:width], *[""] * (width - len(row))] for row in sample[: max(2, 200_000 // width)]]
    time, label, series, text = _time_columns(names, sample, options, table), None, [], {}
    for n, name in ((n, name) for n, name in enumerate(names) if n not in time):
        cells = list(islice(filterfalse(is_missing, (row[n].strip() for row in sample)), _CELLS_TO_TELL_TEXT))
        if not name:
            if cells:
                table.note(f"column {n + 1} has no name and is ignored")
        elif name.casefold() == "label" and not (is_text(cells) and {*map(parse_label, cells)} == {None}):
            if label is not None:
                raise table.error("it has two label columns; remove one")
            label, table.labelled = n, True
        elif name.casefold() in naming or is_text(cells):
            text[naming.get(name.casefold(), name)] = n
        else:
            series.append(n)
    if not series:
        raise table.error("it has no column of numbers")
    keys = unique_keys([make_key(*split_key(from_cell(names[n]))) for n in series], table)
    return Columns(names, time, label, series, text, keys)


def _time_columns(names: list[str], sample: Sequence[Row], options: ReadOptions, table: Table) -> list[int]:
    first = sample[0] if sample else [""] * len(names)
    if options.time_column:
        if options.time_column.casefold() in (folded := [name.casefold() for name in names]):
            return [folded.index(options.time_column.casefold())]
        raise table.error(f"--time-column {options.time_column} is not among its columns: {listed(names)}")
    ranked = sorted((rank, n) for n, name in enumerate(names) if (rank := _time_rank(name)))
    by_name = {_TIME_NAMES[rank - 1]: n for rank, n in reversed(ranked)}
    if "date" in by_name and "time" in by_name and re.match(r"\s*\d\d?:", first[by_name["time"]]):
        return [by_name["date"], by_name["time"]]
    # Beside a `date`, a `time` of 0.25 is a latency. With no need of a time, so is a lone one that wavers.
    for n in [n for _, n in ranked] + [n for n, cell in enumerate(first) if not is_number(cell)]:
        if looks_like_time(first[n].strip()):
            return [n]
    if ranked and (options.needs_time or _rises([row[ranked[0][1]] for row in sample])):
        return [ranked[0][1]]
    if not options.needs_time or looks_like_time(first[0].strip()):
        return [0] if options.needs_time else []
    raise table.error(f"no time column among {listed(names)}; name it timestamp, or add --time-column NAME")


def _rises(cells: list[str]) -> bool:
    with suppress(ValueError):
        return all(a <= b for a, b in pairwise(map(float, cells)))
    return False


def unique_keys(keys: list[str], table: Table) -> list[str]:
    """Grafana gives every unnamed query the same heading."""
    seen: Counter[str] = Counter()
    unique: dict[str, None] = {}
    for key in keys:
        name = key
        while name in unique:
            seen[key] += 1
            name = f"{key} ({seen[key] + 1})"
            table.note(f"the column name {quoted(key)} is repeated; later ones are numbered")
        unique[name] = None
    return list(unique)
