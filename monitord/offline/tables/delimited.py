"""CSV and its relatives, streamed."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, islice

import numpy as np

from monitord.offline.tables.cells import CellReader, Rows, is_total, split_rows
from monitord.offline.tables.header import LINES_SEARCHED, assign_columns, bare_cells, find_header
from monitord.offline.tables.long import Part, join_series
from monitord.offline.tables.numbers import is_number, is_unit
from monitord.offline.tables.sadf import DEVICES
from monitord.offline.tables.table import MAX_HELD_VALUES, Chunk, ReadOptions, Table, listed
from monitord.offline.tables.text import Batch
from monitord.offline.tables.times import BadTime, TimeReader, looks_like_time

_SAMPLE_ROWS = 200
_MARKS = {"point": ".", "comma": ",", None: None}


def read_delimited(batches: Iterator[Batch], options: ReadOptions, table: Table) -> Iterator[Chunk]:
    delimiter, names, titles, body, rest = find_header(batches, options, table)
    if not names:
        raise table.error("no header found; put a line of column names above the rows, like time,latency")
    unknown = {name.casefold() for name in options.series_columns or ()} - {*map(str.casefold, names)}
    if unknown and options.series_columns is not DEVICES:
        raise table.error(f"--series-columns {listed(sorted(unknown))} is not among {listed(names)}")
    sample = [row for _, row in islice(split_rows(body, delimiter, table), _SAMPLE_ROWS)]
    columns = assign_columns(names, sample, options, table)
    reader = CellReader(columns, delimiter, _MARKS[options.decimal], table)
    parts = _read_rows(chain([body], rest), reader, options)
    if not columns.time:
        return (Chunk(np.full(len(r.lines), np.nan), r.keys, r.values, r.labels) for r in parts)
    times = TimeReader(options, table, max(map(int, re.findall(r"\b20[0-3]\d\b", titles)), default=None))
    return join_series(_with_times(parts, times, table), options.series_columns, table)


def _read_rows(batches: Iterable[Batch], reader: CellReader, options: ReadOptions) -> Iterator[Rows]:
    """A header may come again, with other columns, and with lines around it that hold no number."""
    table, names, waiting = reader.table, reader.columns.names, list[tuple[int, list[str]]]()
    heading = names[reader.columns.time[0]] if reader.columns.time else names[0]

    def is_header(row: list[str]) -> bool:
        named = bool(heading) and not is_number(heading) and heading in bare_cells(row)
        return named and not any(map(looks_like_time, row))

    def has_numbers(numbered: tuple[int, list[str]]) -> bool:
        return any(is_number(c) and not is_unit(c) for c in numbered[1]) and not is_header(numbered[1])

    def header_in(run: list[tuple[int, list[str]]]) -> list[str]:
        return [] if has_numbers(run[0]) else next((bare_cells(r) for _, r in run[::-1] if is_header(r)), [])

    for batch in chain(batches, [Batch(0, "")]):
        if names is reader.columns.names and not waiting and (bulk := reader.read_bulk(batch)):
            yield bulk
            continue
        found = waiting + list(split_rows(batch, reader.delimiter, table))
        runs, waiting = [list(run) for _, run in groupby(found, has_numbers)], []
        if batch.text and runs and not has_numbers(runs[-1][0]) and len(runs[-1]) < LINES_SEARCHED:
            waiting = runs.pop()
        for header, same in groupby(runs, header_in):
            if header:
                names = header
                continue
            run = list(chain.from_iterable(same))
            if names != reader.columns.names:
                columns = assign_columns(names, [row for _, row in run[:_SAMPLE_ROWS]], options, table)
                reader = CellReader(columns, reader.delimiter, reader.mark, table)
            names, at = reader.columns.names, (reader.columns.time or [0])[0]
            if rows := {line: row for line, row in run if not (at < len(row) and is_total(row[at]))}:
                yield reader.read_cells(list(rows), list(rows.values()))
            for line in (line for line, _ in run if line not in rows):
                table.note(f"line {line} sums up the rows and is ignored")


def _with_times(parts: Iterable[Rows], reader: TimeReader, table: Table) -> Iterator[Part]:
    """Rows dated 03/04/2026 wait, for twelve days of rows at most, until a 13th shows which is the day."""
    waiting: list[Rows] = []
    doubt_line, held = None, 0
    for rows in parts:
        waiting.append(rows)
        try:
            reader.study(rows.stamps)
            if reader.doubt:
                doubt_line = doubt_line or rows.lines[reader.doubt.row]
                if (held := held + rows.values.size + 10 * len(rows.lines)) > MAX_HELD_VALUES:
                    break
                continue
            for rows in waiting:
                yield Chunk(reader.read(rows.stamps), rows.keys, rows.values, rows.labels), rows.texts
        except BadTime as error:
            raise table.error(str(error), rows.lines[error.row]) from None
        waiting.clear()
    if reader.doubt:
        raise table.error(str(reader.doubt), doubt_line)
