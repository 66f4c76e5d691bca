"""The output of sysstat's `sadf -d`: a section for each activity, with a row for each time and device."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from monitord.core.keys import make_key
from monitord.offline.tables.cells import Rows
from monitord.offline.tables.delimited import with_times
from monitord.offline.tables.table import Chunk, ReadOptions, Table
from monitord.offline.tables.text import Batch

HEADER = "# hostname;interval;timestamp;"
_DEVICE_COLUMN = re.compile(
    r"[A-Z]+"
)  # CPU, DEV, IFACE, FILESYSTEM; no measurement is named in capitals only


def read_sadf(batches: Iterable[Batch], options: ReadOptions, table: Table) -> Iterator[Chunk]:
    """A series is named as its column, with the device as a label: `%util{dev="vda"}`."""
    yield table.gather(chunk for _, chunk in with_times(_pieces(batches, table), options, table))


def _pieces(batches: Iterable[Batch], table: Table) -> Iterator[Rows]:
    names: tuple[str, ...] = ()
    host = None
    owners: dict[str, tuple[str, ...]] = {}
    for batch in batches:
        found: dict[tuple[tuple[str, ...], str], list[tuple[int, str, list[str]]]] = defaultdict(list)
        for line, text in enumerate(batch.text.split("\n"), batch.first_line):
            cells = text.strip().split(";")
            if text.startswith(HEADER):
                if "[...]" in text:
                    raise table.error("sadf -h does not name every column; run sadf -d without -h", line)
                names = tuple(cells[3:])
            elif len(cells) > 3 and cells[1] not in ("-1", "0") and names:  # -1 marks a restart or a comment
                if cells[0] != (host := host or cells[0]):
                    raise table.error("it holds more than one host; give each its own file", line)
                has_device = bool(_DEVICE_COLUMN.fullmatch(names[0]))
                found[names, cells[3] if has_device else ""].append((line, cells[2], cells[3 + has_device :]))
        for (section, device), rows in found.items():
            yield _piece(section, device, rows, owners, table)


def _piece(
    section: tuple[str, ...],
    device: str,
    rows: list[tuple[int, str, list[str]]],
    owners: dict[str, tuple[str, ...]],
    table: Table,
) -> Rows:
    names = list(section[1:] if device else section)
    labels = {section[0].lower(): "all" if device == "-1" else device} if device else {}
    if names == ["CPU*"]:  # interrupts: the total, then one cell for each processor
        names, rows = ["intr/s"], [(line, stamp, cells[:1]) for line, stamp, cells in rows]
    for line, _, cells in rows:
        if len(cells) != len(names):
            raise table.error(f"the row has {len(cells)} values and its header names {len(names)}", line)
    lines, stamps, cells_by_row = zip(*rows, strict=True)
    try:
        values = np.array(cells_by_row, float)
    except ValueError:  # decimal commas, or a column of text such as a sensor's name
        values = np.array([[_number(cell) for cell in row] for row in cells_by_row])
    keys = [make_key(name, labels) for name in names]
    for at, key in enumerate(keys):
        if owners.setdefault(key, section) != section:  # NFS and TCP both have a retrans/s
            keys[at] = make_key(names[at], labels | {"section": names[0]})
    return Rows(lines, list(stamps), keys, values, np.full(len(rows), np.nan), [])


def _number(cell: str) -> float:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return np.nan
