"""Opening an input: which form it has, and which way its time runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import numpy as np

from monitord.offline.tables import sadf
from monitord.offline.tables.delimited import read_delimited
from monitord.offline.tables.table import Chunk, ReadOptions, Table
from monitord.offline.tables.text import looks_like_json, open_text

_ROWS_TO_TELL_ORDER = 50


@contextmanager
def open_table(path: Path, options: ReadOptions = ReadOptions()) -> Iterator[Table]:  # noqa: B008
    """`-` is standard input. The table has at least one row; a fault further on is raised by `chunks`."""
    table = Table("standard input" if str(path) == "-" else str(path))
    with open_text(path, options.encoding, table) as batches:
        first = next(batches, None)
        if first is None:
            raise table.error("it is empty")
        batches = chain([first], batches)
        if looks_like_json(first.text):
            from monitord.offline.tables.query_range import read_query_range

            chunks = read_query_range(batches, table)
        elif f"\n{sadf.HEADER}" in f"\n{first.text[:4096]}":
            chunks = sadf.read_sadf(batches, options, table)
        else:
            chunks = read_delimited(batches, options, table)
        yield begin(table, chunks)


def number_rows(chunks: Iterator[Chunk], step_s: float, table: Table) -> Iterator[Chunk]:
    """Give times to the rows of a file that has none."""
    rows = 0
    for chunk in chunks:
        if np.isnan(chunk.times[0]):
            table.note(f"it has no time column, so its rows are taken to be {step_s:g} s apart")
            chunk = chunk._replace(times=step_s * np.arange(rows, rows + chunk.times.size, dtype=float))
        rows += chunk.times.size
        yield chunk


def begin(table: Table, chunks: Iterator[Chunk]) -> Table:
    """Read far enough to know the series and the order of the rows."""
    head: list[Chunk] = []
    for chunk in chunks:
        head += [chunk] if chunk.values.size else []
        if sum(c.times.size for c in head) >= _ROWS_TO_TELL_ORDER:
            break
    if not head:
        raise table.error("it has no rows of numbers")
    steps = np.diff(np.concatenate([chunk.times for chunk in head]))
    table.newest_first = bool((steps < 0).sum() > 2 * (steps > 0).sum())
    if table.newest_first:
        head = [chunk.take(slice(None, None, -1)) for chunk in reversed(table.hold(chain(head, chunks)))]
    table.keys = head[0].keys
    table.chunks = chain(head, (chunk for chunk in chunks if chunk.times.size))
    return table
