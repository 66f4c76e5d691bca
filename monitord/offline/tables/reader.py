"""Opening an input: which form it has, and which way its time runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, pairwise
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from monitord.offline.tables import sadf
from monitord.offline.tables.delimited import read_delimited
from monitord.offline.tables.table import Chunk, ReadOptions, Table, unlabelled
from monitord.offline.tables.text import Batch, looks_like_json, open_text

_ROWS_TO_TELL_ORDER = 50
_NEIGHBOURS, _STRAY_S = 10, 3600


@contextmanager
def open_table(path: Path, options: ReadOptions = ReadOptions()) -> Iterator[Table]:  # noqa: B008
    """`-` is standard input. The table has at least one row; a fault further on is raised by `chunks`."""
    table = Table("standard input" if str(path) == "-" else str(path))
    with open_text(path, options.encoding, table) as batches:
        first = next(batches, Batch(1, ""))
        batches = chain([first], batches)
        if looks_like_json(first.text):
            from monitord.offline.tables.query_range import read_query_range

            chunks = read_query_range(batches, table)
        else:
            if f"\n{sadf.HEADER}" in f"\n{first.text[:4096]}":
                batches, options = sadf.tidy(batches, table), options._replace(series_columns=sadf.DEVICES)
            chunks = read_delimited(batches, options, table)
        table.chunks = _redate_strays(begin(table, chunks).chunks, table)
        yield table


def _redate_strays(chunks: Iterator[Chunk], table: Table) -> Iterator[Chunk]:
    """A row dated far ahead of those around it takes their median time, or later rows would all be late."""
    for chunk, following in pairwise(chain(chunks, [unlabelled(np.empty(0), [], np.empty(0))])):
        times = np.append(chunk.times, following.times[:_NEIGHBOURS])
        if (steps := np.diff(times)).min(initial=0) < -_STRAY_S:
            around = sliding_window_view(np.pad(times, _NEIGHBOURS, "reflect"), 2 * _NEIGHBOURS + 1)
            usual, earliest_after = np.median(around, axis=1), np.minimum.accumulate(times[::-1])[::-1]
            ahead = times - np.maximum(usual, earliest_after) > max(_STRAY_S, 50 * np.median(np.abs(steps)))
            for row in np.flatnonzero(ahead[: chunk.times.size]):
                table.note(f"a row dated {np.datetime64(int(times[row]), 's')} takes its neighbours' time")
                chunk.times[row] = usual[row]
        yield chunk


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
