"""`--labels FILE`: incidents as start and end times, each of any alert or of one monitor or group."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from monitord.core.keys import make_key, split_key, unescape
from monitord.engine.settings import MonitorSettings
from monitord.offline.tables.cells import is_total, split_rows
from monitord.offline.tables.header import bare_cells, find_header
from monitord.offline.tables.numbers import is_missing
from monitord.offline.tables.table import Chunk, ReadOptions, Table, listed, quoted
from monitord.offline.tables.text import open_text
from monitord.offline.tables.times import BadTime, TimeReader, looks_like_time

MAX_PERIODS = 100_000
_FORM = "write one incident a line, as start,end"
_PAIR = re.compile(r'\s*(\w+)\s*=\s*(?:["“]((?:[^"”\\]|\\.)*)["”]|([^,;"]*[^,;"\s]))\s*(?:[,;]|$)')


class Scope(NamedTuple):
    """Whose alerts an incident is about. What is left empty means any."""

    monitor: str = ""
    group: str = ""  # some or all of its labels, like `{instance="web-1"}`

    def covers(self, monitor: str, group: str) -> bool:
        if self.monitor not in ("", monitor):
            return False
        return not self.group or split_key(self.group)[1].items() <= split_key(group)[1].items()


class Period(NamedTuple):
    start: float  # Unix seconds
    end: float
    scope: Scope = Scope()


def read_periods(path: Path, options: ReadOptions, monitors: Mapping[str, MonitorSettings]) -> list[Period]:
    """A header may name `start`, `end`, `monitor` and `group` among other columns."""
    table = Table(str(path))
    with open_text(path, options.encoding, table) as batches:
        header = find_header(batches, ReadOptions(time_column="start"), table)
        names = [name.lower() for name in header.names]
        is_named = "start" in names and "end" in names
        start, end = (names.index("start"), names.index("end")) if is_named else (0, 1)
        lines, stamps, scopes = list[int](), list[str](), list[Scope]()
        for batch in chain([header.body], header.rest):
            for line, row in split_rows(batch, header.delimiter, table):
                if is_total(row[0]) or bare_cells(row) == header.names:
                    continue
                if len(row) <= max(start, end):
                    raise table.error(_FORM, line)
                if names and not is_named and not all(looks_like_time(cell.strip()) for cell in row[:2]):
                    raise table.error(f"name two columns start and end; they are {listed(header.names)}")
                if len(lines) == MAX_PERIODS:
                    raise table.error(f"it lists more than {MAX_PERIODS:,} incidents")
                cells = {n: c for n, c in zip(names, map(str.strip, row), strict=False) if not is_missing(c)}
                try:
                    scopes.append(_scope(cells.get("monitor", ""), cells.get("group", ""), monitors))
                except ValueError as error:
                    raise table.error(str(error), line) from None
                lines.append(line)
                stamps += row[start], row[end]
    if not lines:
        raise table.error(f"it lists no incident; {_FORM}")
    # The unit or pattern of the data's times says nothing of this file's; the order of day and month does.
    order = options.time_format if (options.time_format or "").endswith("-first") else None
    reader = TimeReader(options._replace(time_format=order), table)
    try:
        reader.study(stamps)
        if reader.doubt:
            raise reader.doubt
        times = reader.read(stamps).reshape(-1, 2)
    except BadTime as error:
        raise table.error(str(error), lines[error.row // 2]) from None
    for at in np.flatnonzero(times[:, 1] < times[:, 0]):
        raise table.error("the incident ends before it starts", lines[at])
    return [Period(first, last, scope) for (first, last), scope in zip(times.tolist(), scopes, strict=True)]


def _scope(monitor: str, group: str, monitors: Mapping[str, MonitorSettings]) -> Scope:
    """Raises ValueError for one that no alert could ever have."""
    if monitor and monitor not in monitors:
        raise ValueError(f"there is no monitor {quoted(monitor)}; there are {listed(list(monitors))}")
    pairs = " ".join(group.split()).removeprefix("{").removesuffix("}")
    if _PAIR.sub("", pairs):
        raise ValueError(f"write the group {quoted(group)} as LABEL=VALUE, such as instance=web-1")
    labels = {name: unescape(in_quotes) or bare for name, in_quotes, bare in _PAIR.findall(pairs)}
    if not any(labels.keys() <= set(m.by) for name, m in monitors.items() if monitor in ("", name)):
        whose = f"the monitor {quoted(monitor)} is not" if monitor else "no monitor is"
        raise ValueError(f"{whose} grouped by {listed(list(labels))}; see `by` in the config")
    return Scope(monitor, make_key("", labels))


def label_by_periods(chunks: Iterable[Chunk], periods: list[Period], table: Table) -> Iterator[Chunk]:
    """1 within a period and 0 elsewhere. A period that falls between two rows marks the later one."""
    starts, ends = np.sort([p.start for p in periods]), np.sort([p.end for p in periods])
    earliest, latest, previous = np.inf, -np.inf, None
    unseen, keys = sorted({period.scope.group for period in periods}), None
    for chunk in chunks:
        if chunk.keys is not keys:
            keys = chunk.keys
            pairs = {pair for key in keys for pair in split_key(key)[1].items()} if unseen else set()
            unseen = [group for group in unseen if not split_key(group)[1].items() <= pairs]
        begun = np.searchsorted(starts, chunk.times, "right")
        just_begun = np.diff(begun, prepend=begun[0] if previous is None else previous) > 0
        earliest, latest, previous = (
            min(earliest, chunk.times.min()),
            max(latest, chunk.times.max()),
            begun[-1],
        )
        yield chunk._replace(labels=((begun > np.searchsorted(ends, chunk.times)) | just_begun).astype(float))
    if unseen:
        table.note(f"no series has the labels {listed(unseen)}, so their incidents count as missed")
    if outside := sum(p.end < earliest or p.start > latest for p in periods):
        table.note(f"{outside} of the {len(periods)} listed incidents lie outside the time of its rows")
