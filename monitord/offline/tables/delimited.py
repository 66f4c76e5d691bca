"""CSV and its relatives, streamed."""

from collections.abc import Iterable, Iterator
from itertools import chain, groupby, islice

import numpy as np

from monitord.core.keys import make_key, split_key
from monitord.offline.tables.cells import CellReader, Rows, is_total, split_rows
from monitord.offline.tables.header import Columns, assign_columns, find_header
from monitord.offline.tables.numbers import is_missing
from monitord.offline.tables.table import MAX_HELD_VALUES, Chunk, ReadOptions, Table, quoted
from monitord.offline.tables.text import Batch
from monitord.offline.tables.times import BadTime, TimeReader
from monitord.sources.labels import plain_names

_SAMPLE_ROWS = 200
_MARKS = {"point": ".", "comma": ",", None: None}


def read_delimited(batches: Iterator[Batch], options: ReadOptions, table: Table) -> Iterator[Chunk]:
    batches = _whole_rows(batches)
    head = next(batches)
    while head.text.count("\n") < 4 and (more := next(batches, None)):  # very wide rows
        head = Batch(1, head.text + more.text)
    delimiter, names, end = find_header(head.text, options, table)
    body = Batch(1 + head.text.count("\n", 0, end), head.text[end:])
    sample = [row for _, row in islice(split_rows(body, delimiter, table), _SAMPLE_ROWS)]
    columns = _assign(names, sample, options, table)
    reader = CellReader(columns, delimiter, _MARKS[options.decimal], table)
    parts = _read_rows(chain([body], batches), reader, delimiter, options, table)
    if not columns.time:
        yield from (Chunk(np.full(len(r.lines), np.nan), r.keys, r.values, r.labels) for r in parts)
        return
    timed = with_times(parts, options, table)
    first = next(timed, None)
    if first is None:
        return
    naming = _naming_columns(first[0])
    for at, n in enumerate(columns.text):
        if at not in naming:
            table.note(f"column {quoted(names[n])} holds text and is ignored")
    if naming:
        labels = {at: names[columns.text[at]].lower() for at in naming}
        table.note(f"rows of the same time are joined, with a series for each {', '.join(labels.values())}")
        yield table.gather(p for rows, chunk in chain([first], timed) for p in _by_name(rows, chunk, labels))
    else:
        yield from (chunk for _, chunk in chain([first], timed))


def _whole_rows(batches: Iterator[Batch]) -> Iterator[Batch]:
    """A quoted cell may hold a line end, and so run on into the next batch."""
    for batch in batches:
        for _ in range(8):
            if '"' not in batch.text or batch.text.count('"') % 2 == 0 or not (more := next(batches, None)):
                break
            batch = Batch(batch.first_line, batch.text + more.text)
        yield batch


def _assign(names: list[str], sample: list[list[str]], options: ReadOptions, table: Table) -> Columns:
    padded = [
        row[: len(names)] + [""] * (len(names) - len(row)) for row in sample[: max(2, 200_000 // len(names))]
    ]
    columns = assign_columns(names, padded, options, table)
    table.labelled |= columns.label is not None
    return columns


def _read_rows(
    batches: Iterable[Batch], reader: CellReader, delimiter: str, options: ReadOptions, table: Table
) -> Iterator[Rows]:
    """Files joined end to end repeat their header, and a later one may name other series."""
    at = reader.columns.time[0] if reader.columns.time else 0
    heading = reader.columns.names[at]

    def is_header(numbered: tuple[int, list[str]]) -> bool:
        row = numbered[1]
        return (
            bool(heading)
            and not heading[0].isdigit()
            and at < len(row)
            and row[at].strip('\ufeff" ') == heading
        )

    def is_data(numbered: tuple[int, list[str]]) -> bool:
        line, row = numbered
        if total := at < len(row) and is_total(row[at]) and row[at] != heading:
            table.note(f"line {line} sums up the rows and is ignored")
        return not total

    names = reader.columns.names
    for batch in batches:
        if batch.text.isspace():
            continue
        if names == reader.columns.names and (rows := reader.read_bulk(batch)):
            yield rows
            continue
        for are_headers, run in groupby(filter(is_data, split_rows(batch, delimiter, table)), is_header):
            lines, cells = map(list, zip(*run, strict=True))
            if are_headers:
                names = [heading if n == at else cell.strip() for n, cell in enumerate(cells[-1])]
                continue
            if names != reader.columns.names:
                columns = _assign(names, cells[:_SAMPLE_ROWS], options, table)
                if (columns.time, columns.text) != (reader.columns.time, reader.columns.text):
                    raise table.error(
                        "a second header moves the time or text columns; split the file", lines[0] - 1
                    )
                reader = CellReader(columns, delimiter, reader.mark, table)
            yield reader.read_cells(lines, cells)


def with_times(parts: Iterable[Rows], options: ReadOptions, table: Table) -> Iterator[tuple[Rows, Chunk]]:
    """Rows dated 03/04/2026 wait, for twelve days of rows at most, until a 13th shows which is the day."""
    reader = TimeReader(options)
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
                yield rows, Chunk(reader.read(rows.stamps), rows.keys, rows.values, rows.labels)
        except BadTime as error:
            raise table.error(str(error), rows.lines[error.row]) from None
        waiting.clear()
    if reader.doubt:
        raise table.error(str(reader.doubt), doubt_line)


def _naming_columns(rows: Rows) -> list[int]:
    """In a file with a row for each time and host, the text columns that tell those rows apart."""
    count = len(rows.lines)
    naming: list[int] = []
    distinct = len(set(rows.stamps))
    if distinct > 0.6 * count:
        return []
    for at, column in enumerate(rows.texts):
        finer = len(set(zip(rows.stamps, column, *(rows.texts[n] for n in naming), strict=True)))
        if finer > distinct:
            naming, distinct = [*naming, at], finer
    return naming if distinct > 0.9 * count else []


def _by_name(rows: Rows, chunk: Chunk, labels: dict[int, str]) -> Iterator[Chunk]:
    members: dict[tuple[str, ...], list[int]] = {}
    columns = [["" if is_missing(cell) else cell for cell in map(str.strip, rows.texts[at])] for at in labels]
    for row, texts in enumerate(zip(*columns, strict=True)):
        members.setdefault(texts, []).append(row)
    for texts, taken in members.items():
        extra = plain_names(dict(zip(labels.values(), texts, strict=True)))
        keys = [make_key(name, own | extra) for name, own in map(split_key, chunk.keys)]
        yield chunk.take(np.array(taken))._replace(keys=keys)
