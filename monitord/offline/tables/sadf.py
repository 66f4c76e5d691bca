"""The quirks of sysstat's `sadf -d`, which is otherwise a file of several long tables."""

import re
from collections.abc import Iterable, Iterator

from monitord.offline.tables.table import Table
from monitord.offline.tables.text import Batch

HEADER = "# hostname;interval;timestamp;"
_DEVICES = "CPU INTR TTY DEV IFACE FILESYSTEM MOUNTPOINT FCHOST FAN TEMP IN BAT"
DEVICES = _DEVICES.split()


def tidy(batches: Iterable[Batch], table: Table) -> Iterator[Batch]:
    """Without the host and interval, and without restarts and comments, whose interval is -1."""
    host, width = "", 0
    for batch in batches:
        lines = []
        for line, text in enumerate(batch.text.split("\n")[:-1], batch.first_line):
            cells = text.strip().split(";")
            if "[...]" in text:
                raise table.error("sadf -h does not name every column; run sadf -d without -h", line)
            if text.startswith(HEADER):
                # NFS has a retrans/s too. CPU* heads a total and each processor. USB lists no measurement.
                text = text.replace("estres/s;retrans/s", 'estres/s;retrans/s{section="atmptf/s"}')
                cells, width = (
                    text.replace("CPU*", "intr/s").split(";"),
                    0 if "idvendor" in text else len(cells),
                )
            elif len(cells) < 4 or cells[1] in ("-1", "0"):
                cells = []
            elif cells[0] != (host := host or cells[0]):
                raise table.error("it holds more than one host; give each its own file", line)
            lines.append(re.sub(r"^([^;]*);-1;", r"\1;all;", ";".join(cells[2:width])) + "\n")
        yield Batch(batch.first_line, "".join(lines))
