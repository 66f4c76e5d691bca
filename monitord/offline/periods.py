"""`--labels FILE`: incidents as start and end times, for input that has no label column."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from monitord.core.arrays import Floats
from monitord.offline.tables.cells import split_rows
from monitord.offline.tables.table import Chunk, ReadOptions, Table
from monitord.offline.tables.text import open_text
from monitord.offline.tables.times import BadTime, TimeReader

MAX_PERIODS = 100_000
_FORM = "write one incident a line, as start,end"


def read_periods(path: Path, options: ReadOptions) -> Floats:
    """[incident, (start, end)] in Unix seconds. A header may name `start` and `end` among other columns."""
    table = Table(str(path))
    lines: list[int] = []
    stamps: list[str] = []
    columns, delimiter = (0, 1), None
    with open_text(path, options.encoding, table) as batches:
        for batch in batches:
            delimiter = delimiter or next(
                (d for d in "\t;" if d in batch.text.lstrip().partition("\n")[0]), ","
            )
            for line, row in split_rows(batch, delimiter, table):
                names = [cell.strip().lower() for cell in row]
                if "start" in names and "end" in names:
                    columns = names.index("start"), names.index("end")
                elif len(row) <= max(columns):
                    raise table.error(_FORM, line)
                elif len(lines) == MAX_PERIODS:
                    raise table.error(f"it lists more than {MAX_PERIODS:,} incidents")
                else:
                    lines.append(line)
                    stamps += [row[n] for n in columns]
    if not lines:
        raise table.error(f"it lists no incident; {_FORM}")
    # The unit or pattern of the data's times says nothing of this file's; the order of day and month does.
    order = options.time_format if (options.time_format or "").endswith("-first") else None
    reader = TimeReader(options._replace(time_format=order))
    try:
        reader.study(stamps)
        if reader.doubt:
            raise reader.doubt
        periods = reader.read(stamps).reshape(-1, 2)
    except BadTime as error:
        raise table.error(str(error), lines[error.row // 2]) from None
    for at in np.flatnonzero(periods[:, 1] < periods[:, 0]):
        raise table.error("the incident ends before it starts", lines[at])
    return periods


def label_by_periods(chunks: Iterable[Chunk], periods: Floats, table: Table) -> Iterator[Chunk]:
    """1 within a period and 0 elsewhere. A period that falls between two rows marks the later one."""
    starts, ends = np.sort(periods[:, 0]), np.sort(periods[:, 1])
    first = latest = np.nan
    for chunk in chunks:
        if np.isnan(first):
            first = latest = chunk.times[0]
        begun = np.searchsorted(starts, chunk.times, "right")
        begun_before = np.searchsorted(starts, np.fmax.accumulate(np.r_[latest, chunk.times[:-1]]), "right")
        within = (begun > np.searchsorted(ends, chunk.times)) | (begun > begun_before)
        latest = max(latest, chunk.times.max())
        yield chunk._replace(labels=within.astype(float))
    if outside := int(((periods[:, 1] < first) | (periods[:, 0] > latest)).sum()):
        table.note(f"{outside} of the {len(periods)} listed incidents lie outside the time of its rows")
