"""Finding a delimited file's separator and header, and the job of each column."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import NamedTuple

from monitord.offline.tables.numbers import is_missing, is_number, is_unit
from monitord.offline.tables.table import MAX_COLUMNS, MAX_NAME_CHARS, ReadOptions, Table, listed, quoted
from monitord.offline.tables.times import looks_like_time
from monitord.outputs.cells import from_cell
from monitord.series import make_key, split_key

_LINES_SEARCHED = 60
_TIME_NAMES = ["timestamp", "datetime", "time", "date", "ts", "epoch", "unixtime", "unixtimestamp", "ds", "t"]
_NOT_THE_NAME = re.compile(r"\([^()]*\)|\[[^][]*\]|[\W_](?:utc|m?s|seconds)$|[\W_]")
_FILLED_LINE = re.compile(r"^[ \t,;|\"]*+[^\n]++\n", re.MULTILINE)

Row = Sequence[str]


class Header(NamedTuple):
    delimiter: str
    names: list[str]
    end: int  # where the rows begin in the text


def _time_rank(name: str) -> int | None:
    """`Time (UTC)`, `@timestamp` and `date_time` all name a time column; the lowest rank is the best."""
    bare = _NOT_THE_NAME.sub("", name.casefold()) if len(name) < 40 else ""
    return _TIME_NAMES.index(bare) if bare in _TIME_NAMES else None


def _is_data(row: Row) -> bool:
    return any(is_number(cell) or looks_like_time(cell) for cell in row)


def _split(line: str, delimiter: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
    except csv.Error:
        return []


def _header_rows(rows: list[list[str]], time_column: str | None) -> tuple[int, int] | None:
    """The header's row and the last row before the data, which differ where a row of units follows."""
    width = Counter(map(len, rows[len(rows) // 2 :])).most_common(1)[0][0]

    def time_columns(row: Row) -> list[int]:
        wanted = (time_column or "").casefold()
        return [
            n for n, c in enumerate(row) if (c.casefold() == wanted if wanted else _time_rank(c) is not None)
        ]

    for at, row in enumerate(rows[:-1]):
        if len(row) > 1 and (columns := time_columns(row)) and not any(map(looks_like_time, row)):
            below = rows[at + 1]
            last = at if _is_data(below) or time_columns(below) else at + 1
            data = rows[last + 1] if last + 1 < len(rows) else []
            if any(re.search(r"\d", data[n]) for n in columns if n < len(data)):
                return at, last
    for at, row in enumerate(rows[:-1]):
        named = [cell for cell in row if cell]
        is_names = not all(is_number(cell) or is_missing(cell) for cell in named) and not looks_like_time(
            row[0]
        )
        if len(row) >= width and is_names and (not _is_data(row) or "label" in map(str.casefold, row)):
            below = rows[at + 1]
            if _is_data(below) and len(named) + 1 >= sum(map(bool, below)):
                return (at - 1 if at and all(map(is_unit, named)) else at), at
    return None


def find_header(text: str, options: ReadOptions, table: Table) -> Header:
    """Titles, export details and comments above the header are passed over."""
    lines = list(islice(_FILLED_LINE.finditer(text), _LINES_SEARCHED))
    delimiters = "\t;|,"  # a comma is the weakest sign, since numbers and names hold commas too
    if lines and (declared := re.fullmatch(r'"?sep=([^\w"\n])"?[,;\t]*\n', lines[0][0], re.IGNORECASE)):
        delimiters, lines = declared[1], lines[1:]
    if not lines:
        raise table.error("it is empty")
    for delimiter in delimiters:
        if max(line[0].count(delimiter) for line in lines) > 8 * MAX_COLUMNS:
            raise table.error(f"it has more than {MAX_COLUMNS:,} columns")
        rows = [_split(line[0].lstrip("#"), delimiter) or [""] for line in lines]
        if delimiter != delimiters[-1] and 2 * sum(len(row) > 1 for row in rows[-20:]) <= len(rows[-20:]):
            continue
        if found := _header_rows(rows, options.time_column):
            return Header(delimiter, rows[found[0]], lines[found[1]].end())
    if not any(_is_data(_split(line[0], d)) for line in lines for d in delimiters):
        raise table.error("it has no rows of numbers, separated by commas, semicolons or tabs")
    raise table.error(
        f"no header found in the first {_LINES_SEARCHED} lines; "
        "put a line of column names above the rows, like timestamp,latency,requests"
    )


@dataclass
class Columns:
    """Positions in a row, by job."""

    names: list[str]
    time: list[int]  # none, one, or a date and a time of day
    label: int | None
    series: list[int]
    text: list[int]
    keys: list[str]  # of `series`


def assign_columns(names: list[str], sample: Sequence[Row], options: ReadOptions, table: Table) -> Columns:
    """`sample` holds the first rows, each as wide as `names`."""
    if len(names) > MAX_COLUMNS:
        raise table.error(f"it has more than {MAX_COLUMNS:,} columns")
    if len(longest := max(names, key=len)) > MAX_NAME_CHARS:
        raise table.error(f"the column name {quoted(longest)} is longer than {MAX_NAME_CHARS:,} characters")
    time = _time_columns(names, sample, options, table)
    labels = [n for n, name in enumerate(names) if name.casefold() == "label"]
    if len(labels) > 1:
        raise table.error("it has two label columns; remove one")
    series, text = [], []
    for n, name in enumerate(names):
        if n in time or n in labels:
            continue
        cells = list(islice((row[n] for row in sample if not is_missing(row[n].strip())), 9))
        if not name:
            if cells:
                table.note(f"column {n + 1} has no name and is ignored")
        elif 2 * sum(is_number(c) or "inf" in c.lower()[:4] for c in cells) < len(cells):
            text.append(n)
        else:
            series.append(n)
    if not series:
        raise table.error("it has no column of numbers")
    keys = unique_keys([make_key(*split_key(from_cell(names[n]))) for n in series], table)
    return Columns(names, time, labels[0] if labels else None, series, text, keys)


def _time_columns(names: list[str], sample: Sequence[Row], options: ReadOptions, table: Table) -> list[int]:
    first = sample[0] if sample else [""] * len(names)
    if options.time_column:
        for n, name in enumerate(names):
            if name.casefold() == options.time_column.casefold():
                return [n]
        raise table.error(f"--time-column {options.time_column} is not among its columns: {listed(names)}")
    ranked = sorted((rank, n) for n, name in enumerate(names) if (rank := _time_rank(name)) is not None)
    by_name = {_TIME_NAMES[rank]: n for rank, n in reversed(ranked)}
    if "date" in by_name and "time" in by_name and re.match(r"\s*\d\d?:", first[by_name["time"]]):
        return [by_name["date"], by_name["time"]]
    # Beside a `date`, a `time` of 0.25 is a latency. With no need of a time, so is a lone one that wavers.
    for n in [n for _, n in ranked] + [n for n, cell in enumerate(first) if not is_number(cell)]:
        if looks_like_time(first[n].strip()):
            return [n]
    if ranked and (options.needs_time or _rises([row[ranked[0][1]] for row in sample])):
        return [ranked[0][1]]
    if not options.needs_time:
        return []
    if looks_like_time(first[0].strip()):
        return [0]
    raise table.error(f"no time column among {listed(names)}; name it timestamp, or add --time-column NAME")


def _rises(cells: list[str]) -> bool:
    try:
        return all(a <= b for a, b in pairwise(map(float, cells)))
    except ValueError:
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
